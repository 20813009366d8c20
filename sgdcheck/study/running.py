"""Planned experiments to a stored run, afresh or resumed."""

import hashlib
import json
import sqlite3
import time
from collections import defaultdict
from collections.abc import Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sgdcheck._version import source_digest
from sgdcheck.engine.monitor import Monitor
from sgdcheck.errors import InputError, StoppedError
from sgdcheck.experiment.experiment import Experiment
from sgdcheck.experiment.optimizer import Builtin
from sgdcheck.report import rows
from sgdcheck.results import Summary
from sgdcheck.study import storage
from sgdcheck.study.journal import FILE_NAME, Journal
from sgdcheck.study.scheduling import run_experiments
from sgdcheck.study.workers import LocalWorkers, Workers

_Work = dict[str, dict[str, str]]


@dataclass(frozen=True)
class Run:
    summary: Summary
    # None if the run was not stored.
    folder: Path | None = None

    def assert_passed(self) -> "Run":
        """Raises AssertionError, with each check that failed or is inconclusive."""
        __tracebackhide__ = True
        every = rows.failures_first(rows.all_rows(self.summary.experiments))
        if all(row.status == "measured" for row in every):
            raise AssertionError("no experiment has a check")
        if self.summary.verdict == "pass":
            return self
        wrong = [row for row in every if row.status in ("fail", "inconclusive")]
        lines = [f"{row.experiment}: {row.claim}: {row.verdict}: {row.reason}" for row in wrong]
        raise AssertionError("\n".join([f"sgdcheck: {rows.tally(every)}", *lines]))


def run_study(
    experiments: Sequence[Experiment],
    *,
    out: Path | None,
    jobs: int | None,
    resume: bool,
    scheduler: str | None,
    command: str,
    seed: int | None,
    monitor: Monitor | None,
) -> Run:
    """`command`, with `--seed` if one was given, is stored as the way to reproduce the run."""
    began, monitor = time.perf_counter(), monitor or Monitor()
    command += f" --seed {seed}" * (seed is not None)
    monitor.begin(len(experiments))
    with closing(_workers(scheduler, jobs, experiments, monitor)) as workers:
        if out is None:
            return Run(Summary.of(run_experiments(experiments, workers, None, monitor)))
        keys = {name: storage.config_key(name, out) for name in {e.config: 0 for e in experiments}}
        work: _Work = defaultdict(dict)
        for experiment in experiments:
            work[keys[experiment.config]][experiment.name] = _fingerprint(experiment)
        digest = hashlib.sha256(json.dumps(work).encode()).hexdigest()[:16]
        try:
            found = _resumable(out, work, digest, monitor) if resume else None
            if isinstance(found, Run):
                return found
            with closing(found or _new_journal(out, work)) as journal:
                summary = Summary.of(run_experiments(experiments, workers, journal, monitor))
            origin = storage.provenance(command, keys, time.perf_counter() - began, digest)
            resolved = {"experiments": [_resolved(experiment) for experiment in experiments]}
            folder = storage.store(journal.folder, summary, origin, resolved)
        except (OSError, sqlite3.Error) as error:
            cause = getattr(error, "strerror", None) or error
            raise StoppedError(f"cannot write to {out}: {cause}") from None
    (folder / FILE_NAME).unlink()
    return Run(summary, folder)


def _workers(
    scheduler: str | None, jobs: int | None, experiments: Sequence[Experiment], monitor: Monitor
) -> Workers:
    if scheduler is None:
        return LocalWorkers(jobs, experiments, monitor)
    from sgdcheck.study.cluster import ClusterWorkers

    return ClusterWorkers(scheduler, monitor)


def _resolved(experiment: Experiment) -> dict[str, Any]:
    """The settings with every default; the problem's only as given, as most would not apply."""
    settings = experiment.settings
    problem = settings.problem.model_dump(mode="json", exclude_unset=True)
    resolved = settings.model_dump(mode="json", exclude_none=True)
    if isinstance(code := experiment.optimizer.code, Builtin):
        resolved["optimizer"] |= {name: str(each.formula) for name, each in code.schedules.items()}
    return resolved | {"name": experiment.name, "problem": problem}


def _fingerprint(experiment: Experiment) -> str:
    rules = (experiment.optimizer.code, experiment.optimizer.implements)
    code = [rule.code.fingerprint for rule in rules if rule and not isinstance(rule, Builtin)]
    parts = [experiment.settings.model_dump_json(), experiment.problem.fingerprint, *code]
    return hashlib.sha256(" ".join([*parts, source_digest()]).encode()).hexdigest()[:16]


def _new_journal(out: Path, work: _Work) -> Journal:
    first = Path(next(iter(work)))
    label = first.stem if first.suffix.lower() in (".yaml", ".yml") else first.name
    journal = Journal(storage.new_folder(out, label if len(work) == 1 else f"{len(work)} configs"))
    journal.begin(work)
    return journal


def _resumable(out: Path, work: _Work, digest: str, monitor: Monitor) -> Journal | Run | None:
    """The latest run of these configs: its journal, or its result if it has finished."""
    folders = [path for path in out.iterdir() if path.is_dir()] if out.is_dir() else []
    changed = None
    for folder in sorted(folders, key=lambda path: (path.name[:15], path.stat().st_mtime))[::-1]:
        if not folder.name.endswith(storage.UNFINISHED):
            with suppress(InputError):
                run = storage.read_run(folder)
                if run.provenance.work == digest:
                    monitor.say(f"nothing is missing from {folder}")
                    return Run(run.summary, folder)
                if set(run.provenance.configs.values()) == set(work):
                    break
        elif (folder / FILE_NAME).exists():
            # A journal that is in use or damaged is passed over.
            with suppress(sqlite3.Error):
                journal = Journal(folder)
                if json.dumps(stored := journal.work) == json.dumps(work):
                    monitor.say(f"resuming {folder}")
                    return journal
                journal.close()
                if set(stored) & set(work):
                    changed = changed or _changed(folder, stored, work)
    if changed:
        raise changed
    monitor.say("no unfinished run to resume; starting afresh")
    return None


def _changed(folder: Path, stored: _Work, work: _Work) -> InputError:
    differing = (
        f"'{name}'"
        for config, fingerprints in work.items()
        for name, fingerprint in fingerprints.items()
        if stored.get(config, {}).get(name) != fingerprint
    )
    what = next(differing, "the list of experiments")
    cause = f"cannot resume: {what} has changed since (its config, seed, data or code, or sgdcheck)"
    return InputError(cause, fix="Undo the change, or run without --resume", path=folder)
