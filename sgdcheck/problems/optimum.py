"""A minimiser, with a bound on how far its value is above f*."""

import math
from dataclasses import dataclass, replace

import numpy as np

from sgdcheck.arrays import Floats, Operand
from sgdcheck.errors import InputError
from sgdcheck.problems.domains import Box
from sgdcheck.problems.losses import Kinked, Loss
from sgdcheck.problems.objective import EPSILON, Objective
from sgdcheck.problems.quadratic import minimising_step

_MAX_NEWTON_STEPS = 200
_FIX = "Add a ridge term, such as 'l2: 1e-3', or a domain"


@dataclass(frozen=True)
class Optimum:
    x: Floats
    value: float
    gradient: Floats
    margins: Floats
    # value − f* is at most this.
    gap_error: float


def find_optimum(objective: Objective, start: Floats) -> Optimum:
    """Where the minimisers form a subspace, the one that is nearest to `start`."""
    x, gap_error = (_kinked_optimum if objective.loss.kinked else _smooth_optimum)(objective, start)
    value = objective.value(x)
    scale = abs(value) + abs(objective.value(objective.domain.center(objective.dim)))
    if not gap_error <= 1e-7 * scale + 1e-24:
        raise InputError(
            f"the minimum could not be certified: it is known only to within {gap_error:.1e}",
            fix="Use 'standardize: true', a larger 'l2' or a smaller domain",
        )
    return Optimum(x, value, objective.gradient(x), objective.rows @ x, gap_error)


def _smooth_optimum(objective: Objective, start: Floats) -> tuple[Floats, float]:
    if objective.domain.bounded:
        x, _, _ = _newton(objective, start, None)
        slopes = objective.loss.slope(objective.rows @ x, objective.targets)
        gap_error = _linearised_gap(objective, x, slopes)
        if objective.quadratic and not objective.l2:
            # The unconstrained minimum is a lower bound too, and the sharper one inside.
            whitened = objective.gradient(x) @ objective.spectrum.whitening
            gap_error = min(gap_error, float(whitened @ whitened) / 2)
        return x, gap_error
    basis = None if objective.l2 else objective.spectrum.whitening
    # Far from 0, a loss such as the logistic one is too flat for Newton's method.
    first = start if objective.loss.coercive else np.zeros_like(start)
    x, step, decrement = _newton(objective, first, basis)
    if basis is None:
        gradient = objective.gradient(x)
        return x, float(gradient @ gradient) / (2 * objective.l2)
    # Once a Newton step moves no margin noticeably, the Hessian is steady over the rest of the
    # way, and the decrement bounds the gap. On separable rows the margins grow for ever.
    if not objective.loss.coercive and not np.abs(objective.rows @ step).max() < 1e-6:
        separable = ": the classes are separable, wholly or in part" * objective.loss.two_class
        raise InputError(f"f has no minimiser{separable}", fix=_FIX)
    if (row_space := objective.spectrum.row_space) is not None:
        x = start + row_space @ ((x - start) @ row_space)
    return x, decrement


def _newton(objective: Objective, x: Floats, basis: Floats | None) -> tuple[Floats, Floats, float]:
    """Damped Newton steps inside the domain. Gives the point, its step and its decrement."""
    hessian = None
    previous, stalls = math.inf, 0
    for _ in range(_MAX_NEWTON_STEPS):
        gradient = objective.gradient(x)
        if hessian is None or not objective.quadratic:
            hessian = _damped_hessian(objective, x, basis)
        if basis is None:
            step = minimising_step(hessian, gradient, x, objective.domain)
        else:
            step = -basis @ np.linalg.solve(hessian, gradient @ basis)
        decrement = abs(float(gradient @ step))
        # Where f cannot tell the points apart, go on for as long as the decrement shrinks.
        value = objective.value(x)
        noise = 1e-13 * abs(value) + 1e-26
        stalls += previous / 2 < decrement < noise
        if decrement == 0 or stalls == 2:
            break
        previous, length = decrement, 1.0
        while length > 1e-18 and not (
            objective.value(x + length * step) <= value - length * decrement / 4 + noise
        ):
            length /= 2
        if length <= 1e-18:
            break
        x = objective.domain.project(x + length * step)
    return x, step, decrement


