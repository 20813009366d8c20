"""Bounds on a problem's curvature and gradients over its domain, for one uniform sample.

Each is valid, never estimated from points: upper bounds may be infinite, and `mu` may be 0.
"""

import math
from functools import cached_property

import numpy as np

from sgdcheck.arrays import Floats
from sgdcheck.problems.objective import EPSILON
from sgdcheck.problems.problem import Problem
from sgdcheck.problems.quadratic import upper_bound


class Bounds:
    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.center = problem.domain.center(problem.dim)

    @cached_property
    def smoothness(self) -> float:
        return self._curvature(self.problem.spectrum.largest)

    @cached_property
    def row_smoothness(self) -> float:
        return self._curvature(float(self.problem.row_norms2.max()))

    def _curvature(self, moment: float) -> float:
        return (self.problem.loss.smoothness * moment if moment else 0.0) + self.problem.l2

    @cached_property
    def strong_convexity(self) -> float:
        problem, weights = self.problem, self._least_curvatures
        least = float(weights.min()) * problem.spectrum.smallest
        if weights.min() < weights.max() and problem.spectrum.smallest:
            eigenvalues = np.linalg.eigvalsh(problem.moment(weights))
            least = max(least, float(eigenvalues[0] - 100 * EPSILON * eigenvalues[-1]))
        return least + problem.l2

    @cached_property
    def row_strong_convexity(self) -> float:
        """Of every f_i. Beyond one dimension, only the ridge term provides it."""
        own = self._least_curvatures * self.problem.row_norms2 * (self.problem.dim == 1)
        return float(own.min()) + self.problem.l2

    @cached_property
    def distance_error(self) -> float:
        """How far the computed minimiser may be from the true one."""
        mu = self.strong_convexity
        return math.sqrt(2 * self.problem.optimum.gap_error / mu) if mu else 0.0

    @cached_property
    def start_distance(self) -> float:
        return float(np.linalg.norm(self.problem.start - self.problem.optimum.x))

    @cached_property
    def start_gap(self) -> float:
        return max(float(self.problem.gap(self.problem.start[np.newaxis])[0]), 0.0)

    @cached_property
    def noise_at_optimum(self) -> float:
        """The variance of a row's gradient at x*."""
        problem, optimum = self.problem, self.problem.optimum
        slopes = problem.loss.slope(optimum.margins, problem.targets)
        mean = optimum.gradient - problem.l2 * optimum.x
        return max(float(np.mean(slopes**2 * problem.row_norms2) - mean @ mean), 0.0)

    @cached_property
    def gradient2(self) -> float:
        """C²: the largest ‖∇f‖²."""
        problem = self.problem
        at_center = problem.gradient(self.center)
        if problem.quadratic and problem.domain.bounded:
            hessian = self._second_moment + problem.l2 * np.eye(problem.dim)
            squares = hessian @ hessian, hessian @ at_center, float(at_center @ at_center)
            return upper_bound(*squares, problem.domain)
        drift = self.smoothness and self.smoothness * problem.domain.farthest(self.center)
        by_rows = math.sqrt(problem.spectrum.largest * np.mean(self._max_slopes**2))
        return min(float(np.linalg.norm(at_center)) + drift, by_rows + self._ridge_pull) ** 2

    @cached_property
    def variance(self) -> float:
        """σ²: the largest variance of a row's gradient. The ridge term cancels."""
        problem = self.problem
        if problem.samples == 1:
            return 0.0
        if not problem.quadratic:
            return self._loss_second_moment
        quadratic, linear, constant = self._row_squares
        moment, mean = self._second_moment, problem.gradient(self.center) - problem.l2 * self.center
        spread = quadratic - moment @ moment
        if problem.domain.bounded:
            squares = spread, linear - moment @ mean, constant - float(mean @ mean)
            return max(upper_bound(*squares, problem.domain), 0.0)
        # On all of Rᵈ it is finite only if every row has the same Hessian.
        first = problem.rows[0]
        alike = (problem.rows == first).all(axis=1) | (problem.rows == -first).all(axis=1)
        return self.noise_at_optimum if alike.all() else math.inf

    @cached_property
    def second_moment(self) -> float:
        """G²: the largest mean of ‖∇f_i‖²."""
        problem, l2 = self.problem, self.problem.l2
        if not (problem.quadratic and problem.domain.bounded):
            return (math.sqrt(self._loss_second_moment) + self._ridge_pull) ** 2
        quadratic, linear, constant = self._row_squares
        moment, pull = self._second_moment, l2 * self.center
        mean = problem.gradient(self.center) - pull
        return upper_bound(
            quadratic + 2 * l2 * moment + l2**2 * np.eye(problem.dim),
            linear + moment @ pull + l2 * (mean + pull),
            constant + float(pull @ (2 * mean + pull)),
            problem.domain,
        )

    @cached_property
    def coordinate_reach(self) -> Floats:
        """The largest |x_j − x*_j|."""
        offset = np.abs(self.problem.optimum.x - self.center)
        return self.problem.domain.half_widths(self.problem.dim) + offset

    @cached_property
    def coordinate_gradients(self) -> tuple[Floats, Floats]:
        """Bounds on the root mean square and on the size of each g_j, on a bounded domain."""
        problem = self.problem
        squares, largest = np.zeros(problem.dim), np.zeros(problem.dim)
        for block in problem.blocks():
            sizes = np.abs(problem.rows[block]) * self._max_slopes[block, np.newaxis]
            squares += (sizes**2).sum(axis=0)
            largest = np.maximum(largest, sizes.max(axis=0))
        pull = problem.l2 * (np.abs(self.center) + problem.domain.half_widths(problem.dim))
        return np.sqrt(squares / problem.samples) + pull, largest + pull

    @cached_property
    def _second_moment(self) -> Floats:
        return self.problem.spectrum.factor.T @ self.problem.spectrum.factor

    @cached_property
    def _row_squares(self) -> tuple[Floats, Floats, float]:
        """For least squares, the mean of ‖a(a·x − b)‖² as a quadratic in x − center."""
        problem, norms2 = self.problem, self.problem.row_norms2
        residuals = problem.rows @ self.center - problem.targets
        linear = (norms2 * residuals) @ problem.rows / problem.samples
        return problem.moment(norms2), linear, float(np.mean(norms2 * residuals**2))

    @cached_property
    def _margin_range(self) -> tuple[Floats, Floats]:
        problem = self.problem
        reaches = [problem.domain.reach(problem.rows[block]) for block in problem.blocks()]
        middle, reach = problem.rows @ self.center, np.concatenate(reaches)
        return middle - reach, middle + reach

    @cached_property
    def _least_curvatures(self) -> Floats:
        return self.problem.loss.least_curvature(*self._margin_range, self.problem.targets)

    @cached_property
    def _max_slopes(self) -> Floats:
        """A convex loss is steepest at an end of the range."""
        loss, targets = self.problem.loss, self.problem.targets
        if not self.problem.domain.bounded:
            return np.where(self.problem.row_norms2 > 0, loss.max_slope(targets), 0.0)
        low, high = (np.abs(loss.slope(end, targets)) for end in self._margin_range)
        return np.asarray(np.maximum(low, high))

    @property
    def _loss_second_moment(self) -> float:
        return float(np.mean(self._max_slopes**2 * self.problem.row_norms2))

    @property
    def _ridge_pull(self) -> float:
        problem = self.problem
        return problem.l2 and problem.l2 * problem.domain.farthest(np.zeros(problem.dim))
