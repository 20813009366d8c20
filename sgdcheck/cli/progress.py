"""Progress on stderr: a bar in a terminal, and a line now and then in a log."""

import sys
import threading
import time
from collections.abc import Callable
from typing import Any, Self

from sgdcheck.engine.monitor import Monitor

_SECONDS_BETWEEN_LINES = 15


class Progress(Monitor):
    def __init__(self, say: Callable[[str], None]) -> None:
        self.print, self.lock = say, threading.Lock()
        self.experiments = self.finished = self.queued = self.done = 0
        self.reported = time.monotonic()
        self.bar: Any = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self.bar:
            self.bar.stop()

    def begin(self, experiments: int) -> None:
        self.experiments = experiments
        if sys.stderr.isatty():
            from rich import progress
            from rich.console import Console

            columns = progress.BarColumn(), "{task.description}", progress.TimeElapsedColumn()
            self.bar = progress.Progress(
                *columns, console=Console(stderr=True), transient=True, redirect_stdout=False
            )
            self.task = self.bar.add_task(self._status(), total=experiments)
            self.bar.start()

    def expect(self, replicate_steps: int) -> None:
        self.queued += replicate_steps

    def advance(self, replicate_steps: int) -> None:
        with self.lock:
            self.done += replicate_steps
            if self.bar:
                # Work is queued as it is found to be needed, so this is only a guess.
                share = min(self.done / max(self.queued, 1), 1) / (1 + self.finished)
                self.bar.update(
                    self.task, completed=self.finished + share, description=self._status()
                )
            elif time.monotonic() > self.reported + _SECONDS_BETWEEN_LINES:
                self.reported = time.monotonic()
                self.print(self._status())

    def finish(self, experiments: int) -> None:
        self.finished += experiments
        self.advance(0)

    def say(self, message: str) -> None:
        self.print(message)

    def _status(self) -> str:
        return f"{self.finished:,} of {self.experiments:,} experiments, {self.done:,} steps"
