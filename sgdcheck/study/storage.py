"""Stored runs. A run's folder gets its final name only once all its files are whole."""

import json
import os
import platform
import secrets
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from sgdcheck._version import __version__
from sgdcheck.errors import InputError
from sgdcheck.report.escaping import csv_cell, csv_text, file_stem
from sgdcheck.results import FORMAT, Provenance, Summary

UNFINISHED = ".unfinished"
_LIBRARIES = ("numpy", "scipy", "numba", "llvmlite", "torch", "jax", "optax", "distributed")


@dataclass(frozen=True)
class StoredRun:
    folder: Path
    provenance: Provenance
    summary: Summary


def new_folder(out: Path, label: str) -> Path:
    """Names sort by the time at which a run began."""
    name = f"{datetime.now(UTC):%Y%m%d-%H%M%S}-{file_stem(label)[:40]}-{secrets.token_hex(3)}"
    folder = out / f"{name}{UNFINISHED}"
    try:
        folder.mkdir(parents=True)
    except OSError as error:
        fix = "Name a folder that you can write to with --out"
        raise InputError(f"cannot store runs here: {error.strerror}", fix=fix, path=out) from None
    return folder


def config_key(config: str, out: Path) -> str:
    """The same for one file however it was named, and free of this machine's paths."""
    return Path(os.path.relpath(config, out)).as_posix() if Path(config).is_file() else config


def provenance(
    command: str, configs: Mapping[str, str], seconds: float, work: str | None = None
) -> Provenance:
    loaded = {name: sys.modules[name].__version__ for name in _LIBRARIES if name in sys.modules}
    machine = {
        "python": platform.python_version(),
        "platform": f"{sys.platform} {platform.machine()}",
    }
    return Provenance(
        created=datetime.now(UTC).isoformat(),
        command=command,
        configs=dict(configs),
        versions={"sgdcheck": __version__, **machine, **{k: str(v) for k, v in loaded.items()}},
        seconds=round(seconds, 3),
        work=work,
    )


def store(folder: Path, summary: Summary, origin: Provenance, resolved: Any) -> Path:
    files = {
        "summary.json": summary.model_dump_json() + "\n",
        "config.json": json.dumps(resolved, ensure_ascii=False, default=str) + "\n",
        "curves.csv": csv_text(("experiment", "T", "mean", "low", "high"), _curve_rows(summary)),
        "checks.csv": csv_text(_CHECK_COLUMNS, _check_rows(summary)),
        "run.json": origin.model_dump_json(indent=1) + "\n",
    }
    for name, text in files.items():
        with (folder / name).open("w", encoding="utf-8", newline="") as file:
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
    return folder.rename(folder.with_name(folder.name.removesuffix(UNFINISHED)))


_CHECK_COLUMNS = (
    *("experiment", "config", "metric", "iterate", "replicates", "kind", "claim", "verdict"),
    *("expected", "estimate", "low", "high", "window_first", "window_last", "slack", "reason"),
)


def _curve_rows(summary: Summary) -> Iterator[tuple[object, ...]]:
    for experiment in summary.experiments:
        name, curve = csv_cell(experiment.name), experiment.curve
        for row in zip(curve.T, curve.mean, curve.low, curve.high, strict=True):
            yield name, *row


def _check_rows(summary: Summary) -> Iterator[list[object]]:
    for each in summary.experiments:
        for check in each.checks:
            fit = check.fit
            fitted = [fit.estimate, fit.low, fit.high, *fit.window] if fit else [None] * 5
            row = [each.name, each.config, each.metric, each.iterate, each.replicates, check.kind]
            row += [check.claim, check.verdict, check.expected, *fitted, check.slack, check.reason]
            yield [csv_cell(cell) if isinstance(cell, str) else cell for cell in row]


def read_run(folder: Path) -> StoredRun:
    """Raises InputError for a run that is damaged, or from a later version."""
    name = "run.json"
    try:
        text = (folder / name).read_bytes()
        if (stored := json.loads(text)["format"]) > FORMAT:
            fix = "Upgrade sgdcheck"
            raise InputError(f"stored in the later format {stored}", fix=fix, path=folder)
        origin, name = Provenance.model_validate_json(text), "summary.json"
        return StoredRun(folder, origin, Summary.model_validate_json((folder / name).read_bytes()))
    except OSError as error:
        cause = error.strerror
    except (ValueError, ValidationError, KeyError, TypeError, RecursionError):
        cause = "cut short or edited"
    raise InputError(f"damaged run: {name}: {cause}", fix="Run its config again", path=folder)


def latest_runs(out: Path) -> tuple[list[StoredRun], list[str]]:
    """Each config's latest results, oldest first; and a line for each run that is left out."""
    if not out.is_dir():
        raise InputError("no such folder", fix="Store a run with 'sgdcheck run CONFIG'", path=out)
    folders = [out] if (out / "run.json").exists() else sorted(filter(_is_run, out.iterdir()))
    runs, left_out = [], []
    for folder in folders:
        try:
            if folder.name.endswith(UNFINISHED):
                raise InputError("unfinished run", fix="Finish it with --resume", path=folder)
            runs.append(read_run(folder))
        except InputError as error:
            left_out.append(str(error))
    latest, seen = [], set[str]()
    for run in sorted(runs, key=lambda run: run.provenance.created, reverse=True):
        fresh = {name for name, key in run.provenance.configs.items() if key not in seen}
        seen.update(run.provenance.configs.values())
        if kept := [each for each in run.summary.experiments if each.config in fresh]:
            latest.append(StoredRun(run.folder, run.provenance, Summary.of(kept)))
    return latest[::-1], left_out


def _is_run(folder: Path) -> bool:
    return folder.is_dir() and folder.name[:8].isdigit() and folder.name[8:9] == "-"
