"""An objective with its start and its certified optimum: what the metrics are measured against."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np

from sgdcheck.arrays import Floats
from sgdcheck.problems.domains import Ball
from sgdcheck.problems.objective import EPSILON, Objective
from sgdcheck.problems.optimum import Optimum, find_optimum
from sgdcheck.results import DataNote, Metric

# From the changes in margins (points × rows) and the rows' anchors to each point's change in loss.
Summation: TypeAlias = Callable[[Floats, Floats], Floats]


@dataclass(frozen=True, eq=False)
class Problem(Objective):
    start: Floats
    description: str
    data: DataNote | None = None
    # Where the solver starts, if not at `start`.
    guess: Floats | None = None

    @cached_property
    def optimum(self) -> Optimum:
        with np.errstate(all="ignore"):
            first = self.start if self.guess is None else self.domain.project(self.guess)
            return find_optimum(self, first)

    @cached_property
    def fingerprint(self) -> str:
        digest = hashlib.sha256(repr((self.loss, self.l2, self.rows.shape)).encode())
        center, widths = self.domain.center(self.dim), self.domain.half_widths(self.dim)
        for part in (self.rows, self.targets, self.start, center, widths):
            digest.update(np.ascontiguousarray(part).data)
        digest.update(self.domain.kind.encode())
        return digest.hexdigest()[:16]

    def measure(self, metric: Metric, points: Floats, summation: Summation | None = None) -> Floats:
        """The gap or the squared distance of each row of `points`."""
        with np.errstate(all="ignore"):
            if metric == "squared_distance":
                return self.squared_distance(points)
            return self.gap(points, summation)

    def gap(self, points: Floats, summation: Summation | None = None) -> Floats:
        """f − f*, from x − x*, so that nothing large cancels."""
        errors = points - self.optimum.x
        ridge = self.l2 and self.l2 * _squared_norms(errors) / 2
        if self.quadratic:
            curved = _squared_norms(errors @ self.spectrum.factor.T) / 2
            return curved + errors @ self.optimum.gradient + ridge
        total = np.zeros(len(points))
        # In many dimensions the product is the work, and it wants large tiles.
        length = 256 if self.dim < 64 else 1024
        for first_row in range(0, self.samples, length):
            block = slice(first_row, first_row + length)
            columns = np.ascontiguousarray(self.rows[block].T)
            anchors = np.array(self.loss.anchors(self.optimum.margins[block], self.targets[block]))
            for first in range(0, len(points), length):
                some = errors[first : first + length]
                # BLAS is slow on a product with a single term.
                changes = some @ columns if self.dim > 1 else some * columns
                total[first : first + length] += (summation or self._summation)(changes, anchors)
        return total / self.samples + self.l2 * (errors @ self.optimum.x) + ridge

    def _summation(self, changes: Floats, anchors: Floats) -> Floats:
        return np.asarray(self.loss.difference(changes, *anchors).sum(axis=1))

    def squared_distance(self, points: Floats) -> Floats:
        """To the set of minimisers."""
        errors = points - self.optimum.x
        if self.l2 or (row_space := self.spectrum.row_space) is None:
            return _squared_norms(errors)
        distance = _squared_norms(errors @ row_space)
        if isinstance(self.domain, Ball):
            # The minimisers are a slice of the ball.
            room = self.domain.radius**2 - _squared_norms(self.optimum.x @ row_space)
            across = np.sqrt(_squared_norms(points - points @ row_space @ row_space.T))
            distance += np.maximum(across - np.sqrt(room.clip(0)), 0) ** 2
        return distance

    @cached_property
    def why_no_distance(self) -> str | None:
        """Why the set of minimisers is not known, if it is not."""
        if self.l2 or self.guess is not None:
            return None
        if self.domain.kind == "box" and self.spectrum.row_space is not None:
            return "the columns are dependent, and the box cuts the set of minimisers"
        if self.loss.kinked or self._curvature_at_optimum < 1e-9:
            return "this loss may be flat around x*"
        return None

    @cached_property
    def _curvature_at_optimum(self) -> float:
        """The least curvature of the loss term, relative to that of least squares."""
        if self.quadratic or not self.spectrum.whitening.size:
            return 1.0
        weights = self.loss.curvature(self.optimum.margins, self.targets)
        return float(np.linalg.eigvalsh(self.moment(weights, self.spectrum.whitening))[0])

    def ordinary_size(self, metric: Metric) -> float:
        """f*, or about the squared distance from x* at which f doubles."""
        curvature = self.spectrum.largest + self.l2 if metric == "squared_distance" else 1.0
        return abs(self.optimum.value) / max(curvature, 1e-300)

    def precision_floor(self, metric: Metric) -> float:
        """Values of the metric at or under this cannot be told from rounding error."""
        return self._floors[metric]

    @cached_property
    def _floors(self) -> dict[Metric, float]:
        optimum, spectrum = self.optimum, self.spectrum
        # An iterate stops moving once its steps are under an ulp, which leaves it thousands of
        # ulps from x*, and more on an ill-conditioned problem.
        scale = np.abs(optimum.x) + np.abs(optimum.x - self.start) * 1e-2
        condition = (spectrum.largest + self.l2) / max(spectrum.smallest + self.l2, 1e-300)
        ulps = 1e4 * min(max(condition, 1), 10)
        blur = ulps * EPSILON * float(np.linalg.norm(scale))
        margin_blur = ulps * EPSILON * float(np.linalg.norm(spectrum.factor * scale))
        losses = np.abs(self.loss.value(optimum.margins, self.targets))
        slopes = np.abs(self.loss.slope(optimum.margins, self.targets))
        size = float(np.mean(losses + slopes * np.abs(optimum.margins)))
        cancelling = 1e3 * EPSILON * (size + self.l2 * float(optimum.x @ optimum.x))
        gap = margin_blur**2 + self.l2 * blur**2 + 100 * optimum.gap_error
        gap += 1e-2 * blur * float(np.linalg.norm(optimum.gradient))
        if not self.quadratic:
            exact_difference = "difference" in vars(type(self.loss))
            gap += 0 if exact_difference else cancelling
            gap += 1e-2 * margin_blur * self.loss.kinked
        curvature = self.l2 + spectrum.smallest * max(self._curvature_at_optimum, 0)
        uncertain = 200 * optimum.gap_error / curvature if curvature > 0 else 0.0
        return {
            "gap": gap,
            "squared_distance": blur**2 + uncertain,
            "average_regret": gap + cancelling,
        }


def _squared_norms(points: Floats) -> Floats:
    return np.asarray(np.einsum("...i,...i", points, points))
