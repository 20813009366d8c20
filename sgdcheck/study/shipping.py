"""An experiment as bytes for another process, with its data apart so that a sweep shares it."""

import io
import pickle
from dataclasses import dataclass
from functools import lru_cache
from typing import Any
from weakref import WeakKeyDictionary

import cloudpickle
from threadpoolctl import threadpool_limits

from sgdcheck.curves import Runs
from sgdcheck.engine.monitor import Monitor
from sgdcheck.experiment.experiment import Experiment
from sgdcheck.problems.problem import Problem
from sgdcheck.study.units import Unit, perform

_PACKED: WeakKeyDictionary[Problem, bytes] = WeakKeyDictionary()


@dataclass(frozen=True)
class Parcel:
    problem: bytes
    experiment: bytes


def pack(experiment: Experiment) -> Parcel:
    problem = experiment.problem

    class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
        def persistent_id(self, value: Any) -> str | None:
            return "problem" if value is problem else None

    if problem not in _PACKED:
        _PACKED[problem] = cloudpickle.dumps(problem)
    Pickler(buffer := io.BytesIO()).dump(experiment)
    return Parcel(_PACKED[problem], buffer.getvalue())


def perform_shipped(problem: bytes, experiment: bytes, unit: Unit) -> Runs:
    return perform(_unpacked(problem, experiment), unit, Monitor())


@lru_cache(maxsize=4)
def _unpacked(problem: bytes, experiment: bytes) -> Experiment:
    class Unpickler(pickle.Unpickler):
        def persistent_load(self, name: Any) -> Problem:
            return _unpacked_problem(problem)

    unpacked: Experiment = Unpickler(io.BytesIO(experiment)).load()
    return unpacked


@lru_cache(maxsize=2)
def _unpacked_problem(problem: bytes) -> Problem:
    # As in the main process: the rounding of a product may depend on the number of threads.
    threadpool_limits(1, "blas")
    unpacked: Problem = pickle.loads(problem)
    return unpacked
