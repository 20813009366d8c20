"""A unit of work. How work is cut up depends on the experiment alone, never on the workers."""

import pkgutil
import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from sgdcheck.curves import Runs, decisive
from sgdcheck.engine.monitor import Monitor
from sgdcheck.experiment.experiment import Experiment
from sgdcheck.experiment.optimizer import Builtin

# Rough costs in nanoseconds. They decide the size of units, and nothing else.
_UNIT_TIME = 1e8
_STEP_OVERHEAD = 60
_SNAPSHOT_BYTES = 2**26

_FUNCTIONS = {
    "replicates": "sgdcheck.engine.simulation:simulate",
    "expectation": "sgdcheck.engine.exact:expectation",
    "reference": "sgdcheck.foreign.reference:match_reference",
}
_IMPORTING = threading.Lock()


@dataclass(frozen=True)
class Unit:
    experiment: int
    kind: Literal["replicates", "expectation", "reference"]
    first: int = 0
    end: int = 1


def perform(experiment: Experiment, unit: Unit, monitor: Monitor) -> Runs:
    function = function_for(experiment, unit)
    if unit.kind != "replicates":
        return function(experiment, monitor)
    replicates = range(unit.first, unit.end)
    parts = [function(experiment, replicates, *run, monitor) for run in experiment.horizons]
    values = np.hstack([part.values for part in parts])
    return Runs(values, decisive(part.breakdown for part in parts))


def function_for(experiment: Experiment, unit: Unit) -> Callable[..., Runs]:
    """Imported late, to keep Numba out of planning; and by one thread, since two would clash."""
    name = _FUNCTIONS[unit.kind]
    if unit.kind == "replicates" and not experiment.optimizer.is_builtin:
        name = "sgdcheck.foreign.simulation:simulate"
    with _IMPORTING:
        function: Callable[..., Runs] = pkgutil.resolve_name(name)
    return function


def steps_of(experiment: Experiment, unit: Unit) -> int:
    """What the unit will report to its monitor."""
    steps = sum(horizon for horizon, _ in experiment.horizons)
    return 0 if unit.kind == "reference" else steps * (unit.end - unit.first)


def replicate_units(index: int, experiment: Experiment, first: int, end: int) -> list[Unit]:
    size = _unit_size(experiment, end - first)
    return [Unit(index, "replicates", at, min(at + size, end)) for at in range(first, end, size)]


def _unit_size(experiment: Experiment, count: int) -> int:
    problem, code = experiment.problem, experiment.optimizer.code
    steps, batch = sum(run[0] for run in experiment.horizons), experiment.optimizer.batches.largest
    step_time = (0.3 + problem.dim / 10) * (1 + batch / 2)
    measuring = len(experiment.checkpoints) * (
        problem.dim if problem.quadratic else problem.samples
    )
    by_time = _UNIT_TIME / (steps * step_time + measuring)
    most = _SNAPSHOT_BYTES / (32 * len(experiment.checkpoints) * problem.dim)
    if isinstance(code, Builtin):
        least = max(_STEP_OVERHEAD / step_time, 8)
        if code.method.row_buffer or experiment.optimizer.batches.sampling == "reshuffle":
            own = problem.dim + 7 if code.method.row_buffer else 0.5
            most = min(most, _SNAPSHOT_BYTES / (8 * problem.samples * own))
        # Halves of a small round cost more in overhead than a second core gives back.
        halves = count / 2 if count > by_time / 20 else count
        return max(8, _power_of_two(min(max(by_time, least), most, halves)))
    if code.framework != "optax" and not _stacks(experiment):
        return _power_of_two(min(1e5 / steps, count / 2))
    # A step of a stack costs about the same up to a few hundred rows.
    return max(
        8,
        _power_of_two(
            min(
                max(count / 2, 128 if code.framework == "optax" else 256),
                most,
                1024,
                2**22 / (batch * problem.dim),
            )
        ),
    )


def _stacks(experiment: Experiment) -> bool:
    from sgdcheck.foreign.simulation import stacks

    return stacks(experiment)


def _power_of_two(at_most: float) -> int:
    return 1 << max(int(at_most), 1).bit_length() - 1
