"""Running the battery, from Python and inside tests."""

import json
import shlex
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from sgdcheck.api import PathLike
from sgdcheck.auditing.battery import battery
from sgdcheck.auditing.subject import Subject
from sgdcheck.config.optimizer import Framework
from sgdcheck.engine.monitor import Monitor
from sgdcheck.experiment.planning import plan_mapping
from sgdcheck.study.running import Run, run_study


def audit(
    optimizer: Any,
    *,
    framework: Framework | None = None,
    implements: str | Mapping[str, Any] | None = None,
    options: Mapping[str, Any] | None = None,
    out: PathLike | None = None,
    seed: int | None = None,
    jobs: int | None = None,
    resume: bool = False,
    scheduler: str | None = None,
    monitor: Monitor | None = None,
) -> Run:
    """Audit a torch optimizer or its class, an optax alias, or a generator function."""
    subject = Subject.of(optimizer, framework, implements, options)
    words = ["sgdcheck", "audit", f"--{subject.framework}", subject.label]
    words += ["--implements", _text(implements)] if implements else []
    for key, value in subject.options.items():
        words += ["--option", f"{key}={_text(value)}"]
    config = " ".join(words[1:2] + words[3:])
    experiments = [replace(each, config=config) for each in plan_mapping(battery(subject), seed)]
    return run_study(
        experiments,
        out=None if out is None else Path(out),
        jobs=jobs,
        resume=resume,
        scheduler=scheduler,
        command=shlex.join(words),
        seed=seed,
        monitor=monitor,
    )


def assert_sound(optimizer: Any, **settings: Any) -> Run:
    """`audit`, for a test: raises AssertionError unless every check passes."""
    __tracebackhide__ = True
    return audit(optimizer, **settings).assert_passed()


def _text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, default=repr)
