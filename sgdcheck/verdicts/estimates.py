"""Means and slopes, with limits that come from the variation between whole replicates."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from sgdcheck.arrays import Floats, Ints
from sgdcheck.curves import Curve

ERROR_RATE = 1e-3
MIN_REPLICATES = 8
# A mean that rests on fewer runs than this says little about the runs that were not drawn.
MIN_EFFECTIVE = 30


@dataclass(frozen=True)
class Interval:
    estimate: float
    low: float
    high: float
    standard_error: float = 0.0

    def moved(self, by: float) -> "Interval":
        return Interval(self.estimate + by, self.low + by, self.high + by, self.standard_error)

    def widened(self, by: float) -> "Interval":
        return Interval(self.estimate, self.low - by, self.high + by, self.standard_error)


class Evidence:
    """What a curve's replicates show, when the error budget is spread over `looks` looks."""

    def __init__(self, curve: Curve, looks: int = 1) -> None:
        self.curve, self.steps, self.looks = curve, curve.steps, looks
        self.count = len(curve.values)
        # Of one limit at one checkpoint.
        self.level = ERROR_RATE / (looks * len(curve.steps))
        self.noisy = curve.mode in ("sampled", "logged")
        self.enough = not self.noisy or self.count >= MIN_REPLICATES
        self.mean: Floats = curve.values.mean(axis=0)

    @cached_property
    def _deviations(self) -> Floats:
        return self.curve.values - self.mean

    @cached_property
    def _spread(self) -> tuple[Floats, Floats]:
        return _deviation_and_skew(self._deviations)

    @cached_property
    def limits(self) -> tuple[Floats, Floats]:
        """For the true mean, at all checkpoints at once."""
        if not self.noisy:
            return self.mean, self.mean
        if not self.enough:
            return np.full_like(self.mean, -np.inf), np.full_like(self.mean, np.inf)
        level, (deviation, skew) = self.level, self._spread
        positive = self.curve.values.min(axis=0) >= -self.curve.floor
        # A sample that has missed the large values also understates its own skew. For values
        # that cannot be negative, the coefficient of variation does not.
        variation = np.divide(deviation, self.mean, out=0 * deviation, where=self.mean > 0)
        lean = np.maximum(skew / 3, np.where(positive, np.minimum(variation, self.count**0.5), 0))
        below = _margin(deviation, -skew / 3, self.count, level)
        above = _margin(deviation, lean, self.count, level)
        # Even equal values leave room for a kind of run that has not been drawn.
        unseen = level ** (1 / self.count)
        low = self.mean - np.maximum(below, np.abs(self.mean) * (1 - unseen))
        high = self.mean + np.maximum(above, np.abs(self.mean) * (1 / unseen - 1))
        return np.where(positive, np.maximum(low, np.minimum(self.mean, 0)), low), high

    @cached_property
    def above_floor(self) -> NDArray[np.bool_]:
        return self.mean > self.curve.floor

    @cached_property
    def effective(self) -> Floats:
        """(Σg)²/Σg²: about how many runs carry the mean."""
        ratio = np.divide(self._spread[0], self.mean, out=0 * self.mean, where=self.above_floor)
        return np.asarray(self.count * self.above_floor / (1 + ratio**2 * (1 - 1 / self.count)))

    @cached_property
    def effective_needed(self) -> float:
        return min(MIN_EFFECTIVE, self.count / 4)

    def influence(self, at: Ints, weights: Floats) -> Floats:
        """Each replicate's share of the error in Σ weight·ln(mean)."""
        spread = np.zeros(len(self.steps))
        spread[at] = weights / self.mean[at]
        span = slice(at.min(), at.max() + 1)
        return np.asarray(self._deviations[:, span] @ spread[span])

    def combination(self, at: Ints, weights: Floats) -> Interval:
        """Σ weight·ln(mean) over the given checkpoints, such as a slope."""
        estimate = float(weights @ np.log(self.mean[at]))
        if not self.noisy:
            return Interval(estimate, estimate, estimate)
        # The logarithm of a mean that few runs carry is skewed, whatever the sample shows.
        variation = float((self._spread[0][at] / self.mean[at]).max())
        return interval(estimate, self.influence(at, weights), self.looks, lean=variation / 2)


def interval(
    estimate: float, influence: Floats, looks: int, tests: int = 1, lean: float = 0.0
) -> Interval:
    count = len(influence)
    if count < MIN_REPLICATES:
        return Interval(estimate, -math.inf, math.inf, math.inf)
    deviation, skew = _deviation_and_skew(influence[:, np.newaxis])
    level = ERROR_RATE / (2 * looks * tests)
    margin = float(_margin(deviation, np.maximum(np.abs(skew) / 3, lean), count, level)[0])
    return Interval(estimate, estimate - margin, estimate + margin, deviation[0] / count**0.5)


def slope_weights(x: Floats) -> Floats:
    """The least-squares slope of y on x is these weights times y."""
    centred = x - x.mean()
    return np.asarray(centred / (centred @ centred))


def _deviation_and_skew(deviations: Floats) -> tuple[Floats, Floats]:
    count = len(deviations)
    deviation = np.sqrt(np.einsum("ij,ij->j", deviations, deviations) / max(count - 1, 1))
    scaled = deviations / np.where(deviation > 0, deviation, 1)
    return deviation, np.einsum("ij,ij->j", scaled * scaled, scaled) / count


def _margin(deviation: Floats, lean: Floats, count: int, level: float) -> Floats:
    """Student's margin, stretched on a side towards which the values lean."""
    from scipy.special import stdtrit

    quantile = -float(stdtrit(count - 1, level))
    bend = 2 * np.maximum(lean, 1e-12) / count**0.5
    return np.asarray(deviation / count**0.5 * np.expm1(np.minimum(quantile * bend, 50)) / bend)
