"""Taking iterates from a generator, and saying what is wrong when none comes."""

import random
import sys
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from sgdcheck.arrays import Floats
from sgdcheck.curves import Breakdown
from sgdcheck.engine.monitor import Monitor
from sgdcheck.engine.sampling import SampleStream
from sgdcheck.experiment.experiment import Experiment
from sgdcheck.foreign.code import Steps
from sgdcheck.usercode import describe_exception


class BrokenError(Exception):
    def __init__(self, breakdown: Breakdown) -> None:
        super().__init__(breakdown.reason)
        self.breakdown = breakdown


def crashed(error: BaseException, step: int) -> Breakdown:
    # Python's floats raise where NumPy's give inf.
    if isinstance(error, OverflowError | FloatingPointError) or "without overflow" in str(error):
        return Breakdown.diverged(step)
    hint = " (no 'lr' is given)" * ("NoneType" in str(error) and "operand" in str(error))
    return Breakdown("error", step, f"at step {step:,}{hint}, {describe_exception(error)}")


class Stepper:
    """Raises BrokenError in place of whatever the user's code does wrong."""

    def __init__(self, begin: Callable[[], Steps], shape: tuple[int, ...]) -> None:
        self.begin, self.shape = begin, shape
        self.iterates: Steps | None = None
        self.step = 0

    def next(self, sent: Floats | None = None) -> Floats:
        self.step += 1
        try:
            if self.iterates is None:
                self.iterates = self.begin()
                if not isinstance(self.iterates, Iterator):
                    raise self._malformed("returned no iterates: it must yield x after each step")
            given: Any = next(self.iterates) if sent is None else self.iterates.send(sent)
        except StopIteration:
            raise self._malformed(f"stopped yielding after {self.step - 1:,} steps") from None
        except BrokenError:
            raise
        except (Exception, SystemExit) as error:
            raise BrokenError(crashed(error, self.step)) from None
        if type(given) is np.ndarray and given.shape == self.shape and given.dtype == np.float64:
            return given
        return self._converted(given)

    def _converted(self, given: Any) -> Floats:
        try:
            point = np.asarray(given).astype(np.float64, casting="same_kind")
        except Exception:
            what = f"a {type(given).__name__} that is no array of real numbers"
            raise self._malformed(f"yielded {what} at step {self.step:,}") from None
        if point.shape != self.shape:
            shapes = f"the shape {point.shape}, not {self.shape},"
            raise self._malformed(f"yielded {shapes} at step {self.step:,}")
        return point

    def _malformed(self, what: str) -> BrokenError:
        return BrokenError(Breakdown("error", self.step, f"the optimizer {what}"))


def batches_of(
    experiment: Experiment, stream: SampleStream, horizon: int, monitor: Monitor
) -> Iterator[Any]:
    """Each step's rows, as replicates × batch; None for all rows."""
    batches = experiment.optimizer.batches
    length = int(np.clip(2**18 // (len(stream.keys) * batches.largest), 1, 1024))
    for first in range(0, horizon, length):
        sizes = batches.sizes(np.arange(first, min(first + length, horizon), dtype=float), horizon)
        if batches.sampling == "full":
            yield from [None] * len(sizes)
            continue
        padded = stream.take_padded(sizes, int(sizes.max()), monitor).astype(np.intp)
        yield from (indices[:, :size] for indices, size in zip(padded, sizes.tolist(), strict=True))


def seed_globals(key: int) -> None:
    """An optimizer that draws from a global generator gets its replicate's own stream."""
    random.seed(key)
    np.random.seed([key % 2**32, key >> 32])
    if torch := sys.modules.get("torch"):
        torch.default_generator.manual_seed(key)
