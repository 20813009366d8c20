"""Convex losses of the margin z = a·x and the target b."""

import math
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from sgdcheck.arrays import Floats, Operand

LOSSES: dict[str, type["Loss"]] = {}


@dataclass(frozen=True)
class Loss:
    """Subclass this, with a `kind`, a `value` and a `slope`, to add a loss.

    Those two also run on the compiled engine. Every other default is safe, if not sharp.
    """

    kind: ClassVar[str]
    # The two labels are coded as −1 and +1.
    two_class: ClassVar[bool] = False
    nonnegative: ClassVar[bool] = False
    # Grows without limit on both sides, so that a minimiser always exists.
    coercive: ClassVar[bool] = False
    # Otherwise the engine calls the C functions at `addresses()`.
    traceable: ClassVar[bool] = True

    def __init_subclass__(cls) -> None:
        if "kind" in vars(cls):
            LOSSES[cls.kind] = cls

    @property
    def name(self) -> str:
        return self.kind.replace("_", " ")

    def value(self, z: Operand, b: Operand) -> Operand:
        raise NotImplementedError

    def slope(self, z: Operand, b: Operand) -> Operand:
        """The derivative in z; at a kink, any subgradient."""
        raise NotImplementedError

    @property
    def smoothness(self) -> float:
        """An upper bound on the second derivative."""
        return math.inf

    def max_slope(self, b: Floats) -> Floats:
        """An upper bound on |slope| over all z."""
        return np.full_like(b, math.inf)

    def least_curvature(self, low: Floats, high: Floats, b: Floats) -> Floats:
        """A lower bound on the second derivative for z from `low` to `high`."""
        return np.zeros_like(b)

    def curvature(self, z: Floats, b: Floats) -> Floats:
        """The second derivative, closely enough for Newton's method."""
        step = 1e-6 * (1 + np.abs(z))
        rise: Floats = self.slope(z + step, b) - self.slope(z - step, b)
        return np.asarray(np.maximum(rise / (2 * step), 0))

    def anchors(self, z: Floats, b: Floats) -> list[Floats]:
        """What `difference` needs to know about the margins z."""
        return [z, b, self.value(z, b)]

    def difference(self, change: Operand, *anchors: Operand) -> Operand:
        """value(z + change) − value(z). Override both where that can avoid cancellation."""
        z, b, before = anchors
        return self.value(z + change, b) - before

    @property
    def kinked(self) -> bool:
        return False

    def rounded_slope(self, z: Floats, b: Floats, width: float) -> Floats:
        """The subgradient s at the point z − width·s, found by bisection."""
        first = self.slope(z, b)
        low, high = np.minimum(first, 0), np.maximum(first, 0)
        for _ in range(60):
            middle = (low + high) / 2
            above = self.slope(z - width * middle, b) > middle
            low, high = np.where(above, middle, low), np.where(above, high, middle)
        return np.asarray((low + high) / 2)

    def addresses(self) -> tuple[int, int]:
        """Of `value` and `slope`, for a loss that is not traceable."""
        return 0, 0


class LeastSquares(Loss):
    """(z − b)²/2"""

    kind = "least_squares"
    nonnegative = coercive = True
    smoothness = 1.0

    def value(self, z: Operand, b: Operand) -> Operand:
        return 0.5 * (z - b) * (z - b)

    def slope(self, z: Operand, b: Operand) -> Operand:
        return z - b

    def least_curvature(self, low: Floats, high: Floats, b: Floats) -> Floats:
        return np.ones_like(b)

    def curvature(self, z: Floats, b: Floats) -> Floats:
        return np.ones_like(b)


