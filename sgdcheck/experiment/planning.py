"""From configs to experiments. Whatever can be wrong with the input is found here."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from sgdcheck.config.document import Document, read_document
from sgdcheck.config.entries import Entry, read_entries
from sgdcheck.errors import InputError, at_key
from sgdcheck.experiment import checkpoints
from sgdcheck.experiment.claims import claim_of
from sgdcheck.experiment.constants import Constants
from sgdcheck.experiment.experiment import Experiment
from sgdcheck.experiment.iterates import ITERATES
from sgdcheck.experiment.optimizer import Optimizer
from sgdcheck.experiment.resolving import resolve_optimizer
from sgdcheck.problems.bounds import Bounds
from sgdcheck.problems.building import build_problem
from sgdcheck.problems.limits import check_memory


def config_files(paths: Iterable[Path]) -> list[Path]:
    """The files themselves, and the YAML files directly in each folder."""
    files: dict[Path, Path] = {}
    for path in paths:
        found = [path]
        if path.is_dir():
            inside = (file for file in path.iterdir() if not file.name.startswith("."))
            found = sorted(file for file in inside if file.suffix.lower() in (".yaml", ".yml"))
        if not found:
            fix = "Write one with 'sgdcheck init'"
            raise InputError("this folder holds no .yaml file", fix=fix, path=path)
        files |= {file.resolve(): file for file in found}
    return list(files.values())


def plan_files(paths: Iterable[Path], seed: int | None = None) -> list[Experiment]:
    return plan([read_document(path) for path in config_files(paths)], seed)


def plan_mapping(config: Mapping[str, Any], seed: int | None = None) -> list[Experiment]:
    return plan([Document(config)], seed)


def plan(documents: Sequence[Document], seed: int | None = None) -> list[Experiment]:
    # Every file's spelling is checked before the first problem is solved.
    entries = [entry for document in documents for entry in read_entries(document, seed)]
    problems: dict[object, Bounds] = {}
    experiments = []
    for entry in entries:
        with entry.origin.blamed():
            experiments.append(_plan_entry(entry, problems))
    _check_sweeps(entries, experiments)
    return experiments


def _plan_entry(entry: Entry, problems: dict[object, Bounds]) -> Experiment:
    settings, path = entry.settings, entry.origin.document.path
    folder = path.parent if path else Path()
    source = (settings.problem, settings.domain, settings.start, folder)
    if source not in problems:
        problems[source] = Bounds(build_problem(*source))
    fine = any(check.contraction for check in settings.checks)
    per_decade = checkpoints.PER_DECADE_FOR_CONTRACTION if fine else checkpoints.PER_DECADE
    horizons = checkpoints.log_spaced(settings.steps, per_decade)
    optimizer, constants = resolve_optimizer(settings.optimizer, problems[source], horizons, folder)
    epoch = _epoch(optimizer, settings.steps)
    experiment = Experiment(
        name=entry.name,
        config=str(path or ""),
        settings=settings,
        problem=problems[source].problem,
        constants=constants,
        optimizer=optimizer,
        iterate=ITERATES[settings.iterate],
        metric=settings.metric,
        seed=settings.seed,
        checkpoints=checkpoints.log_spaced(settings.steps, per_decade, epoch),
        epoch=epoch,
        sweep=entry.sweep,
    )
    _check_runnable(experiment, constants)
    claims = []
    for index, check in enumerate(settings.checks):
        with at_key("checks", index, check.kind):
            claims.append(claim_of(check, experiment))
    return replace(experiment, claims=tuple(claims))


def _epoch(optimizer: Optimizer, steps: int) -> int:
    batches, code = optimizer.batches, optimizer.builtin
    if code and "epoch" in code.schedules:
        return max(round(code.schedules["epoch"].first(steps)), 1)
    whole_passes = batches.smallest == batches.largest and batches.samples % batches.largest == 0
    reshuffled = batches.sampling == "reshuffle" and whole_passes
    return batches.samples // batches.largest if reshuffled else 1


def _check_runnable(experiment: Experiment, constants: Constants) -> None:
    problem, optimizer = experiment.problem, experiment.optimizer
    if experiment.mode == "exact":
        reason = experiment.why_not_exact if optimizer.is_builtin else "it would not run your code"
        if reason:
            cause = f"there is no exact expectation here: {reason}"
            raise InputError(cause, fix="Use 'replicates: auto'", key=("replicates",))
    if experiment.metric == "squared_distance" and (reason := problem.why_no_distance):
        fix = "Add a ridge term 'l2', or use 'metric: gap'"
        raise InputError(f"the minimisers are not known: {reason}", fix=fix, key=("metric",))
    if experiment.iterate.name == "step_weighted" and not constants.lr0:
        fix = "Give an 'lr' whose first value is positive"
        raise InputError("this mean has no weights", fix=fix, key=("iterate",))
    if optimizer.builtin and optimizer.builtin.method.row_buffer:
        with at_key("optimizer"):
            what = f"the table of {optimizer.builtin.method.kind}"
            check_memory(200 * problem.samples * (problem.dim + 7), what, "Use svrg")


def _check_sweeps(entries: Sequence[Entry], experiments: Sequence[Experiment]) -> None:
    formulas: dict[object, list[tuple[Entry, float | None]]] = defaultdict(list)
    for entry, experiment in zip(entries, experiments, strict=True):
        for index, claim in enumerate(experiment.claims):
            if claim.kind == "scaling" and entry.sweep:
                formulas[experiment.config, entry.sweep.name, index].append((entry, claim.number))
    for points in formulas.values():
        values = [value or 0.0 for _, value in points]
        with points[0][0].origin.blamed():
            if max(values) < 1.1 * min(values):
                fix = "Sweep over something that the formula names"
                cause = "the scaling formula hardly changes across the sweep"
                raise InputError(cause, fix=fix, key=("checks",))
