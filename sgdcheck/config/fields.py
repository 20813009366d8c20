"""Field types for configs, which take values as people type them."""

import math
from collections.abc import Callable, Collection
from typing import Annotated, Any

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainSerializer,
    PlainValidator,
    WithJsonSchema,
    model_validator,
)

from sgdcheck import formula
from sgdcheck.errors import InputError, suggest
from sgdcheck.formula import Formula
from sgdcheck.usercode import label_of

_NUMBER_OR_TEXT = WithJsonSchema({"type": ["number", "string"]})


class InvalidError(ValueError):
    """Raised inside validators; pydantic adds the way to the model, and `key` goes on from it."""

    def __init__(self, cause: str, fix: str | None = None, *key: str | int) -> None:
        super().__init__(cause)
        self.cause, self.fix, self.key = cause, fix, key


class Section(BaseModel):
    """A mapping in a config: frozen, and with no unknown key."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", use_attribute_docstrings=True, defer_build=True
    )

    @classmethod
    def known_keys(cls) -> Collection[str]:
        return cls.model_fields.keys()

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        spelling = {fold(key): key for key in cls.known_keys()}
        known: dict[str, Any] = {}
        for key, value in given.items():
            name = spelling.get(fold(str(key)))
            if name is None:
                raise InvalidError(f"unknown key '{key}'", _fix_key(str(key), value, cls), key)
            if name in known:
                raise InvalidError(f"duplicate key '{key}'", "Keep one of them", key)
            known[name] = value
        return known


def _fix_key(key: str, value: Any, section: type[Section]) -> str:
    if value is None and ":" in key:
        return "Put a space after the colon"
    if value is None and (key[:1].isdigit() or key.endswith(")")):
        return "Inside {...} a comma ends a value: write 0,5 as 0.5, and quote 'min(a, b)'"
    return suggest(key, section.known_keys())


def fold(word: str) -> str:
    """The form in which words are compared: letter case and the kind of dash do not count."""
    return "_".join(word.lower().replace("-", " ").split())


def choose(given: Any, choices: Collection[str], what: str) -> str:
    """The choice that the user's word names."""
    for choice in choices:
        if fold(choice) == fold(str(given)):
            return choice
    raise InvalidError(f"unknown {what} '{given}'", suggest(str(given), choices))


class OneOf:
    """Annotates a word that must be in a registry. The registry is read when first needed."""

    def __init__(self, what: str, choices: Callable[[], Collection[str]]) -> None:
        self.what, self.choices = what, choices

    def __get_pydantic_core_schema__(self, source: Any, handler: Any) -> Any:
        validator = BeforeValidator(lambda given: choose(given, self.choices(), self.what))
        return validator.__get_pydantic_core_schema__(source, handler)

    def __get_pydantic_json_schema__(self, schema: Any, handler: Any) -> dict[str, Any]:
        return {"enum": list(self.choices())}


def number(given: Any) -> float:
    try:
        value = math.nan if isinstance(given, bool) else float(given)
    except OverflowError:
        value = math.inf
    except (TypeError, ValueError):
        value = math.nan
    if not math.isfinite(value):
        comma = isinstance(given, str) and "," in given
        fix = "Write 0,5 as 0.5, and 100,000 as 100_000" if comma else None
        raise InvalidError(f"expected a finite number, not {_shown(given)}", fix)
    return value


def whole(given: Any) -> int:
    value = number(given)
    if not value.is_integer():
        raise InvalidError(f"expected a whole number, not {given}")
    return given if isinstance(given, int) else int(value)


def parse_formula(given: Any, variables: tuple[str, ...]) -> Formula:
    if isinstance(given, Formula):
        return given
    if isinstance(given, bool) or not isinstance(given, int | float | str):
        raise InvalidError(f"expected a number or a formula, not {_shown(given)}")
    if not isinstance(given, str):
        number(given)
    try:
        return formula.parse(str(given), variables)
    except InputError as error:
        raise InvalidError(error.cause, error.fix) from None


def _shown(given: Any) -> str:
    names = {dict: "a mapping", list: "a list", type(None): "an empty value"}
    return names.get(type(given)) or f"'{str(given)[:40]}'"


def _vector(given: Any) -> float | tuple[float, ...]:
    return tuple(map(number, given)) if isinstance(given, list | tuple) else number(given)


def _code(given: Any) -> Any:
    if given is None or isinstance(given, str) or callable(given) or hasattr(given, "init"):
        return given
    raise InvalidError(f"expected FILE.py:NAME or an import path, not {_shown(given)}")


def _text(given: Any) -> Any:
    return str(given) if isinstance(given, int | float) else given


Number = Annotated[float, BeforeValidator(number)]
Positive = Annotated[float, Field(gt=0), BeforeValidator(number)]
NonNegative = Annotated[float, Field(ge=0), BeforeValidator(number)]
Count = Annotated[int, Field(gt=0, le=10**12), BeforeValidator(whole)]
Seed = Annotated[int, Field(ge=0, lt=2**64), BeforeValidator(whole)]
Text = Annotated[str, Field(min_length=1, max_length=1000), BeforeValidator(_text)]
# In a config, a name; from Python, also the object itself.
Code = Annotated[
    Any, PlainValidator(_code), PlainSerializer(label_of), WithJsonSchema({"type": "string"})
]
NumberOrList = Annotated[
    float | tuple[float, ...],
    PlainValidator(_vector),
    PlainSerializer(lambda vector: vector),
    WithJsonSchema({"type": ["number", "array"], "items": {"type": "number"}}),
]
ScheduleFormula = Annotated[
    Formula,
    PlainValidator(lambda given: parse_formula(given, formula.SCHEDULE_VARIABLES)),
    PlainSerializer(str),
    _NUMBER_OR_TEXT,
]
ClaimFormula = Annotated[
    Formula,
    PlainValidator(lambda given: parse_formula(given, formula.CLAIM_VARIABLES)),
    PlainSerializer(str),
    _NUMBER_OR_TEXT,
]
