"""Which point of a run is measured after T steps."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from sgdcheck.arrays import Floats


@dataclass(frozen=True)
class Iterate:
    """x_T itself, or the mean of the points x_t weighted by `weight(t, lr_t, steps_per_epoch)`.

    The mean is over t < T. `after_step` moves it to 0 < t ≤ T, and `last_half` to T//2 ≤ t < T.
    """

    name: str
    description: str
    weight: Callable[[Floats, Floats, int], Floats] | None = None
    after_step: bool = False
    last_half: bool = False


def _uniform(t: Floats, lr: Floats, epoch: int) -> Floats:
    return np.ones_like(t)


def _by_step_size(t: Floats, lr: Floats, epoch: int) -> Floats:
    return lr


def _linear(t: Floats, lr: Floats, epoch: int) -> Floats:
    return t + 1


def _after_start(t: Floats, lr: Floats, epoch: int) -> Floats:
    return (t > 0).astype(np.float64)


def _epoch_ends(t: Floats, lr: Floats, epoch: int) -> Floats:
    return np.where((t > 0) & (t % epoch == 0), 1.0, 0.0)


ITERATES = {
    iterate.name: iterate
    for iterate in (
        Iterate("average", "the mean of x_0, …, x_{T−1}", _uniform),
        Iterate("last", "x_T"),
        Iterate("step_weighted", "the mean of x_0, …, x_{T−1}, weighted by γ_t", _by_step_size),
        Iterate("linear_weighted", "the mean of x_0, …, x_{T−1}, weighted by t + 1", _linear),
        Iterate("suffix", "the mean of x_{⌊T/2⌋}, …, x_{T−1}", _uniform, last_half=True),
        Iterate("shifted_average", "the mean of x_1, …, x_T", _after_start, after_step=True),
        Iterate("epoch_average", "the mean of the ends of epochs", _epoch_ends, after_step=True),
    )
}