def _damped_hessian(objective: Objective, x: Floats, basis: Floats | None) -> Floats:
    curvature = objective.loss.curvature(objective.rows @ x, objective.targets)
    # The damping keeps the matrix definite, in the units of each column.
    hessian = objective.moment(curvature + 1e-14, basis)
    diagonal = np.diag(hessian)
    return hessian + np.diag(objective.l2 + np.where(diagonal > 0, 1e-13 * diagonal, 1e-13))


def _linearised_gap(objective: Objective, x: Floats, slopes: Floats) -> float:
    """How far f can fall below f(x), if the loss of each row lies above its slope's line."""
    domain = objective.domain
    gradient = slopes @ objective.rows / objective.samples + objective.l2 * x
    if objective.l2:
        step = domain.project(x - gradient / objective.l2) - x
        return abs(float(step @ (gradient + objective.l2 * step / 2)))
    return abs(float(gradient @ (x - domain.center(objective.dim)) + domain.reach(gradient)))


@dataclass(frozen=True)
class _Rounded(Loss):
    """The Moreau envelope of a loss: a parabola of the given width in place of each kink."""

    loss: Loss
    width: float

    def value(self, z: Operand, b: Operand) -> Operand:
        slope = self.slope(z, b)
        return self.loss.value(z - self.width * slope, b) + self.width * slope**2 / 2

    def slope(self, z: Operand, b: Operand) -> Operand:
        return self.loss.rounded_slope(z, b, self.width)

    def curvature(self, z: Floats, b: Floats) -> Floats:
        step = 1e-3 * self.width
        return np.asarray(np.abs(self.slope(z + step, b) - self.slope(z - step, b)) / (2 * step))


def _kinked_optimum(objective: Objective, start: Floats) -> tuple[Floats, float]:
    """Lines that touch each row's loss give a lower bound on f, which certifies the point."""
    loss, targets, domain = objective.loss, objective.targets, objective.domain

    def certified(x: Floats, slopes: Floats, touching: Floats) -> tuple[Floats, float]:
        margins = objective.rows @ x
        lines = loss.value(touching, targets) + slopes * (margins - touching)
        slack = abs(float(np.mean(loss.value(margins, targets) - lines)))
        if objective.l2 or domain.bounded:
            return x, slack + _linearised_gap(objective, x, slopes)
        imbalance = np.abs(slopes @ objective.rows / objective.samples)
        return x, slack + float(imbalance @ (1 + np.abs(x)))

    if isinstance(loss, Kinked) and not objective.l2:
        x, slopes = _linear_program(objective, loss)
        if domain.violation(x) <= 4 * EPSILON * np.linalg.norm(x):
            return certified(x, slopes, targets)
    found = []
    x = start
    for width in (1 + np.abs(targets).max()) * np.geomspace(1, 1e-11, 12):
        x, _, _ = _newton(replace(objective, loss=_Rounded(loss, width)), x, None)
        slopes = loss.rounded_slope(margins := objective.rows @ x, targets, width)
        found.append(certified(x, slopes, margins - width * slopes))
    return min(found, key=lambda pair: pair[1])


def _linear_program(objective: Objective, loss: Kinked) -> tuple[Floats, Floats]:
    """Solves the dual, whose unknowns are the slopes. A ball is ignored."""
    from scipy.optimize import linprog

    costs, matrix, bounds = objective.targets, objective.rows.T, [loss.sides] * objective.samples
    if isinstance(box := objective.domain, Box):
        identity = np.eye(objective.dim)
        costs = np.concatenate([costs, -box.low, box.high])
        matrix = np.hstack([matrix, -identity, identity])
        bounds += [(0, math.inf)] * (2 * objective.dim)
    solution = linprog(costs, A_eq=matrix, b_eq=np.zeros(objective.dim), bounds=bounds)
    if solution.x is None:
        raise InputError("the minimum could not be found", fix="Use 'standardize: true'")
    x = np.asarray(solution.eqlin.marginals, dtype=np.float64)
    slopes = np.clip(solution.x[: objective.samples], *loss.sides)
    return (box.project(x) if isinstance(box, Box) else x), slopes
