"""The small language of step sizes, bounds and rates. A formula is parsed, never executed."""

import ast
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache, reduce
from typing import Any

import numpy as np

from sgdcheck.arrays import Operand
from sgdcheck.errors import InputError, suggest

CONSTANTS = (
    *("L", "mu", "L_max", "L_n", "M", "C", "sigma", "sigma_star", "G", "D"),
    *("N", "n", "d", "gap0", "lr0"),
)
SCHEDULE_VARIABLES = ("t", "horizon")
CLAIM_VARIABLES = ("T",)
MAX_LENGTH = 1000
MAX_DEPTH = 100

_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Pow: np.power,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
}
_UNARY_FUNCTIONS: dict[str, Callable[..., Any]] = {"sqrt": np.sqrt, "log": np.log, "exp": np.exp}
_FOLDING_FUNCTIONS: dict[str, Callable[..., Any]] = {"min": np.minimum, "max": np.maximum}
_TYPOGRAPHY = str.maketrans({"^": "**", "−": "-", "–": "-", "×": "*", "·": "*"})
_GRAMMAR = "Use numbers, names, + - * / ^ and sqrt, log, exp, min, max"


@dataclass(frozen=True)
class _Call:
    function: Callable[..., Any]
    arguments: tuple["_Call | str | float", ...]


_Term = _Call | str | float


@dataclass(frozen=True)
class Formula:
    text: str
    names: frozenset[str]
    _term: _Term = field(repr=False, compare=False)

    def evaluate(self, values: Mapping[str, Operand]) -> Operand:
        """The value, elementwise; NaN or infinite where the formula is."""
        with np.errstate(all="ignore"):
            return _evaluate(self._term, {name: _real(values[name]) for name in self.names})

    def __str__(self) -> str:
        return self.text


@lru_cache(maxsize=1024)
def parse(text: str, variables: tuple[str, ...]) -> Formula:
    """Parse a formula in the constants and the given variables."""
    if len(text) > MAX_LENGTH:
        raise InputError(f"the formula is longer than the limit of {MAX_LENGTH} characters")
    text = " ".join(text.split())
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(text.translate(_TYPOGRAPHY), mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        fix = f"{_GRAMMAR}, and write every product with *"
        if text.count("(") != text.count(")"):
            fix = "Balance its brackets; inside {...}, put a formula with a comma in quotes"
        raise InputError(f"'{text}' is not a formula", fix=fix) from None
    translator = _Translator(text, variables)
    term = translator.translate(tree, depth=0)
    return Formula(text, frozenset(translator.names), term)


def _real(value: Operand) -> Operand:
    """Whole numbers would wrap around in a product, and refuse a negative power."""
    return np.asarray(value, np.float64) if isinstance(value, int | float | np.ndarray) else value


def _evaluate(term: _Term, values: Mapping[str, Operand]) -> Operand:
    if isinstance(term, _Call):
        return term.function(*(_evaluate(argument, values) for argument in term.arguments))
    return values[term] if isinstance(term, str) else term


class _Translator:
    """Turns Python's syntax tree into a term, refusing whatever the language lacks."""

    def __init__(self, text: str, variables: tuple[str, ...]) -> None:
        self.text = text
        self.variables = variables
        self.names: set[str] = set()

    def translate(self, node: ast.expr, depth: int) -> _Term:
        if depth > MAX_DEPTH:
            raise InputError(f"the formula nests deeper than the limit of {MAX_DEPTH}")

        def below(*nodes: ast.expr) -> list[_Term]:
            return [self.translate(child, depth + 1) for child in nodes]

        match node:
            case ast.Constant(value=int() | float() as number) if not isinstance(number, bool):
                return self._finite(float(str(number)))
            case ast.Name(id=name):
                return self._name(name)
            case ast.UnaryOp(op=op, operand=operand) if type(op) in _OPERATORS:
                return self._apply(_OPERATORS[type(op)], *below(operand))
            case ast.BinOp(left=left, op=op, right=right) if type(op) in _OPERATORS:
                return self._apply(_OPERATORS[type(op)], *below(left, right))
            case ast.Call(func=ast.Name(id=name), args=arguments, keywords=[]):
                return self._call(name.lower(), below(*arguments))
            case ast.Tuple():
                raise InputError(f"'{self.text}' has a stray comma", fix="Write 0,5 as 0.5")
        raise InputError(f"'{self.text}' is not a formula", fix=_GRAMMAR)

    def _name(self, name: str) -> str:
        if name in (*CONSTANTS, *self.variables):
            self.names.add(name)
            return name
        if name in (*SCHEDULE_VARIABLES, *CLAIM_VARIABLES):
            raise InputError(
                f"'{self.text}' cannot use '{name}' here",
                fix="A schedule uses the step index 't' and 'horizon'; a claim uses 'T'",
            )
        raise InputError(
            f"unknown name '{name}' in '{self.text}'",
            fix=suggest(name, (*self.variables, *CONSTANTS)),
        )

    def _call(self, name: str, arguments: list[_Term]) -> _Term:
        if name in _UNARY_FUNCTIONS:
            if len(arguments) != 1:
                raise InputError(f"{name} takes one argument in '{self.text}'")
            return self._apply(_UNARY_FUNCTIONS[name], *arguments)
        if name in _FOLDING_FUNCTIONS:
            if len(arguments) < 2:
                raise InputError(f"{name} takes two or more arguments in '{self.text}'")
            return reduce(lambda a, b: self._apply(_FOLDING_FUNCTIONS[name], a, b), arguments)
        raise InputError(
            f"unknown function '{name}' in '{self.text}'",
            fix=suggest(name, (*_UNARY_FUNCTIONS, *_FOLDING_FUNCTIONS)),
        )

    def _apply(self, function: Callable[..., Any], *arguments: _Term) -> _Term:
        if all(isinstance(argument, float) for argument in arguments):
            with np.errstate(all="ignore"):
                return self._finite(float(function(*arguments)))
        return _Call(function, arguments)

    def _finite(self, number: float) -> float:
        if not np.isfinite(number):
            raise InputError(f"a part of '{self.text}' overflows or is undefined")
        return number
