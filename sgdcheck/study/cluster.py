"""Units on a Dask cluster."""

import logging
import time
from collections.abc import Callable
from typing import Any

from sgdcheck._version import source_digest
from sgdcheck.engine.monitor import Monitor
from sgdcheck.errors import InputError, StoppedError
from sgdcheck.experiment.experiment import Experiment
from sgdcheck.study.shipping import pack, perform_shipped
from sgdcheck.study.units import Unit, steps_of

_CONNECT_SECONDS = 4


def _on_worker(digest: str, problem: bytes, experiment: bytes, unit: Unit) -> Any:
    if digest != source_digest():
        raise StoppedError("a worker has another version of sgdcheck; install the same everywhere")
    return perform_shipped(problem, experiment, unit)


class ClusterWorkers:
    def __init__(self, address: str, monitor: Monitor) -> None:
        try:
            from distributed import Client
        except ModuleNotFoundError:
            fix = "Install it with 'pip install \"dask[distributed]\"'"
            raise InputError("--scheduler needs Dask", fix=fix) from None
        logging.getLogger("distributed").setLevel(logging.CRITICAL)
        try:
            self.client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError, RuntimeError):
            fix = "Start one with 'dask scheduler', and give the address that it prints"
            raise InputError(f"no Dask scheduler answers at {address}", fix=fix) from None
        self.address, self.monitor = address, monitor
        self.problems: dict[object, Any] = {}
        self.futures: set[Any] = set()
        self.checked, self.idle = 0.0, False
        self.capacity = 1
        self.check()

    def submit(self, experiment: Experiment, unit: Unit, done: Callable[[Any], None]) -> None:
        parcel = pack(experiment)
        if experiment.problem not in self.problems:
            # The result of a task, unlike scattered data, is made again when its worker dies.
            self.problems[experiment.problem] = self.client.submit(bytes, parcel.problem)
        arguments = source_digest(), self.problems[experiment.problem], parcel.experiment
        future = self.client.submit(_Task(unit), *arguments, pure=False)
        self.futures.add(future)

        def finished(_: Any) -> None:
            self.futures.discard(future)
            self.monitor.advance(steps_of(experiment, unit))
            done(future)

        future.add_done_callback(finished)

    def check(self) -> None:
        if time.monotonic() < self.checked + 2:
            return
        self.checked = time.monotonic()
        try:
            threads = sum(self.client.nthreads().values())
        except Exception:
            raise StoppedError(f"lost the Dask scheduler at {self.address}") from None
        if not threads and not self.idle:
            self.monitor.say(f"waiting for a worker; start one with 'dask worker {self.address}'")
        self.capacity, self.idle = max(threads, 1), not threads

    def close(self) -> None:
        self.client.close()


class _Task:
    """Dask would take a Unit among the arguments apart, as it does any dataclass."""

    def __init__(self, unit: Unit) -> None:
        self.unit = unit

    def __call__(self, digest: str, problem: bytes, experiment: bytes) -> Any:
        return _on_worker(digest, problem, experiment, self.unit)
