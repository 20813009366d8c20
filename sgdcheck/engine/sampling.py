"""Each replicate's rows. A draw depends only on the seed, the replicate and its position."""

from typing import Any, get_args

import numpy as np
from numba.extending import register_jitable
from numpy.typing import NDArray

from sgdcheck.arrays import Ints
from sgdcheck.engine.compiling import compiled
from sgdcheck.engine.monitor import Monitor
from sgdcheck.experiment.experiment import Experiment
from sgdcheck.experiment.optimizer import Sampling

_SCHEMES = get_args(Sampling)
_SUBSET, _RESHUFFLE, _FULL, _ROW_NORM = map(
    _SCHEMES.index, ("subset", "reshuffle", "full", "row_norm")
)
# SplitMix64, read as a function of a counter.
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_MIX1, _MIX2 = np.uint64(0xBF58476D1CE4E5B9), np.uint64(0x94D049BB133111EB)
_27, _30, _32, _LOW = map(np.uint64, (27, 30, 32, 2**32 - 1))

# The types of `SampleStream.arguments`.
STREAM_TYPES = "int64, int64, uint64[::1], uint32[:, ::1], float64[::1], int64"


@register_jitable  # type: ignore[untyped-decorator]
def _mix(word: Any) -> Any:
    """Its last round, which changes only the low half, is left out."""
    word = (word ^ (word >> _30)) * _MIX1
    return (word ^ (word >> _27)) * _MIX2


@register_jitable  # type: ignore[untyped-decorator]
def _fraction(counter: Any) -> Any:
    """Uniform, in units of 2⁻³²."""
    return _mix(counter) >> _32


@register_jitable  # type: ignore[untyped-decorator]
def _below(fraction: Any, limit: int) -> Any:
    """Each number under the limit has its chance to within 2⁻³²."""
    return np.uint32((np.uint64(fraction) * (np.uint64(limit) & _LOW)) >> _32)


@register_jitable(_nrt=False)  # type: ignore[untyped-decorator]
def draw(
    scheme: int,
    samples: int,
    key: Any,
    memory: Any,
    cumulative: Any,
    position: int,
    sizes: Any,
    count: int,
    out: Any,
) -> None:
    """Put the `count` rows of one replicate's next steps, of the given sizes, into `out`."""
    counter = key + np.uint64(position) * _GOLDEN
    if scheme == _RESHUFFLE:
        # Fisher–Yates, one draw at a time; a batch may straddle two epochs.
        done = position % samples
        for i in range(count):
            other = np.uint64(done) + _below(_fraction(counter), samples - done)
            counter += _GOLDEN
            out[i] = memory[other]
            memory[other] = memory[done]
            memory[done] = out[i]
            done = done + 1 if done + 1 < samples else 0
    elif scheme == _ROW_NORM:
        for i in range(count):
            u = (_fraction(counter) + 0.5) / 2**32
            counter += _GOLDEN
            row = memory[int(u * samples)]
            while cumulative[row] <= u:
                row += np.uint32(1)
            out[i] = row
    elif scheme == _FULL:
        for first in range(0, count, samples):
            for row in range(samples):
                out[np.uint64(first + row)] = row
    elif scheme == _SUBSET and count > len(sizes):
        # The random numbers are drawn first, so that they vectorise.
        for i in range(count):
            out[i] = _fraction(counter)
            counter += _GOLDEN
        _make_distinct(samples, memory, sizes, out)
    else:
        for i in range(count):
            out[i] = _below(_fraction(counter), samples)
            counter += _GOLDEN


@register_jitable(_nrt=False)  # type: ignore[untyped-decorator]
def _make_distinct(samples: int, taken: Any, sizes: Any, out: Any) -> None:
    """Floyd's algorithm. A row is taken if it has its batch's mark; the last cell counts marks."""
    at, one = np.uint64(0), np.uint64(1)
    for step in range(len(sizes)):
        taken[samples] = mark = np.uint32(taken[samples] + one)
        if mark == 0:
            for each in range(samples):
                taken[each] = 0
            taken[samples] = mark = np.uint32(1)
        for last in range(samples - sizes[step], samples):
            row = _below(out[at], last + 1)
            if taken[row] == mark:
                row = np.uint32(last)
            out[at], taken[row] = row, mark
            at += one


def _draw_all(
    scheme: int,
    samples: int,
    keys: Any,
    memory: Any,
    cumulative: Any,
    position: int,
    sizes: Any,
    out: Any,
) -> None:
    for replicate in range(len(keys)):
        own = memory[replicate % len(memory)]
        key, count = keys[replicate], out.shape[1]
        draw(scheme, samples, key, own, cumulative, position, sizes, count, out[replicate])


def replicate_keys(seed: int, replicates: range) -> NDArray[np.uint64]:
    numbers = np.arange(replicates.start + 1, replicates.stop + 1, dtype=np.uint64)
    first = _mix(np.array([seed], dtype=np.uint64) + _GOLDEN)
    return np.asarray(_mix(_mix(first + numbers * _GOLDEN)))


class SampleStream:
    """The rows that some replicates of an experiment draw, step after step."""

    def __init__(self, experiment: Experiment, replicates: range) -> None:
        self.sampling = experiment.optimizer.batches.sampling
        self.samples = samples = experiment.problem.samples
        self.keys = replicate_keys(experiment.seed, replicates)
        self.position = 0
        self.cumulative = np.zeros(0)
        # A permutation for each replicate, a guide into `cumulative`, or the marks of a subset.
        self.memory = np.zeros((1, samples + 1), dtype=np.uint32)
        if self.sampling == "reshuffle":
            self.memory = np.tile(np.arange(samples, dtype=np.uint32), (len(replicates), 1))
        elif self.sampling == "row_norm":
            self.cumulative = np.cumsum(experiment.problem.row_norms2)
            self.cumulative /= self.cumulative[-1]
            self.memory[0, :-1] = self.cumulative.searchsorted(
                np.arange(samples) / samples, "right"
            )

    @property
    def arguments(self) -> tuple[Any, ...]:
        scheme = _SCHEMES.index(self.sampling)
        return scheme, self.samples, self.keys, self.memory, self.cumulative, self.position

    def take(self, sizes: Ints, monitor: Monitor) -> NDArray[np.uint32]:
        """For each replicate, the rows of the next steps, end to end."""
        signature = f"void({STREAM_TYPES}, int64[::1], uint32[:, ::1])"
        out = np.empty((len(self.keys), sizes.sum()), dtype=np.uint32)
        compiled(_draw_all, signature, monitor, "the sampler")(*self.arguments, sizes.copy(), out)
        self.position += out.shape[1]
        return out

    def take_padded(self, sizes: Ints, width: int, monitor: Monitor) -> NDArray[np.uint32]:
        """The same as steps × replicates × width; a smaller batch is filled up with row 0."""
        drawn = self.take(sizes, monitor)
        if (sizes == width).all():
            return np.ascontiguousarray(drawn.reshape(len(drawn), -1, width).swapaxes(0, 1))
        padded = np.zeros((len(sizes), len(drawn), width), dtype=np.uint32)
        padded.swapaxes(0, 1)[:, np.arange(width) < sizes[:, np.newaxis]] = drawn
        return padded
