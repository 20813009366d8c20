"""The compiled recursion on the mean and the covariance of a linear rule's state."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba.extending import register_jitable

from sgdcheck.engine.compiling import compiled
from sgdcheck.engine.monitor import Monitor

_SIGNATURE = (
    "void(float64[:, :, ::1], float64[:, ::1], float64[:, ::1], float64[::1], float64, "
    "float64[::1], float64[::1], float64[:, ::1], float64[:, ::1], float64[::1], "
    "float64[:, ::1], float64[:, :, :, ::1])"
)
_helper = register_jitable(_nrt=False, fastmath={"reassoc", "contract"})


def moment_recursion(monitor: Monitor) -> Callable[..., None]:
    function: Callable[..., None] = compiled(_advance, _SIGNATURE, monitor, "the exact expectation")
    return function


def _advance(
    transitions: Any,
    gains: Any,
    points: Any,
    shares: Any,
    ridge: float,
    curvatures: Any,
    offset: Any,
    features: Any,
    coupling: Any,
    minimiser: Any,
    mean: Any,
    covariance: Any,
) -> None:
    """Take a step for each of `transitions`. `exact` describes the arguments."""
    size, dim = mean.shape
    moment, noise = np.empty((dim + 1, dim + 1)), np.empty((dim, dim))
    packed, maps = np.empty((2, features.shape[1])), np.empty((size, size, dim))
    before, half = np.empty((size, dim)), np.empty((size, size, dim, dim))
    # The means of the gradient's point, with a 1 appended, and of the gradient's noisy part.
    averages = np.empty((2, dim + 1))
    point, gradient = averages[0], averages[1]
    point[dim] = 1.0
    for t in range(len(shares)):
        for i in range(dim):
            point[i] = 0.0
            for a in range(size):
                point[i] += points[t, a] * mean[a, i]
                before[a, i] = mean[a, i]
            gradient[i] = curvatures[i] * point[i] + offset[i]
            for a in range(size):
                mean[a, i] = gains[t, a] * (gradient[i] + ridge * (point[i] + minimiser[i]))
                for b in range(size):
                    mean[a, i] += transitions[t, a, b] * before[b, i]
                    pull = gains[t, a] * points[t, b] * (curvatures[i] + ridge)
                    maps[a, b, i] = transitions[t, a, b] + pull
        if len(features):
            _point_moment(covariance, points[t], averages, curvatures, moment, noise)
            _add_second_moment(moment, features, packed, noise)
            _add_ridge_noise(moment, coupling, minimiser, noise)
            _propagate(maps, gains[t], shares[t], noise, half, covariance)


@_helper  # type: ignore[untyped-decorator]
def _point_moment(
    covariance: Any, mix: Any, averages: Any, curvatures: Any, moment: Any, noise: Any
) -> None:
    """The point's second moment; and, in `noise`, minus that of the mean gradient there."""
    dim = len(noise)
    for i in range(dim + 1):
        for j in range(dim + 1):
            moment[i, j] = averages[0, i] * averages[0, j]
    for i in range(dim):
        for j in range(dim):
            noise[i, j] = -averages[1, i] * averages[1, j]
    for a in range(len(mix)):
        for b in range(len(mix)):
            for i in range(dim if mix[a] * mix[b] != 0 else 0):
                for j in range(dim):
                    part = mix[a] * mix[b] * covariance[a, b, i, j]
                    moment[i, j] += part
                    noise[i, j] -= curvatures[i] * curvatures[j] * part


@_helper  # type: ignore[untyped-decorator]
def _add_second_moment(moment: Any, features: Any, packed: Any, noise: Any) -> None:
    k = 0
    for i in range(len(moment)):
        for j in range(i, len(moment)):
            packed[0, k], packed[1, k] = moment[i, j] * (1 + (j > i)), 0.0
            k += 1
    for row in range(len(features)):
        weight = 0.0
        for k in range(features.shape[1]):
            weight += features[row, k] * packed[0, k]
        for k in range(features.shape[1]):
            packed[1, k] += weight * features[row, k]
    k = 0
    for i in range(len(noise)):
        for j in range(i, len(noise)):
            noise[i, j] += packed[1, k]
            noise[j, i] = noise[i, j]
            k += 1
        k += 1


@_helper  # type: ignore[untyped-decorator]
def _add_ridge_noise(moment: Any, coupling: Any, minimiser: Any, noise: Any) -> None:
    dim = len(coupling)
    for i in range(dim):
        for j in range(dim):
            part = 0.0
            for k in range(dim + 1):
                part += coupling[i, k] * (moment[j, k] + minimiser[j] * moment[dim, k])
            noise[i, j] += part
            noise[j, i] += part


@_helper  # type: ignore[untyped-decorator]
def _propagate(maps: Any, gains: Any, share: float, noise: Any, half: Any, covariance: Any) -> None:
    size, dim = len(gains), len(noise)
    for a in range(size):
        for b in range(size):
            for i in range(dim):
                for j in range(dim):
                    half[a, b, i, j] = 0.0
                for c in range(size):
                    for j in range(dim):
                        half[a, b, i, j] += maps[a, c, i] * covariance[c, b, i, j]
    for a in range(size):
        for b in range(size):
            for i in range(dim):
                for j in range(dim):
                    covariance[a, b, i, j] = share * gains[a] * gains[b] * noise[i, j]
                for c in range(size):
                    for j in range(dim):
                        covariance[a, b, i, j] += half[a, c, i, j] * maps[b, c, j]
