"""Replicates of the user's optimizer: stacked as rows where that changes nothing, else singly.

A stacked run is followed at every step by its first replicate run alone. Any difference means
that the optimizer couples the rows, and the work starts over one replicate at a time.
"""

import sys
import threading
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from weakref import WeakKeyDictionary

import numpy as np

from sgdcheck.arrays import Floats, Ints
from sgdcheck.curves import Breakdown, Runs, merged
from sgdcheck.engine.measuring import measure, snapshot_steps
from sgdcheck.engine.monitor import Monitor
from sgdcheck.engine.sampling import SampleStream
from sgdcheck.experiment.experiment import Experiment
from sgdcheck.foreign.code import Foreign
from sgdcheck.foreign.oracle import Echo, Oracle, Transcribed, alike
from sgdcheck.foreign.recording import Recorder
from sgdcheck.foreign.stepping import BrokenError, Stepper, batches_of, seed_globals

_PROBE_STEPS = 12
# The user's code may have global state, and holds the GIL anyway.
_ONE_AT_A_TIME = threading.RLock()
_STACKS: WeakKeyDictionary[Experiment, bool] = WeakKeyDictionary()


class _CoupledError(Exception):
    pass


@contextmanager
def running_user_code() -> Iterator[None]:
    with _ONE_AT_A_TIME, redirect_stdout(sys.stderr), np.errstate(all="ignore"):
        state = np.random.get_state()
        try:
            yield
        finally:
            np.random.set_state(state)


def simulate(
    experiment: Experiment, replicates: range, horizon: int, checkpoints: Ints, monitor: Monitor
) -> Runs:
    foreign = experiment.optimizer.foreign
    if foreign.framework == "optax":
        from sgdcheck.foreign import optax_scan

        marks = snapshot_steps(experiment, checkpoints)
        found = optax_scan.run(experiment, foreign, replicates, horizon, marks, monitor)
        return measure(experiment, horizon, checkpoints, *found, monitor)
    with running_user_code():
        if len(replicates) > 2 and stacks(experiment):
            try:
                return _run(experiment, foreign, replicates, horizon, checkpoints, monitor)
            except _CoupledError:
                pass
        parts: list[Runs] = []
        for replicate in replicates:
            one = range(replicate, replicate + 1)
            parts.append(_run(experiment, foreign, one, horizon, checkpoints, monitor))
            if parts[-1].breakdown:
                # The verdict is settled; the replicates that are not run stay unknown.
                parts.append(Runs(np.full((replicates.stop - one.stop, len(checkpoints)), np.nan)))
                break
        return merged(parts)


def _run(
    experiment: Experiment,
    foreign: Foreign,
    replicates: range,
    horizon: int,
    checkpoints: Ints,
    monitor: Monitor,
) -> Runs:
    stream, count = SampleStream(experiment, replicates), len(replicates)
    seed_globals(key := int(stream.keys[0]))
    start = experiment.problem.start
    oracle = (Transcribed if count > 1 else Oracle)(experiment, horizon, key)
    stepper = _stepper(foreign, np.tile(start, (count, 1)) if count > 1 else start, oracle)
    shadow = isinstance(oracle, Transcribed) and _Shadow(experiment, foreign, start, oracle)
    recorder = Recorder(experiment, count, horizon, snapshot_steps(experiment, checkpoints))
    breakdown: Breakdown | None = None
    done, heard = 0, time.monotonic()
    try:
        for indices in batches_of(experiment, stream, horizon, monitor):
            oracle.advance(indices if count > 1 or indices is None else indices[0])
            x = shadow.follow(stepper) if shadow else _next(stepper, recorder)
            done += recorder.add(x, oracle)
            if done or time.monotonic() > heard + 0.2:
                monitor.advance(count * done)
                done, heard = 0, time.monotonic()
    except BrokenError as error:
        breakdown = error.breakdown
    return measure(experiment, horizon, checkpoints, recorder.snapshots, breakdown, monitor)


def _next(stepper: Stepper, recorder: Recorder) -> Floats:
    try:
        return stepper.next()
    except BrokenError:
        # An earlier NaN is the cause, and the exception only its effect.
        recorder.flush()
        raise


def _stepper(foreign: Foreign, start: Floats, oracle: Oracle) -> Stepper:
    return Stepper(lambda: foreign.steps(start.copy(), oracle), start.shape)


class _Shadow:
    """The first row of a stack, run alone on the same answers."""

    def __init__(
        self, experiment: Experiment, foreign: Foreign, start: Floats, leader: Transcribed
    ) -> None:
        self.oracle = Echo(experiment, leader.step_sizes.horizon, leader)
        self.stepper = _stepper(foreign, start, self.oracle)
        self.resumes = foreign.framework != "python"
        self.last: Floats | None = None

    def follow(self, stack: Stepper) -> Floats:
        try:
            x = stack.next()
            alone = self.stepper.next(self.last)
        except BrokenError:
            raise _CoupledError from None
        if self.oracle.strayed or self.oracle.leader.transcript or not alike(x[0], alone):
            raise _CoupledError
        self.last = x[0].copy() if self.resumes else None
        return x


class _Jolts(Transcribed):
    """Gradients of wildly different sizes, which set off clipping that a real run seldom does."""

    random: np.random.Generator
    scales: Floats

    def grad(self, x: Floats) -> Floats:
        jolt = self.random.standard_normal(x.shape) * self.scales
        return np.asarray(self._noted("grad", x, jolt * 10 ** self.random.uniform(-2, 2)))


def stacks(experiment: Experiment) -> bool:
    """Whether a short probe finds rows of a stack to be independent."""
    foreign = experiment.optimizer.foreign
    with running_user_code(), warnings.catch_warnings(action="ignore"):
        if experiment not in _STACKS:
            scales = np.array([[1e-5], [1.0], [1e5]])
            _STACKS[experiment] = all(
                _probe(experiment, foreign, np.roll(scales, shift)) for shift in range(3)
            )
        return _STACKS[experiment]


def gradients_in_a_step(experiment: Experiment) -> int:
    """Of the first step. L-BFGS takes twenty."""
    oracle = Transcribed(experiment, experiment.steps)
    oracle.advance(None)
    with running_user_code(), suppress(BrokenError):
        _stepper(experiment.optimizer.foreign, experiment.problem.start, oracle).next()
    return max(sum(question == "grad" for question, _, _ in oracle.transcript), 1)


def _probe(experiment: Experiment, foreign: Foreign, scales: Floats) -> bool:
    start, oracle = experiment.problem.start, _Jolts(experiment, experiment.steps)
    oracle.random, oracle.scales = np.random.default_rng(0), scales
    stack = _stepper(foreign, np.tile(start, (len(scales), 1)), oracle)
    shadow = _Shadow(experiment, foreign, start, oracle)
    try:
        for step in range(min(_PROBE_STEPS, experiment.steps)):
            oracle.advance(
                (step + np.arange(len(scales))[:, np.newaxis]) % experiment.problem.samples
            )
            shadow.follow(stack)
    except _CoupledError:
        return False
    return True
