"""The rows of a problem, from the user's file."""

import unicodedata
from pathlib import Path

import numpy as np

from sgdcheck.arrays import Floats
from sgdcheck.config.problem import ProblemSettings
from sgdcheck.errors import InputError, at_key
from sgdcheck.problems.limits import check_size
from sgdcheck.results import DataNote
from sgdcheck.tables.reading import content_hash, read_table
from sgdcheck.tables.table import Chunk, Table


def read_rows(
    settings: ProblemSettings, two_class: bool, folder: Path
) -> tuple[Floats, Floats, DataNote]:
    assert settings.data is not None
    path = folder / Path(settings.data).expanduser()
    table = read_table(path, check_size, settings.header)
    features, target = _columns(table, settings)
    # The guess at a text file's rows may be too high.
    check_size(int(table.expected_rows * (0.7 if table.has_lines else 1)), len(features))
    labels = _Labels(table, target) if two_class else None
    blocks: list[Floats] = []
    samples = dropped = 0
    for chunk in table.chunks:
        block = np.empty((len(features) + 1, len(chunk.places)))
        for row, column in enumerate(features):
            block[row] = table.numbers(
                chunk, column, f"Correct it, name it as 'target', or add {_dropping(column)}"
            )
        fix = "Correct it, or name the right column with 'target'; labels need 'kind: logistic'"
        block[-1] = labels.codes(chunk) if labels else table.numbers(chunk, target, fix)
        complete = _complete(table, chunk, block, [*features, target], settings.missing == "drop")
        blocks.append(block if complete.all() else block[:, complete])
        samples, dropped = samples + int(complete.sum()), dropped + int((~complete).sum())
        check_size(samples, len(features))
    if not samples:
        raise InputError("the file has no complete row of values", path=path)
    rows, targets = _joined(blocks, samples, len(features))
    signs = labels.signs() if labels else None
    note = DataNote(
        path=settings.data,
        rows=samples,
        columns=[table.name(column) for column in features],
        target=table.name(target),
        labels=signs and dict(sorted(signs.items(), key=lambda pair: pair[1])),
        dropped=dropped,
        sha256=content_hash([path]),
    )
    return rows, np.array([*signs.values()])[targets.astype(int)] if signs else targets, note


def _columns(table: Table, settings: ProblemSettings) -> tuple[list[int], int]:
    with at_key("problem", "drop"):
        dropped = {table.find(column) for column in settings.drop}
    kept = [column for column in range(table.width) if column not in dropped]
    kept = [column for column in kept if table.name(column) not in table.index]
    with at_key("problem", "target"):
        target = (
            table.find(settings.target) if settings.target is not None else max(kept, default=0)
        )
    features = [column for column in kept if column != target]
    if not features or target in dropped:
        cause = "'drop' names the target" if features else f"{table.path} has no feature left"
        raise InputError(cause, fix="Keep a target and a feature", key=("problem", "drop"))
    names = table.names or ["-"] * 2
    if features[0] == 0 and all(names[1:]) and names[0] in ("", "Unnamed: 0") and len(names) > 2:
        cause = "the first column has no name, as a column of row numbers has"
        raise InputError(cause, fix="Add 'drop: [1]', or name it", path=table.path)
    return features, target


def _dropping(column: int) -> str:
    return f"'drop: [{column + 1}]' to leave the column out"


def _complete(
    table: Table, chunk: Chunk, block: Floats, columns: list[int], drop: bool
) -> np.ndarray:
    wrong = np.isinf(block) if drop else ~np.isfinite(block)
    if wrong.any():
        row, at = np.argwhere(wrong.T)[0]
        name = table.name(columns[at])
        if np.isinf(block[at, row]):
            raise table.error(chunk.places[row], f"{name} is infinite", "Correct or remove the row")
        cell = chunk.columns[columns[at]][int(row)].as_py()
        shown = f" ('{cell}')" if isinstance(cell, str) and cell.strip() else ""
        fix = "Add 'missing: drop' to leave such rows out"
        fix += f", or {_dropping(columns[at])}" * bool(at < len(columns) - 1)
        raise table.error(chunk.places[row], f"{name} has a missing value{shown}", fix)
    return np.asarray(~np.isnan(block).any(axis=0))


def _joined(blocks: list[Floats], samples: int, dim: int) -> tuple[Floats, Floats]:
    """Each block is freed once it is copied."""
    rows, targets = np.empty((samples, dim)), np.empty(samples)
    while blocks:
        block = blocks.pop()
        some = slice(samples - block.shape[1], samples)
        rows[some], targets[some], samples = block[:-1].T, block[-1], some.start
    return rows, targets


class _Labels:
    """Two classes in any coding. 1 and 1.0 are one label, and so are Yes and yes."""

    def __init__(self, table: Table, column: int) -> None:
        self.table, self.column = table, column
        self.spellings: dict[float | str, str] = {}

    def codes(self, chunk: Chunk) -> Floats:
        encoded = self.table.texts(chunk, self.column).dictionary_encode()
        indices = encoded.indices.fill_null(-1).to_numpy()
        codes = []
        for index, text in enumerate(encoded.dictionary.to_pylist()):
            self.spellings.setdefault(key := self._key(text), text)
            if len(self.spellings) > 2:
                found = ", ".join(f"'{label[:20]}'" for label in self.spellings.values())
                cause = (
                    f"this loss needs two classes, but {self.table.name(self.column)} has {found}"
                )
                fix = "Name the column of labels with 'target', or use 'kind: least_squares'"
                raise self.table.error(chunk.places[np.argmax(indices == index)], cause, fix)
            codes.append(float(list(self.spellings).index(key)))
        return np.asarray(np.array([*codes, np.nan])[indices])

    def _key(self, text: str) -> float | str:
        try:
            return float(text.replace("−", "-").replace(",", "."))
        except ValueError:
            return unicodedata.normalize("NFKC", text).casefold()

    def signs(self) -> dict[str, float]:
        """In the order of their codes. The smaller label, or the first in the alphabet, is −1."""
        if len(self.spellings) < 2:
            cause = f"this loss needs two classes, but {self.table.name(self.column)} has one"
            raise InputError(cause, fix="Name the labels with 'target'", path=self.table.path)
        lower = min(self.spellings, key=lambda key: (isinstance(key, str), key))
        return {text: -1.0 if key == lower else 1.0 for key, text in self.spellings.items()}
