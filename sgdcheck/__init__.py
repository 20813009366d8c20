"""Does this optimizer converge as fast as the theory says?"""

import importlib
from typing import TYPE_CHECKING, Any

from sgdcheck._version import __version__
from sgdcheck.errors import InputError, StoppedError

if TYPE_CHECKING:
    from sgdcheck.api import init, run
    from sgdcheck.auditing.audit import assert_sound, audit
    from sgdcheck.engine.monitor import Monitor
    from sgdcheck.logs.fitting import fit
    from sgdcheck.report.writing import write_report
    from sgdcheck.results import Summary
    from sgdcheck.study.running import Run

__all__ = [
    "InputError",
    "Monitor",
    "Run",
    "StoppedError",
    "Summary",
    "__version__",
    "assert_sound",
    "audit",
    "fit",
    "init",
    "run",
    "write_report",
]

# Loaded on first use, so that `sgdcheck --help` is quick.
_MODULES = {
    "Monitor": "engine.monitor",
    "Run": "study.running",
    "Summary": "results",
    "assert_sound": "auditing.audit",
    "audit": "auditing.audit",
    "fit": "logs.fitting",
    "init": "api",
    "run": "api",
    "write_report": "report.writing",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'sgdcheck' has no attribute '{name}'")
    return getattr(importlib.import_module(f"sgdcheck.{_MODULES[name]}"), name)
