"""`matches: reference`: the user's optimizer against what it claims to be, step by step."""

from collections.abc import Callable
from dataclasses import replace
from typing import get_args

import numpy as np

from sgdcheck import formula
from sgdcheck.arrays import Floats, Operand
from sgdcheck.curves import Breakdown, Runs
from sgdcheck.engine.monitor import Monitor
from sgdcheck.engine.sampling import SampleStream
from sgdcheck.experiment.experiment import Experiment
from sgdcheck.experiment.optimizer import Builtin
from sgdcheck.experiment.schedule import Schedule
from sgdcheck.foreign.code import Foreign, Steps
from sgdcheck.foreign.oracle import Echo, Oracle, Transcribed
from sgdcheck.foreign.simulation import running_user_code
from sgdcheck.foreign.stepping import BrokenError, Stepper, batches_of, seed_globals
from sgdcheck.methods import Convention
from sgdcheck.wording import number_text

# Of the update's size. It leaves room for step sizes and counters that are kept in float32.
RELATIVE_ERROR = 1e-5
# Of the iterate's size: an update is known only to the rounding of x.
_ROUNDING = 1e-13


def match_reference(experiment: Experiment, monitor: Monitor) -> Runs:
    """The largest difference between two updates; a mismatch is the breakdown."""
    reference = experiment.optimizer.implements
    assert reference is not None
    # Short runs are repeated on other samples.
    count = 1 if experiment.optimizer.batches.sampling == "full" else 2000 // experiment.steps
    largest = 0.0
    with running_user_code():
        for replicate in range(int(np.clip(count, 1, 8))):
            difference, breakdown = _compare(experiment, reference, replicate, monitor)
            if breakdown:
                hint = _other_convention(experiment, replicate, breakdown, monitor)
                breakdown = replace(breakdown, reason=breakdown.reason + hint)
                return Runs(np.array([[difference]]), breakdown)
            largest = max(largest, difference)
    return Runs(np.array([[largest]]))


def _compare(
    experiment: Experiment, reference: Builtin | Foreign, replicate: int, monitor: Monitor
) -> tuple[float, Breakdown | None]:
    foreign = experiment.optimizer.foreign
    horizon, x = experiment.steps, experiment.problem.start
    stream = SampleStream(experiment, range(replicate, replicate + 1))
    seed_globals(key := int(stream.keys[0]))
    leader = Transcribed(experiment, horizon, key)
    # Code that cannot be handed an iterate is kept in step by the leader's answers.
    echoes = isinstance(reference, Foreign) and reference.framework == "python"
    oracle = Echo(experiment, horizon, leader) if echoes else Oracle(experiment, horizon, key)
    start = x
    candidate = Stepper(lambda: foreign.steps(start.copy(), leader), x.shape)
    original = Stepper(lambda: _steps(reference, start.copy(), oracle), x.shape)
    own, recent, largest = x, 0.0, 0.0
    for step, indices in enumerate(batches_of(experiment, stream, horizon, monitor), start=1):
        for each in (leader, oracle):
            each.advance(None if indices is None else indices[0])
        try:
            moved = candidate.next().copy()
        except BrokenError as error:
            return largest, error.breakdown
        if isinstance(oracle, Echo):
            oracle.allowance = RELATIVE_ERROR * step * recent
        try:
            expected = original.next(None if echoes or step == 1 else x.copy())
        except BrokenError as error:
            return largest, Breakdown("error", step, f"the reference broke: {error}")
        if not np.isfinite(moved).all():
            return largest, Breakdown.diverged(step)
        update = expected - (own if echoes else x)
        difference, size = np.abs(moved - x - update).max(), np.abs(update).max()
        # Terms that cancel in this update were about as large as the last few updates.
        recent = max(size, 0.9 * recent)
        if not difference <= RELATIVE_ERROR * recent + _ROUNDING * np.abs(x).max():
            return difference, Breakdown("fail", step, _mismatch(step, difference, size))
        x, own, largest = moved, expected.copy(), max(largest, difference)
        if step % 64 == 0:
            monitor.advance(0)
    return largest, None


def _mismatch(step: int, difference: float, size: float) -> str:
    share = f" ({number_text(100 * difference / size, 2)}% of the update)" if size > 0 else ""
    return f"differs from the reference at step {step:,} by {number_text(difference, 2)}{share}"


def _other_convention(
    experiment: Experiment, replicate: int, mismatch: Breakdown, monitor: Monitor
) -> str:
    reference, settings = experiment.optimizer.builtin, experiment.settings.optimizer.implements
    if reference is None or settings is None or mismatch.verdict == "error":
        return ""
    for convention in get_args(Convention):
        if convention == reference.method.convention:
            continue
        method = replace(reference.method, convention=convention)
        defaults = {
            name: Schedule(formula.parse(str(value), ()), {})
            for name, value in method.hyperparameters.items()
            if isinstance(value, float) and name != "lr" and name not in settings.hyperparameters
        }
        other = replace(reference, method=method, schedules={**reference.schedules, **defaults})
        if _compare(experiment, other, replicate, monitor)[1] is None:
            return f"; it matches 'convention: {convention}'"
    return ""


def _steps(reference: Builtin | Foreign, x: Floats, oracle: Oracle) -> Steps:
    if isinstance(reference, Foreign):
        return reference.steps(x, oracle)
    return builtin_steps(reference, x, oracle)


def builtin_steps(code: Builtin, x: Floats, oracle: Oracle) -> Steps:
    """A built-in rule on NumPy arrays, for one replicate."""
    problem, method, horizon = oracle.problem, code.method, oracle.step_sizes.horizon
    s, decay = code.begin(problem, horizon, x), code.weight_decay
    table = getattr(s, method.row_buffer or "x")
    readings: dict[str, Callable[[], Operand]] = {
        "loss": lambda: oracle.loss(s.x),
        "grad_norm2": lambda: s.g @ s.g,
        "row_norm2": lambda: np.sum(oracle.rows**2),
    }
    for first in range(0, horizon, 1024):
        t = np.arange(first, min(first + 1024, horizon), dtype=np.float64)
        numbers = code.coefficients(t, horizon, problem.samples)
        columns = np.column_stack(np.broadcast_arrays(t, *numbers.values())).tolist()
        for step, *values in columns:
            vars(s).update(zip(numbers, values, strict=True))
            method.look_ahead(s)
            for name, at in method.gradients.items():
                setattr(s, name, oracle.grad(getattr(s, at)) + decay * getattr(s, at))
            vars(s).update({name: readings[name]() for name in method.readings})
            row = 0 if oracle.indices is None else oracle.indices[0]
            if method.row_buffer:
                setattr(s, method.row_buffer, table[row].copy())
            method.update(s)
            if method.row_buffer:
                table[row] = getattr(s, method.row_buffer)
            s.x = oracle.project(s.x)
            if "epoch" in numbers and (step + 1) % max(round(s.epoch), 1) == 0:
                s.epoch = max(round(s.epoch), 1)
                method.end_epoch(s, lambda point: problem.gradient(point) + decay * point)
            if (sent := (yield s.x)) is not None:
                s.x = sent
