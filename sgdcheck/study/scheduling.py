"""The loop that keeps the workers busy until every trial has its verdicts."""

import queue
from collections import Counter, deque
from collections.abc import Sequence
from functools import cache, partial
from typing import Any

from threadpoolctl import ThreadpoolController

from sgdcheck.engine.monitor import Monitor
from sgdcheck.errors import StoppedError
from sgdcheck.experiment.experiment import Experiment
from sgdcheck.results import ExperimentResult
from sgdcheck.study.journal import Journal
from sgdcheck.study.trial import Trial, trials
from sgdcheck.study.units import Unit, steps_of
from sgdcheck.study.workers import Workers

# Finding the libraries takes milliseconds.
_thread_pools = cache(ThreadpoolController)


def run_experiments(
    experiments: Sequence[Experiment], workers: Workers, journal: Journal | None, monitor: Monitor
) -> list[ExperimentResult]:
    """A resumed run asks for the same units again, and finds some of them in the journal."""
    waiting = deque(trials(experiments))
    ready: deque[tuple[Trial, Unit]] = deque()
    finished: queue.SimpleQueue[tuple[Trial, Unit, Any]] = queue.SimpleQueue()
    open_units: Counter[Trial] = Counter()
    results: dict[int, ExperimentResult] = {}
    running = 0

    def proceed(trial: Trial) -> None:
        while not open_units[trial]:
            if not (units := trial.next_round()):
                results.update(trial.results())
                monitor.finish(len(trial.experiments))
                return
            for unit in units:
                if journal and (runs := journal.get(unit)):
                    trial.receive(unit, runs)
                else:
                    monitor.expect(steps_of(experiments[unit.experiment], unit))
                    open_units[trial] += 1
                    ready.append((trial, unit))

    def report(trial: Trial, unit: Unit, future: Any) -> None:
        finished.put((trial, unit, future))

    # Each core runs a unit of its own, and the numbers must not depend on how many there are.
    with _thread_pools().limit(limits=1, user_api="blas"):
        while waiting or ready or running:
            # A few units in reserve keep the workers busy while this thread judges.
            while running < 3 * workers.capacity and (ready or waiting):
                if not ready:
                    proceed(waiting.popleft())
                    continue
                trial, unit = ready.popleft()
                workers.submit(experiments[unit.experiment], unit, partial(report, trial, unit))
                running += 1
            try:
                trial, unit, future = finished.get(timeout=0.2 * bool(running))
            except queue.Empty:
                workers.check()
                continue
            runs = _result(future, experiments[unit.experiment])
            if journal:
                journal.put(unit, runs)
            trial.receive(unit, runs)
            running -= 1
            open_units.subtract([trial])
            proceed(trial)
            if not open_units[trial]:
                del open_units[trial]
    return [results[index] for index in range(len(experiments))]


def _result(future: Any, experiment: Experiment) -> Any:
    try:
        return future.result()
    except StoppedError:
        raise
    except Exception as error:
        cause = f"{type(error).__name__}: {' '.join(str(error).split())[:300]}"
        raise StoppedError(f"a worker could not run '{experiment.name}' ({cause})") from error
