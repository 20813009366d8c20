"""Log files to runs: each a list of steps with their values."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from sgdcheck.arrays import Floats, Ints
from sgdcheck.errors import InputError
from sgdcheck.tables.reading import read_table
from sgdcheck.tables.table import Chunk, Table

MAX_ROWS = 50_000_000

_SUFFIXES = {".csv", ".tsv", ".txt", ".log", ".jsonl", ".ndjson", ".json", ".parquet", ".pq"}
# The later names of each kind are Benchopt's.
_STEPS = ("step", "stop_val")
_SEEDS = ("seed", "idx_rep")
_LOSSES = ("loss", "objective_value")
_LABELS = ("objective_name", "data_name", "dataset_name", "solver_name")


@dataclass(frozen=True)
class Columns:
    """None asks for the default."""

    step: str | None
    seed: str | None
    gap: str | None
    by: Sequence[str]
    f_star: float | None


@dataclass(frozen=True)
class LoggedRun:
    name: str
    table: Table
    column: str
    # In the order of the steps.
    steps: Ints
    values: Floats
    places: Ints


def log_files(paths: Iterable[Path]) -> list[Path]:
    files: dict[Path, Path] = {}
    for path in paths:
        inside = sorted(path.iterdir()) if path.is_dir() else []
        found = [file for file in inside if _SUFFIXES & set(map(str.lower, file.suffixes))]
        if path.is_dir() and not found:
            raise InputError("this folder holds no CSV, JSON Lines or Parquet file", path=path)
        files |= {file.resolve(): file for file in found or [path]}
    return list(files.values())


def read_runs(files: Sequence[Path], columns: Columns) -> dict[str, list[LoggedRun]]:
    """For each combination of the labels, its runs."""
    groups: dict[str, list[LoggedRun]] = defaultdict(list)
    for path in files:
        for label, run in _runs_of(read_table(path, _check_size), columns, len(files) > 1):
            groups[label].append(run)
    return groups


def _check_size(rows: int, _: int = 0) -> None:
    if rows > MAX_ROWS:
        raise InputError(f"a log has over {MAX_ROWS:,} rows", fix="Log fewer steps")


def _runs_of(table: Table, columns: Columns, several: bool) -> list[tuple[str, LoggedRun]]:
    _check_size(int(0.7 * table.expected_rows))
    step = _required(table, columns.step, _STEPS, "--step")
    value = _value_column(table, columns)
    seed = _named(table, [columns.seed] if columns.seed else _SEEDS, bool(columns.seed))[:1]
    labels = _named(table, columns.by or _LABELS, bool(columns.by))
    parts: dict[tuple[str, ...], list[tuple[Ints, Floats, Ints]]] = defaultdict(list)
    rows = 0
    for chunk in table.chunks:
        _check_size(rows := rows + len(chunk.places))
        steps = _steps(table, chunk, step)
        values = table.numbers(chunk, value, "Correct it, or name the right column with --gap")
        for key, at in _grouped(table, chunk, [*labels, *seed]):
            parts[key].append((steps[at], values[at], chunk.places[at]))
    if not parts:
        raise InputError("the log has no rows", path=table.path)
    runs = []
    for key, pieces in parts.items():
        steps, values, places = (np.concatenate(arrays) for arrays in zip(*pieces, strict=True))
        order = steps.argsort(kind="stable")
        steps, values, places = steps[order], values[order], places[order]
        if len(again := np.flatnonzero(np.diff(steps) == 0)):
            fix = "Name the column of runs with --seed, and that of methods with --by"
            raise table.error(places[again[0] + 1], f"step {steps[again[0]]} is logged twice", fix)
        name = ", ".join(
            [table.path.name] * (several or not seed) + [f"seed {key[-1]}" for _ in seed]
        )
        run = LoggedRun(name, table, table.name(value), steps, values, places)
        runs.append((", ".join(key[: len(labels)]), run))
    return runs


def _named(table: Table, names: Sequence[str], required: bool) -> list[int]:
    present = {name.casefold() for name in table.names or ()}
    return [table.find(name) for name in names if required or name in present]


def _required(table: Table, given: str | None, defaults: Sequence[str], option: str) -> int:
    if found := _named(table, [given] if given else defaults, bool(given)):
        return found[0]
    have = f"its columns are {', '.join(table.names[:20])}" if table.names else "it has no header"
    fix = f"Give the column's {'name' if table.names else 'number, from 1,'} with {option}"
    raise InputError(f"no column '{defaults[0]}': {have}", fix=fix, path=table.path)


def _value_column(table: Table, columns: Columns) -> int:
    defaults = ("gap", *_LOSSES) if columns.f_star is None else (*_LOSSES, "gap")
    column = _required(table, columns.gap, defaults, "--gap")
    name = table.name(column).casefold()
    if (
        columns.f_star is None
        and "gap" not in name
        and any(w in name for w in ("loss", "objective"))
    ):
        fix = "Give the minimum with --f-star; it is 0 if these are gaps already"
        raise InputError(f"'{table.name(column)}' holds losses, not gaps", fix=fix, path=table.path)
    return column


def _steps(table: Table, chunk: Chunk, column: int) -> Ints:
    steps = table.numbers(chunk, column, "Correct it, or name the right column with --step")
    wrong = np.flatnonzero(~((steps >= 0) & (steps < 2**62) & (steps == np.round(steps))))
    if len(wrong):
        cause = f"the step is {'missing' if np.isnan(steps[wrong[0]]) else steps[wrong[0]]}"
        raise table.error(chunk.places[wrong[0]], cause, "Steps are whole numbers from 0")
    return steps.astype(np.int64)


def _grouped(table: Table, chunk: Chunk, columns: list[int]) -> list[tuple[tuple[str, ...], Ints]]:
    """The rows of each combination of values in these columns."""
    texts = [table.texts(chunk, column) for column in columns]
    codes = np.zeros(len(chunk.places), dtype=np.int64)
    for column, cells in zip(columns, texts, strict=True):
        if cells.null_count:
            place = chunk.places[cells.is_null().to_numpy(zero_copy_only=False).argmax()]
            raise table.error(place, f"{table.name(column)} is missing", "Fill it in on every row")
        encoded = cells.dictionary_encode()
        combined = codes * len(encoded.dictionary) + encoded.indices.to_numpy()
        codes = np.unique(combined, return_inverse=True)[1]
    order = codes.argsort(kind="stable")
    groups = np.split(order, np.flatnonzero(np.diff(codes[order])) + 1) if len(order) else []
    return [(tuple(cells[int(rows[0])].as_py() for cells in texts), rows) for rows in groups]
