"""The assumptions that several theorems share. Every loss is convex."""

from collections.abc import Callable

import numpy as np

from sgdcheck.arrays import Operand
from sgdcheck.theory.setting import Setting, at_most, under
from sgdcheck.theory.theorem import Assumption


def method(*kinds: str) -> Assumption:
    def holds(s: Setting) -> bool:
        code = s.experiment.optimizer.builtin
        return code is not None and code.method.kind in kinds and not code.weight_decay

    def instead(s: Setting) -> str:
        if (code := s.experiment.optimizer.builtin) is None:
            return "'implements' names no built-in method"
        return f"it is {code.method.kind}{' with weight decay' * bool(code.weight_decay)}"

    return Assumption(f"the method {' or '.join(kinds)}, without weight decay", holds, instead)


def iterate(name: str) -> Assumption:
    return Assumption(
        f"the iterate '{name}'",
        lambda s: s.experiment.iterate.name == name,
        lambda s: f"it is '{s.experiment.iterate.name}'",
    )


def step_rule(text: str, shape: Callable[[Operand], Operand]) -> Assumption:
    """The step size is its first value times a shape that starts at 1."""
    return Assumption(
        text,
        lambda s: s.follows("lr", lambda t, lr: lr(0) * shape(t)),
        lambda s: f"lr is '{s.code.schedules['lr'].formula}'",
    )


def constant(*names: str) -> Assumption:
    return Assumption(
        f"a constant {' and '.join(names)}",
        lambda s: all(s.follows(name, lambda t, value: value(0)) for name in names),
    )


def step_limit(text: str, limit: Callable[[Setting], Operand], strict: bool = False) -> Assumption:
    def value(s: Setting) -> Operand:
        try:
            return limit(s)
        except ZeroDivisionError:
            return np.inf

    return Assumption(
        f"γ {'<' if strict else '≤'} {text}",
        lambda s: (under if strict else at_most)(s.lr, value(s)),
        lambda s: f"γ = {s.lr.max():.6g} and the limit is {np.min(value(s)):.6g}",
    )


def sampling(text: str, *schemes: str) -> Assumption:
    return Assumption(
        text,
        lambda s: s.batches.sampling in schemes,
        lambda s: f"the sampling is '{s.batches.sampling}'",
    )


def _domain(s: Setting) -> str:
    return f"there is {'a ' * s.problem.domain.bounded}{s.problem.domain.describe()}"


SGD = method("sgd", "gd")
LAST, AVERAGE = iterate("last"), iterate("average")
EXACT_GRADIENT = sampling("the full gradient in every step", "full")
UNBIASED = sampling("unbiased gradients: batches drawn afresh", "subset", "replacement", "full")
ONE_ROW = Assumption("a batch of one row", lambda s: s.batches.largest == 1)
TEXTBOOK = Assumption("the textbook convention", lambda s: s.code.method.convention == "textbook")

FREE = Assumption("no domain", lambda s: not s.problem.domain.bounded, _domain)
BOUNDED = Assumption("a bounded domain", lambda s: s.problem.domain.bounded, _domain)
BOX = Assumption(
    "a box as the domain",
    lambda s: s.problem.domain.kind == "box" or (s.problem.domain.bounded and s.problem.dim == 1),
    _domain,
)

SMOOTH = Assumption("a smooth f", lambda s: s.L >= 0)
STRONGLY_CONVEX = Assumption("a strongly convex f", lambda s: s.mu > 0, lambda s: "μ is 0")
QUADRATIC = Assumption("the least-squares loss", lambda s: s.problem.quadratic)
NO_RIDGE = Assumption("no ridge term", lambda s: not s.problem.l2)
BOUNDED_GRADIENTS = Assumption("E‖g‖² ≤ G² on the domain", lambda s: s.G >= 0)
BOUNDED_VARIANCE = Assumption("a variance of at most σ² on the domain", lambda s: s.sigma >= 0)

CONSTANT_STEP = step_rule("a constant step size γ", lambda t: 1)
ROOT_STEP = step_rule("the step size γ/√(t+1)", lambda t: 1 / np.sqrt(t + 1))
