"""Ready problems on which a rate is tight or a claim is false. No minimiser is at 0."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial, reduce

import numpy as np

from sgdcheck.arrays import Floats
from sgdcheck.problems.domains import Ball, Box, Domain
from sgdcheck.problems.losses import LeastSquares, Linear, Logistic, Loss, Quantile, Quartic


@dataclass(frozen=True)
class Instance:
    loss: Loss
    # Each row with its target last.
    table: Floats | list[list[float]]
    start: Floats | float
    domain: Domain = field(default_factory=Domain)
    l2: float = 0.0
    # Where the solver starts; it is certified like any other optimum.
    minimiser: Floats | float | None = None


def _interval(low: float, high: float) -> Box:
    return Box(np.array([low]), np.array([high]))


def _ladder(noise: float, domain: Domain) -> Instance:
    """Every octave of the spectrum holds the same initial error, so gaps follow power laws."""
    hadamard = reduce(np.kron, [np.array([[1.0, 1.0], [1.0, -1.0]])] * 6)
    rows = hadamard * 2 ** (-np.arange(64) / 4)
    minimiser = np.full(64, -1 / 32)
    halves = [np.column_stack([rows, rows @ minimiser + shift]) for shift in (noise, -noise)]
    table = np.vstack(halves if noise else halves[:1])
    return Instance(LeastSquares(), table, minimiser + 1 / 8, domain, minimiser=minimiser)


def _tight_least_squares() -> Instance:
    """The constraint is active, and the noise keeps pushing the iterate off it."""
    return Instance(LeastSquares(), [[1, -3], [1, 3]], 2.0, _interval(1, 2))


def _tight_logistic() -> Instance:
    return Instance(Logistic(), [[1, 1], [1, 1], [1, 1], [1, -1]], 0.0, Ball(0.5))


def _lopsided() -> Instance:
    """f = max(e/4, −e) + constant for e = x − 1/2. The last two rows are linear on the domain,
    and add noise of mean 0."""
    table: list[list[float]] = [[3.75, 1.875], [7.5, -20], [-7.5, -20]]
    return Instance(Quantile(0.8), table, 1.5, _interval(-0.5, 1.5), minimiser=0.5)


def _two_point() -> Instance:
    """With the step 1/(t+1), x_t is the mean of t draws, and the expected gap is 1/(2t)."""
    return Instance(LeastSquares(), [[1, -0.5], [1, 1.5]], 1.5, _interval(-0.5, 1.5))


def _two_eigenvalues() -> Instance:
    """μ = 0.001 and L = 1, with x* = (1, 1) and a start that is off along μ alone."""
    roots = np.sqrt([2e-3, 2.0])
    return Instance(LeastSquares(), np.column_stack([np.diag(roots), roots]), np.array([2.0, 1.0]))


def _identity() -> Instance:
    """A consistent system on which the mean rests on the rare runs that have missed a row."""
    return Instance(LeastSquares(), np.column_stack([np.eye(10), np.ones(10)]), 0.0)


def _floor_counterexample() -> Instance:
    """f_i = u²/2 + e² ± e + constant for e = v − 1: μ = 1, L = 2, and the noise is ±1."""
    return Instance(LeastSquares(), [[0, 1, 1], [0, 1, 3]], np.array([0.0, 1.0]), l2=1.0)


def _quartic() -> Instance:
    """Strictly but not strongly convex."""
    return Instance(Quartic(), [[1, 0.5]], 1.5, minimiser=0.5)


def _rare_gradient() -> Instance:
    """One slope of 400 among 199 of −1: x* = −1, and a method that forgets heads for +1."""
    return Instance(Linear(), np.array([[1, 400], *[[1, -1]] * 199]), 0.0, _interval(-1, 1))


INSTANCES: dict[str, Callable[[], Instance]] = {
    "ladder": partial(_ladder, 0.05, Ball(1.0)),
    "ladder_exact": partial(_ladder, 0.0, Domain()),
    "tight_least_squares": _tight_least_squares,
    "tight_logistic": _tight_logistic,
    "lopsided": _lopsided,
    "two_point": _two_point,
    "two_eigenvalues": _two_eigenvalues,
    "identity": _identity,
    "floor_counterexample": _floor_counterexample,
    "quartic": _quartic,
    "rare_gradient": _rare_gradient,
}
