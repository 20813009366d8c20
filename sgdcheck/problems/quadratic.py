"""Quadratics over a ball or a box."""

import itertools

import numpy as np

from sgdcheck.arrays import Floats
from sgdcheck.problems.domains import Ball, Box, Domain
from sgdcheck.problems.objective import EPSILON

_MAX_CORNER_DIM = 12


def minimising_step(hessian: Floats, gradient: Floats, x: Floats, domain: Domain) -> Floats:
    """The step s that minimises gradient·s + sᵀ·hessian·s/2 with x + s in the domain.

    The Hessian is positive definite.
    """
    step = -np.linalg.solve(hessian, gradient)
    if domain.violation(x + step) == 0:
        return np.asarray(step, dtype=np.float64)
    if isinstance(domain, Ball):
        return _step_to_sphere(hessian, gradient, x, domain.radius)
    assert isinstance(domain, Box)
    return _step_in_box(hessian, gradient, domain.low - x, domain.high - x)


def _step_to_sphere(hessian: Floats, gradient: Floats, x: Floats, radius: float) -> Floats:
    eigenvalues, basis = np.linalg.eigh(hessian)
    eigenvalues = np.maximum(eigenvalues, EPSILON * eigenvalues[-1])
    pull = eigenvalues * (x @ basis) - gradient @ basis
    multiplier = 0.0
    # 1/‖point‖ is concave in the multiplier, so Newton's method climbs to the root from 0.
    for _ in range(100):
        point = pull / (eigenvalues + multiplier)
        norm = np.linalg.norm(point)
        if norm <= radius * (1 + 2 * EPSILON):
            break
        multiplier += (norm / radius - 1) * norm**2 / (point**2 / (eigenvalues + multiplier)).sum()
    return np.asarray(-basis @ ((gradient + multiplier * x) @ basis / (eigenvalues + multiplier)))


def _step_in_box(hessian: Floats, gradient: Floats, low: Floats, high: Floats) -> Floats:
    """An active-set method that may fix and free many coordinates at once."""

    def value(step: Floats) -> float:
        return float(step @ (gradient + hessian @ step / 2))

    step = np.zeros_like(gradient)
    fixed = np.zeros(len(step), dtype=bool)
    on_face_minimum = True
    for _ in range(50 + 5 * len(step)):
        slope = gradient + hessian @ step
        if on_face_minimum:
            pressed = ((step <= low) & (slope >= 0)) | ((step >= high) & (slope <= 0))
            if step.any() and (pressed == fixed).all():
                break
            fixed = pressed
        move = np.zeros_like(step)
        move[~fixed] = -np.linalg.solve(hessian[np.ix_(~fixed, ~fixed)], slope[~fixed])
        limit = np.where(move > 0, high, low)
        room = np.divide(limit - step, move, out=np.full_like(step, np.inf), where=move != 0)
        on_face_minimum = bool(room.min() >= 1)
        if on_face_minimum:
            step = np.clip(step + move, low, high)
            if not move.any():
                break
            continue
        lengths = [room.min(), *(2.0**-k for k in range(12) if 2.0**-k > room.min())]
        trials = {
            length: np.where(room <= length, limit, step + length * move) for length in lengths
        }
        length = min(trials, key=lambda length: value(trials[length]))
        step, fixed = trials[length], fixed | (room <= length)
    return step


def upper_bound(quadratic: Floats, linear: Floats, constant: float, domain: Domain) -> float:
    """At least the maximum of the convex uᵀQu + 2p·u + s over u = x − center in the domain."""
    dim = len(linear)
    half_widths = domain.half_widths(dim)
    if isinstance(domain, Box) and dim <= _MAX_CORNER_DIM:
        corners = np.array(list(itertools.product((-1, 1), repeat=dim))) * half_widths
        return constant + float(np.max(((corners @ quadratic + 2 * linear) * corners).sum(axis=1)))
    # A box lies in the ball through its corners.
    on_ball = _ball_maximum(quadratic, linear, domain.farthest(domain.center(dim)))
    on_box = half_widths @ (np.abs(quadratic) @ half_widths + 2 * np.abs(linear))
    return constant + min(on_ball, float(on_box))


def _ball_maximum(quadratic: Floats, linear: Floats, radius: float) -> float:
    """By duality, every multiplier above the top eigenvalue gives a valid bound."""
    eigenvalues, basis = np.linalg.eigh(quadratic)
    top, weights = max(eigenvalues[-1], 0), (linear @ basis) ** 2
    if not weights.any() or radius == 0:
        return float(top * radius**2)
    excess = np.sqrt(weights.sum()) / radius * np.geomspace(1e-9, 1, 400)
    poles = weights / (excess[:, np.newaxis] + (top - eigenvalues))
    return float(np.min((top + excess) * radius**2 + poles.sum(axis=1)))
