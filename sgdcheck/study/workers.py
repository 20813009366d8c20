"""Where units run on this machine."""

import os
import threading
import warnings
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from typing import Any, Protocol

from sgdcheck.curves import Runs
from sgdcheck.engine.monitor import CancelledError, Monitor
from sgdcheck.experiment.experiment import Experiment
from sgdcheck.experiment.optimizer import Builtin
from sgdcheck.study.shipping import Parcel, pack, perform_shipped
from sgdcheck.study.units import Unit, function_for, perform, steps_of

# Starting processes takes seconds, which this many steps of Python code pay for.
_STEPS_WORTH_PROCESSES = {"python": 4e5, "torch": 2.5e5}


class Workers(Protocol):
    @property
    def capacity(self) -> int:
        """How many units run at once."""

    def submit(self, experiment: Experiment, unit: Unit, done: Callable[[Any], None]) -> None:
        """Calls `done` with a finished future, from any thread."""

    def check(self) -> None:
        """Raises if waiting any longer is pointless."""

    def close(self) -> None:
        """Abandons whatever is unfinished."""


class _Stoppable(Monitor):
    def __init__(self, inner: Monitor) -> None:
        self.inner, self.stopped = inner, threading.Event()

    def advance(self, replicate_steps: int) -> None:
        if self.stopped.is_set():
            raise CancelledError
        self.inner.advance(replicate_steps)

    def say(self, message: str) -> None:
        self.inner.say(message)


class LocalWorkers:
    """Threads, since compiled code releases the GIL; processes for long runs of Python code."""

    def __init__(
        self, jobs: int | None, experiments: Sequence[Experiment], monitor: Monitor
    ) -> None:
        self.capacity = jobs or available_cores()
        self.monitor = _Stoppable(monitor)
        self.threads = ThreadPoolExecutor(self.capacity)
        self.processes: Any = None
        self.parcels: dict[Experiment, Parcel | None] = {}
        self.foreseen = sum(_python_load(each, each.replicate_totals[0]) for each in experiments)
        self.submitted = 0.0

    def submit(self, experiment: Experiment, unit: Unit, done: Callable[[Any], None]) -> None:
        # This thread imports too, so the imports are done before another thread starts.
        function_for(experiment, unit)
        self.submitted += (load := _python_load(experiment, unit.end - unit.first))
        # A single unit gains nothing from a process.
        others = max(self.foreseen, self.submitted) - load
        worthwhile = self.capacity > 1 and load and others > 1
        if not (worthwhile and (parcel := self._parcel(experiment))):
            self.threads.submit(perform, experiment, unit, self.monitor).add_done_callback(done)
            return
        if self.processes is None:
            from joblib.externals.loky import ProcessPoolExecutor

            # loky replaces a worker that has grown, as one does by importing torch, and says so.
            warnings.filterwarnings("ignore", "A worker stopped")
            single = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")
            self.processes = ProcessPoolExecutor(self.capacity, env=single, initializer=_deafen)

        def finished(future: Future[Runs]) -> None:
            self.monitor.inner.advance(steps_of(experiment, unit))
            done(future)

        future = self.processes.submit(perform_shipped, parcel.problem, parcel.experiment, unit)
        future.add_done_callback(finished)

    def _parcel(self, experiment: Experiment) -> Parcel | None:
        if experiment not in self.parcels:
            try:
                self.parcels[experiment] = pack(experiment)
            except Exception:
                # Code that holds an open file or the like runs here instead.
                self.parcels[experiment] = None
        return self.parcels[experiment]

    def check(self) -> None:
        pass

    def close(self) -> None:
        self.monitor.stopped.set()
        if self.processes is not None:
            self.processes.shutdown(kill_workers=True)
        self.threads.shutdown(wait=False, cancel_futures=True)


def _python_load(experiment: Experiment, count: int) -> float:
    """The work of so many replicates, in units of what pays for starting processes."""
    code = experiment.optimizer.code
    if isinstance(code, Builtin) or code.framework == "optax":
        return 0.0
    from sgdcheck.foreign.simulation import stacks

    # A stack and its shadow cost about as much as this many single runs.
    runs = min(count, 3 + count / 128) if stacks(experiment) else count
    return runs * experiment.steps / _STEPS_WORTH_PROCESSES[code.framework]


def _deafen() -> None:
    """Ctrl-C reaches every process of a terminal; the main one ends the others."""
    import signal

    signal.signal(signal.SIGINT, signal.SIG_IGN)


@cache
def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
