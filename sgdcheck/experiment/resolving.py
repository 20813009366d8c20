"""From the `optimizer` section to an Optimizer: defaults, constants and valid ranges."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import cast

import numpy as np

from sgdcheck import formula
from sgdcheck.arrays import Floats, Ints
from sgdcheck.config.optimizer import OptimizerSettings, RuleSettings
from sgdcheck.errors import InputError, at_key
from sgdcheck.experiment.constants import Constants
from sgdcheck.experiment.optimizer import Batches, Builtin, Optimizer, Sampling, rounded_up
from sgdcheck.experiment.schedule import Schedule, probe_steps
from sgdcheck.foreign.code import Foreign, load_foreign
from sgdcheck.formula import Formula
from sgdcheck.methods import METHODS, Convention
from sgdcheck.problems.bounds import Bounds

MAX_BATCH = 10_000_000

_Range = tuple[str, Callable[[Floats], np.ndarray]]
_FRACTION: _Range = ("at least 0 and under 1", lambda v: (v >= 0) & (v < 1))
_POSITIVE: _Range = ("positive", lambda v: v > 0)
_NOT_NEGATIVE: _Range = ("at least 0", lambda v: v >= 0)
_RANGES: dict[str, _Range] = {
    **dict.fromkeys(("beta", "beta1", "beta2", "decay"), _FRACTION),
    **dict.fromkeys(("batch", "epoch", "c"), _POSITIVE),
    **dict.fromkeys(("lr", "eps", "initial"), _NOT_NEGATIVE),
}


def resolve_optimizer(
    settings: OptimizerSettings, bounds: Bounds, horizons: Ints, folder: Path
) -> tuple[Optimizer, Constants]:
    """`horizons` are the lengths that runs have if a formula uses `horizon`."""
    claimed = settings.implements or settings
    with at_key("optimizer", "batch"):
        batches = _batches(settings, claimed.kind, Constants(bounds), horizons)
    constants = Constants(bounds, batches)
    lr = None
    if settings.lr is not None:
        with at_key("optimizer", "lr"):
            lr = _schedule("lr", settings.lr, constants, horizons)

    def rule(given: RuleSettings, convention: Convention, *key: str) -> Builtin | Foreign:
        with at_key(*key):
            if given.framework:
                return load_foreign(given, lr is not None, folder, key)
            return _builtin(given, convention, lr, constants, horizons, key)

    own: Convention = "torch" if settings.torch else "optax" if settings.optax else "textbook"
    implements = rule(claimed, own, "optimizer", "implements") if settings.implements else None
    optimizer = Optimizer(rule(settings, own, "optimizer"), lr, batches, implements)
    if isinstance(optimizer.code, Builtin):
        optimizer = replace(optimizer, lr=optimizer.code.schedules["lr"])
    return optimizer, _with_first_step(constants, optimizer.lr, horizons)


def _with_first_step(constants: Constants, lr: Schedule | None, horizons: Ints) -> Constants:
    return replace(constants, lr0=lr.first(int(horizons[-1])) if lr else None)


def _builtin(
    settings: RuleSettings,
    convention: Convention,
    lr: Schedule | None,
    constants: Constants,
    horizons: Ints,
    key: tuple[str, ...],
) -> Builtin:
    assert settings.kind is not None
    method = METHODS[settings.kind](settings.convention or convention)
    formulas = {
        name: formula.parse(str(default), formula.SCHEDULE_VARIABLES)
        for name, default in method.hyperparameters.items()
    } | settings.hyperparameters
    default_lr = formulas.pop("lr", None)
    if lr is None:
        if default_lr is None:
            fix = "Add one to the optimizer, such as 'lr: 0.1/sqrt(t+1)'"
            raise InputError(f"{method.kind} has no default step size", fix=fix)
        lr = _schedule("lr", default_lr, constants, horizons)
    schedules = {"lr": lr}
    for name, given in formulas.items():
        with at_key(*key, name):
            if name == "epoch" and given.names & {"t", "horizon"}:
                raise InputError("the epoch cannot change", fix="Give a number of steps")
            schedules[name] = _schedule(
                name, given, _with_first_step(constants, lr, horizons), horizons
            )
    return Builtin(method, schedules, settings.weight_decay)


def _schedule(name: str, given: Formula, constants: Constants, horizons: Ints) -> Schedule:
    schedule = Schedule(given, constants.named(given.names))
    words, allowed = _RANGES.get(name, ("finite", np.isfinite))
    t, values = _probed(schedule, horizons)
    wrong = np.flatnonzero(~(np.isfinite(values) & allowed(values)))
    if len(wrong):
        value, step = values[wrong[0]], t[wrong[0]]
        where = f" at t = {step:,.0f}" if schedule.uses_t else ""
        fix = f"It must be {words}"
        if not np.isfinite(value) and schedule.uses_t and step == 0:
            fix = "Steps count from t = 0, so write t+1"
        if not np.isfinite(value) and schedule.constants.get("mu") == 0:
            fix = "mu is 0, as f is not strongly convex; add 'l2'"
        raise InputError(f"{name} '{given}' is {value:.4g}{where}", fix=fix)
    if name == "lr" and not values.any():
        raise InputError(f"lr '{given}' is 0 at every step", fix="Give a positive step size")
    return schedule


def _probed(schedule: Schedule, horizons: Ints) -> tuple[Floats, Floats]:
    lengths = [int(length) for length in (horizons if schedule.uses_horizon else horizons[-1:])]
    steps = [probe_steps(length) if schedule.uses_t else np.zeros(1) for length in lengths]
    values = [schedule(t, length) for t, length in zip(steps, lengths, strict=True)]
    return np.concatenate(steps), np.concatenate(values)


def _batches(
    settings: OptimizerSettings, kind: str | None, constants: Constants, horizons: Ints
) -> Batches:
    problem = constants.bounds.problem
    method = METHODS[kind] if kind else None
    required = {"full": problem.samples, 1: 1, None: None}[method.batch if method else None]
    given = settings.batch or formula.parse(str(required or 1), formula.SCHEDULE_VARIABLES)
    size = _schedule("batch", given, constants, horizons)
    values = _probed(size, horizons)[1]
    if not given.names and not values[0].is_integer():
        raise InputError(f"the batch must be a whole number, not {given}")
    sampling = cast(Sampling, settings.sampling or "subset")
    limit = MAX_BATCH if sampling == "replacement" else problem.samples
    sizes = rounded_up(values)
    if sizes.min() > limit:
        fix = f"Use at most {limit:,}, or 'batch: full'"
        raise InputError(f"a batch of {sizes.min():,.0f} is more rows than there are", fix=fix)
    smallest, largest = int(sizes.min()), int(min(sizes.max(), limit))
    if required and (smallest, largest) != (required, required):
        fix = "Remove 'batch', or use 'kind: sgd'"
        raise InputError(f"{kind} takes {required:,} rows in each step", fix=fix)
    if method and (method.sampling or method.batch == "full") and settings.sampling:
        key = ("optimizer", "sampling")
        raise InputError(f"{kind} chooses its own rows", fix="Remove 'sampling'", key=key)
    if method and method.sampling:
        sampling = method.sampling
        if not problem.rows.any():
            raise InputError(f"{kind} needs a row that is not 0", key=("problem",))
    elif smallest == problem.samples and (sampling != "replacement" or smallest == largest == 1):
        sampling = "full"
    return Batches(sampling, size, problem.samples, smallest, largest)
