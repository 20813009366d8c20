"""Numba's cache on disk, under names that change with the code."""

import hashlib
import inspect
import threading
from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba.core import event

from sgdcheck.engine.monitor import Monitor

_LOCK = threading.RLock()
_COMPILED: dict[tuple[str, str], Any] = {}


class _Announcer(event.Listener):  # type: ignore[misc]
    def __init__(self, monitor: Monitor, what: str) -> None:
        self.pending: Callable[[], None] | None = lambda: monitor.say(f"compiling {what} (once)")

    def on_start(self, _: Any) -> None:
        pending, self.pending = self.pending, None
        if pending:
            pending()

    def on_end(self, _: Any) -> None:
        pass


def compiled(
    function: Callable[..., Any],
    signature: str,
    monitor: Monitor,
    what: str,
    *,
    variant: str = "",
    traced: Iterable[type] = (),
    callback: bool = False,
    allocates: bool = True,
) -> Any:
    """Load or compile the function: a C callback, or else one that releases the GIL.

    Numba notices edits only to a function's own file, and processes that add variants under one
    name can swap their files. So each variant has a name of its own, made from all its sources.
    """
    with _LOCK:
        if (key := (function.__name__, variant)) in _COMPILED:
            return _COMPILED[key]
        files = {Path(inspect.getfile(base)) for cls in traced for base in cls.__mro__[:-1]}
        sources = [*sorted(Path(__file__).parent.glob("*.py")), *sorted(files)]
        digest = hashlib.sha256(variant.encode() + b"".join(map(_digest, sources))).hexdigest()
        function.__qualname__ = f"{function.__name__}_{digest[:20]}"
        options = {} if callback else {"nogil": True, "error_model": "numpy", "_nrt": allocates}
        decorator = numba.cfunc if callback else numba.njit
        with event.install_listener("numba:run_pass", _Announcer(monitor, what)):
            try:
                _COMPILED[key] = decorator(signature, cache=True, **options)(function)
            except (RuntimeError, OSError):
                # No folder is writable.
                _COMPILED[key] = decorator(signature, **options)(function)
        return _COMPILED[key]


@cache
def _digest(path: Path) -> bytes:
    return hashlib.sha256(path.read_bytes()).digest()
