"""A table that is read a chunk at a time, and whose cells are never guessed at."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sgdcheck.arrays import Floats, Ints
from sgdcheck.errors import InputError, suggest

MISSING_TEXT = ("", "?", "na", "n/a", "#n/a", "nan", "-nan", "null")
# Among labels, these further words may be meant.
MISSING = (*MISSING_TEXT, "-", "--", ".", "none", "missing")


@dataclass(frozen=True)
class Chunk:
    # Arrow arrays of any type.
    columns: Sequence[Any]
    # For each row, its line in a text file, or else its number.
    places: Ints


@dataclass(frozen=True)
class Table:
    path: Path
    # None where the columns have only numbers.
    names: Sequence[str] | None
    width: int
    chunks: Iterator[Chunk]
    # A guess, by which a file that is far too large is refused before it is read.
    expected_rows: int = 0
    has_lines: bool = False
    decimal_comma: bool = False
    # Columns that the file marks as naming its rows.
    index: Sequence[str] = ()

    def name(self, column: int) -> str:
        return (self.names[column] if self.names else "") or f"column {column + 1}"

    def find(self, wanted: str | int) -> int:
        """The index of a column, given its name or its number from 1."""
        text = str(wanted).strip()
        for key in (str.strip, str.casefold):
            found = [at for at, name in enumerate(self.names or ()) if key(name) == key(text)]
            if len(found) > 1:
                fix = "Give its number instead"
                raise InputError(f"{self.path} has {len(found)} columns named '{text}'", fix=fix)
            if found and isinstance(wanted, str):
                return found[0]
        if text.removeprefix("-").isdecimal():
            if not 0 < abs(int(text)) <= self.width:
                fix = f"Columns count from 1 to {self.width}, or back from -1"
                raise InputError(f"{self.path} has no column {text}", fix=fix)
            return int(text) - 1 if int(text) > 0 else self.width + int(text)
        fix = suggest(text, self.names[:50]) if self.names else "It has no header; give a number"
        raise InputError(f"{self.path} has no column '{text}'", fix=fix)

    def error(self, place: int, cause: str, fix: str | None = None) -> InputError:
        if self.has_lines:
            return InputError(cause, fix=fix, path=self.path, line=int(place))
        return InputError(f"row {place:,}: {cause}", fix=fix, path=self.path)

    def texts(self, chunk: Chunk, column: int, missing: Sequence[str] = MISSING_TEXT) -> Any:
        """The cells as trimmed text, null where the value is missing."""
        try:
            cells = pc.utf8_trim_whitespace(pc.cast(chunk.columns[column], pa.string()))
        except pa.ArrowException:
            cause = f"{self.name(column)} holds {chunk.columns[column].type}"
            raise InputError(cause, fix="Leave it out", path=self.path) from None
        return pc.if_else(pc.is_in(pc.utf8_lower(cells), pa.array(missing)), None, cells)

    def numbers(self, chunk: Chunk, column: int, fix: str) -> Floats:
        """NaN where the value is missing. Any other cell that is no number is an error."""
        cells = chunk.columns[column]
        numeric = pa.types.is_integer, pa.types.is_floating, pa.types.is_boolean
        if any(test(cells.type) for test in numeric):
            return _floats(cells)
        if pa.types.is_string(cells.type) and not self.decimal_comma:
            try:
                return _floats(cells)
            except pa.ArrowInvalid:
                pass
        texts = self.texts(chunk, column, MISSING)
        plain = pc.replace_substring(texts, "−", "-")
        if self.decimal_comma:
            # Beside decimal commas, a point may be a thousands separator.
            plain = pc.replace_substring(pc.replace_substring(plain, ".", "!"), ",", ".")
        try:
            return _floats(plain)
        except pa.ArrowInvalid:
            row = next(row for row in range(len(plain)) if not _casts(plain[row : row + 1]))
        text = texts[row].as_py()
        if text.replace(",", "").replace(".", "").lstrip("+-").isdecimal():
            fix = "Write every number with a decimal point, and without thousands separators"
        raise self.error(
            chunk.places[row], f"'{text[:40]}' in {self.name(column)} is not a number", fix
        )


def _floats(cells: Any) -> Floats:
    return np.asarray(pc.cast(cells, pa.float64(), safe=False).to_numpy(zero_copy_only=False))


def _casts(cells: Any) -> bool:
    try:
        _floats(cells)
    except pa.ArrowInvalid:
        return False
    return True
