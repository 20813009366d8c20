"""The checks of a config, on logged curves."""

import math
import shlex
import time
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from sgdcheck.api import PathLike, paths_of
from sgdcheck.config.entries import validated
from sgdcheck.config.experiment import CheckSettings
from sgdcheck.curves import Curve
from sgdcheck.errors import InputError
from sgdcheck.experiment.claims import formula_claim
from sgdcheck.formula import CONSTANTS
from sgdcheck.logs.curves import logged_curve, thinned
from sgdcheck.logs.reading import Columns, log_files, read_runs
from sgdcheck.results import CheckResult, DataNote, ExperimentResult, Summary
from sgdcheck.study import storage
from sgdcheck.study.running import Run
from sgdcheck.tables.reading import content_hash
from sgdcheck.verdicts import judging


def fit(
    logs: PathLike | Iterable[PathLike],
    *,
    rate: str | Sequence[str] = (),
    slope: float | Sequence[float] = (),
    bound: str | Sequence[str] = (),
    f_star: float | None = None,
    tolerance: float = 0.05,
    window: tuple[float, float] | None = None,
    until: float | None = None,
    step: str | None = None,
    seed: str | None = None,
    gap: str | None = None,
    by: str | Sequence[str] = (),
    deterministic: bool = False,
    out: PathLike | None = None,
) -> Run:
    """Judge logged curves. `step`, `seed`, `gap` and `by` name columns."""
    began, paths = time.perf_counter(), paths_of(logs)
    claims = {"bound": _listed(bound), "rate": _listed(rate), "slope": _listed(slope)}
    checks = [
        _check({kind: claim, "tolerance": tolerance, "window": None if kind == "bound" else window})
        for kind, given in claims.items()
        for claim in given
    ]
    if f_star is not None and not math.isfinite(f_star):
        raise InputError(f"--f-star must be a finite number, not {f_star}")
    files = log_files(paths)
    config = str(paths[0]) + f" and {len(paths) - 1} more" * (len(paths) > 1)
    digest, results = content_hash([file for file in files if file.is_file()]), []
    for label, runs in read_runs(files, Columns(step, seed, gap, _listed(by), f_star)).items():
        curve, notes = logged_curve(runs, f_star, until, deterministic)
        rows, column = sum(len(run.steps) for run in runs), runs[0].column
        data = DataNote(path=config, rows=rows, columns=[column], target=column, sha256=digest)
        found = {"config": config, "notes": notes, "data": data, "constants": {"f_star": f_star}}
        results.append(_result(label or Path(config).name, curve, checks, found))
    summary = Summary.of(results)
    if out is None:
        return Run(summary)
    options: dict[str, Any] = claims | {
        "f-star": f_star,
        "tolerance": tolerance,
        "until": until,
        "step": step,
    }
    options |= {"seed": seed, "gap": gap, "by": by}
    words = [f"--{key}={each}" for key, value in options.items() for each in _listed(value)]
    words += ["--window", *map(str, window)] if window else []
    command = shlex.join(
        ["sgdcheck", "fit", *map(str, paths), *words, *["--deterministic"] * deterministic]
    )
    # Fits of different columns of one log are different results.
    keys = {config: " ".join([storage.config_key(config, Path(out)), *_listed(gap), *_listed(by)])}
    origin = storage.provenance(command, keys, time.perf_counter() - began)
    folder = storage.new_folder(Path(out), f"fit {paths[0].stem}")
    return Run(summary, storage.store(folder, summary, origin, options | {"window": window}))


def _listed(given: Any) -> list[Any]:
    return [] if given is None else list(given) if isinstance(given, list | tuple) else [given]


def _check(given: dict[str, Any]) -> CheckSettings:
    check = validated(given, CheckSettings)
    formula = check.rate or check.bound
    if formula and (unknown := sorted(formula.names & set(CONSTANTS))):
        raise InputError(
            f"a log does not tell '{unknown[0]}'", fix="Write its value in the formula"
        )
    return check


def _result(
    name: str, logged: Curve, checks: Sequence[CheckSettings], found: dict[str, Any]
) -> ExperimentResult:
    curve, at = thinned(logged)
    evidence = judging.evidence_of(curve)
    results: list[CheckResult] = []
    for check in checks:
        # A bound must hold at every step that was logged.
        own = (
            judging.evidence_of(replace(logged, breakdown=evidence.curve.breakdown))
            if check.bound
            else evidence
        )
        result = judging.judge(formula_claim(check, own.steps, {}), own).result
        if check.bound and result.reference:
            result = result.model_copy(update={"reference": [result.reference[i] for i in at]})
        results.append(result)
    shown, slope = judging.summarise(evidence)
    return ExperimentResult(
        name=name,
        problem_id=found["data"].sha256[:16],
        mode=curve.mode,
        replicates=evidence.count,
        precision_floor=curve.floor,
        curve=shown,
        slope=slope,
        checks=judging.with_breakdown(results, evidence),
        **found,
    )
