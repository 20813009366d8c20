"""The audit's experiments, as an ordinary config. No problem has x* = 0 or f* = 0."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from sgdcheck.auditing.subject import Subject
from sgdcheck.errors import InputError
from sgdcheck.experiment.experiment import Experiment
from sgdcheck.experiment.optimizer import Optimizer
from sgdcheck.experiment.planning import plan_mapping
from sgdcheck.experiment.schedule import probe_steps
from sgdcheck.theory import applicable

BASELINE = "SGD on "

_STEP_SIZES = [0.0001, 0.001, 0.01, 0.1, 1]
_BASELINE_STEP_SIZES = [0.0001, 0.0003, 0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1, 1.9]
# Under this share of the starting gap, a run has made progress.
_PROGRESS = 0.9
_GRADIENTS = 2000

_ROWS = {"samples": 200, "dim": 10}
_EASY = {"kind": "least_squares", **_ROWS, "condition": 3}
_HARD = {"kind": "least_squares", **_ROWS, "condition": 1000}
_LOGISTIC = {"kind": "logistic", **_ROWS, "l2": 0.01}
_PROBLEMS = {
    "well-conditioned, noise-free": (_EASY, "full"),
    "ill-conditioned, noise-free": (_HARD, "full"),
    "least squares, batch 8": (_EASY, 8),
    "logistic, batch 16": (_LOGISTIC, 16),
}
# So small that even short steps reach the boundary.
_BALL = {"kind": "ball", "radius": 0.05}
_BOX = {"kind": "box", "low": -0.01, "high": 0.02}


def battery(subject: Subject) -> dict[str, Any]:
    code: dict[str, Any] = {subject.framework: subject.target, "options": dict(subject.options)}
    # A finished optax transformation has its step size inside.
    finished = hasattr(subject.target, "update")
    claim = {"implements": subject.implements} if subject.implements else {}
    optimizer = code | claim | ({} if finished else {"lr": 0.01})
    (probe,) = plan_mapping({"problem": _HARD, "optimizer": optimizer, "start": 1, "steps": 1000})
    experiments = list(_progress_experiments(code, finished, _effort(probe)))
    if claim:
        experiments += _reference_experiments(code | claim, probe.optimizer)
    return {"iterate": "last", "experiments": experiments}


def _effort(probe: Experiment) -> dict[str, int]:
    """Code that is slow to drive starts with fewer replicates, and the same number of gradients."""
    if probe.optimizer.foreign.framework == "optax":
        return {"steps": _GRADIENTS, "min_replicates": 8}
    from sgdcheck.foreign.simulation import gradients_in_a_step, stacks

    steps = max(_GRADIENTS // gradients_in_a_step(probe), 50)
    return {"steps": steps, "min_replicates": 8 if stacks(probe) else 3}


def _progress_experiments(
    code: dict[str, Any], finished: bool, effort: dict[str, int]
) -> Iterator[dict[str, Any]]:
    for name, (problem, batch) in _PROBLEMS.items():
        common = {"problem": problem, "start": 1, **effort, "max_replicates": 256}
        checks = {"checks": [{"progress": _PROGRESS}]}
        sweep = {} if finished else {"sweep": {"optimizer.lr": _STEP_SIZES}}
        yield {"name": name, **common, "optimizer": code | {"batch": batch}, **sweep, **checks}
        baseline = {"optimizer": {"kind": "sgd", "batch": batch}, **checks}
        sweep = {"sweep": {"optimizer.lr": _BASELINE_STEP_SIZES}}
        yield {"name": BASELINE + name, **common, **baseline, **sweep}


def _reference_experiments(code: dict[str, Any], claimed: Optimizer) -> Iterator[dict[str, Any]]:
    method = claimed.builtin and claimed.builtin.method
    # Small enough for every method to be stable, so that a divergence is the code's own.
    beta = claimed.builtin.schedules.get("beta") if claimed.builtin else None
    damping = 1 - beta(probe_steps(1000), 1000).max() if beta else 1 if claimed.builtin else 0.1
    lr = f"{0.1 * damping:.3g}/L_max"

    def experiment(name: str, problem: Any, rate: str, batch: Any, **rest: Any) -> dict[str, Any]:
        own: dict[str, Any] = {"lr": "1" if method and method.sampling else rate}
        own |= {} if method and method.batch else {"batch": batch}
        settings = {"problem": problem, "optimizer": code | own, "steps": 1000, **rest}
        return {"name": name, **settings, "checks": [{"matches": "reference"}]}

    once = {"replicates": 1}
    yield experiment("decaying step", _EASY, f"4*{lr}/sqrt(t+1)", 4, start=1, steps=30_000, **once)
    yield experiment("past convergence", _EASY, f"4*{lr}", "full", start=1, steps=10_000, **once)
    yield experiment("ill-conditioned", _HARD, lr, 1, start=100, **once)
    yield experiment("logistic with a ridge", _LOGISTIC, lr, 16, start=1, **once)
    rare = {"instance": "rare_gradient"}
    yield experiment("rare large gradients", rare, "0.5/sqrt(t+1)", 1, steps=3000, **once)
    for name, rate, settings in (
        ("constant step", lr, {"start": 1}),
        ("constant step, averaged", lr, {"start": 1, "iterate": "average"}),
        ("active ball", f"{lr}/sqrt(t+1)", {"domain": _BALL, "iterate": "average"}),
        ("active box", f"{lr}/sqrt(t+1)", {"domain": _BOX, "iterate": "average"}),
        ("active box, constant step", lr, {"domain": _BOX, "iterate": "average"}),
    ):
        entry = experiment(name, _EASY, rate, 4, steps=300, max_replicates=4096, **settings)
        theorems = applicable(plan_mapping({"iterate": "last", **entry})[0])
        entry["checks"] += [{"theorem": theorem} for theorem in theorems]
        yield entry if theorems else entry | once


def write_battery(subject: Subject, path: Path) -> None:
    if path.exists():
        raise InputError("this file exists already", fix="Name another", path=path)
    plan_mapping(config := battery(subject))
    yaml = YAML(typ="safe", pure=True)
    yaml.sort_base_mapping_type_on_output = False  # type: ignore[assignment]
    with path.open("w", encoding="utf-8") as file:
        yaml.dump(_relative(config, path.parent), file)


def _relative(value: Any, folder: Path, key: str = "") -> Any:
    """A copy without shared parts, whose files are named from the config's folder."""
    if isinstance(value, dict):
        return {name: _relative(item, folder, name) for name, item in value.items()}
    if isinstance(value, list):
        return [_relative(item, folder) for item in value]
    if key in ("python", "torch", "optax") and ".py:" in value:
        return Path(os.path.relpath(value, folder)).as_posix()
    return value