class Logistic(Loss):
    """ln(1 + exp(−bz)), with b = ±1"""

    kind = "logistic"
    two_class = nonnegative = True
    smoothness = 0.25

    def value(self, z: Operand, b: Operand) -> Operand:
        return np.maximum(-b * z, 0) + np.log1p(np.exp(-np.abs(z)))

    def slope(self, z: Operand, b: Operand) -> Operand:
        from scipy.special import expit

        return -b * expit(-b * z)

    def max_slope(self, b: Floats) -> Floats:
        return np.ones_like(b)

    def least_curvature(self, low: Floats, high: Floats, b: Floats) -> Floats:
        return self.curvature(np.maximum(np.abs(low), np.abs(high)), b)

    def curvature(self, z: Floats, b: Floats) -> Floats:
        odds = np.exp(-np.abs(z))
        return np.asarray(odds / (1 + odds) ** 2)

    def anchors(self, z: Floats, b: Floats) -> list[Floats]:
        # A row on the wrong side is mirrored, which leaves a linear term.
        wrong, near = b * z < 0, np.minimum(np.abs(z), 600)
        return [np.where(wrong, b, -b), 1 / (1 + np.exp(near)), np.abs(z) - near, -b * wrong]

    def difference(self, change: Operand, *anchors: Operand) -> Operand:
        sign, chance, beyond, linear = anchors
        exponent = sign * change - beyond
        capped = np.minimum(exponent, 700)
        return np.log1p(chance * np.expm1(capped)) + (exponent - capped) + linear * change


class Kinked(Loss):
    """Linear on each side of z = b."""

    nonnegative = coercive = kinked = True

    @property
    def sides(self) -> tuple[float, float]:
        """The slopes to the left and to the right."""
        raise NotImplementedError

    def value(self, z: Operand, b: Operand) -> Operand:
        return self.slope(z, b) * (z - b)

    def slope(self, z: Operand, b: Operand) -> Operand:
        left, right = self.sides
        return np.where(z > b, right, np.where(z < b, left, 0.0))

    def max_slope(self, b: Floats) -> Floats:
        return np.full_like(b, max(map(abs, self.sides)))

    def rounded_slope(self, z: Floats, b: Floats, width: float) -> Floats:
        return np.clip((z - b) / width, *self.sides)


class Absolute(Kinked):
    """|z − b|"""

    kind = "absolute"
    sides = (-1.0, 1.0)


@dataclass(frozen=True)
class Quantile(Kinked):
    """max(τ(b − z), (1 − τ)(z − b))"""

    kind = "quantile"
    tau: float = 0.5

    @property
    def sides(self) -> tuple[float, float]:
        return -self.tau, 1 - self.tau


@dataclass(frozen=True)
class Huber(Loss):
    """(z − b)²/2 up to |z − b| = δ, continued linearly"""

    kind = "huber"
    nonnegative = coercive = True
    smoothness = 1.0
    delta: float = 1.0

    def value(self, z: Operand, b: Operand) -> Operand:
        slope = self.slope(z, b)
        return slope * (z - b - 0.5 * slope)

    def slope(self, z: Operand, b: Operand) -> Operand:
        return np.minimum(np.maximum(z - b, -self.delta), self.delta)

    def max_slope(self, b: Floats) -> Floats:
        return np.full_like(b, self.delta)

    def least_curvature(self, low: Floats, high: Floats, b: Floats) -> Floats:
        return self.curvature(low, b) * self.curvature(high, b)

    def curvature(self, z: Floats, b: Floats) -> Floats:
        return (np.abs(z - b) <= self.delta).astype(np.float64)


class Linear(Loss):
    """bz"""

    kind = "linear"
    smoothness = 0.0

    def value(self, z: Operand, b: Operand) -> Operand:
        return b * z

    def slope(self, z: Operand, b: Operand) -> Operand:
        return b + 0 * z

    def max_slope(self, b: Floats) -> Floats:
        return np.abs(b)


class Quartic(Loss):
    """(z − b)⁴/4 up to |z − b| = 1, continued quadratically"""

    kind = "quartic"
    nonnegative = coercive = True
    smoothness = 3.0

    def value(self, z: Operand, b: Operand) -> Operand:
        inner = np.minimum(np.abs(z - b), 1)
        outer = np.abs(z - b) - inner
        return 0.25 * (inner * inner) * (inner * inner) + outer * (1 + 1.5 * outer)

    def slope(self, z: Operand, b: Operand) -> Operand:
        inner = np.minimum(np.maximum(z - b, -1), 1)
        return inner * inner * inner + 3 * (z - b - inner)

    def curvature(self, z: Floats, b: Floats) -> Floats:
        return np.asarray(3 * np.minimum(np.abs(z - b), 1) ** 2)
