"""CSV and its relatives as people save them. Where a file is ambiguous, it is refused."""

import csv
import io
import itertools
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv as arrow_csv

from sgdcheck.errors import InputError
from sgdcheck.tables.lines import OPENERS, Line, in_blocks, numbered_lines
from sgdcheck.tables.table import MISSING, Chunk, Table

# In this order, because the earlier ones go with decimal commas. A space stands for any run.
_SEPARATORS = ("\t", ";", "|", ",", " ")
_SAMPLE_CHARACTERS = 2**17
_MAX_WIDTH = 100_000
_NUMBER = re.compile(r"[+−-]?((\d[\d.,]*|[.,]\d+)(e[+−-]?\d+)?|inf|infinity)", re.IGNORECASE)
_WITH_COMMA = re.compile(r"[+−-]?\d*,\d+(e[+−-]?\d+)?", re.IGNORECASE)
_THOUSANDS = re.compile(r"[+−-]?[1-9]\d{0,2},\d{3}")


def read_delimited(path: Path, header: bool | None) -> Table:
    lines = _records(numbered_lines(path))
    sample = next(in_blocks(lines, _SAMPLE_CHARACTERS), []) + list(itertools.islice(lines, 20))
    if not sample:
        raise InputError("the file has no rows", path=path)
    separator, width = _separator(path, sample)
    rows = [_split(text, separator) for _, text in sample]
    first, names = _heading(path, sample, rows, width, header)
    body = rows[first:]
    # Separators at the ends of lines make columns that hold nothing.
    kept = width
    while kept > 1 and not any(row[kept - 1 :] and row[kept - 1] for row in [names or [], *body]):
        kept -= 1
    rest = (
        line
        for line in itertools.chain(sample[first:], lines)
        if not line[1].startswith("#") or separator in line[1][:12]
    )
    length = np.mean([len(text.encode()) + 1 for _, text in sample])
    return Table(
        path,
        names and names[:kept],
        kept,
        _chunks(path, rest, separator, width, kept),
        expected_rows=0 if path.suffix.lower() in OPENERS else int(path.stat().st_size / length),
        has_lines=True,
        decimal_comma=_has_decimal_commas(path, sample[first:], body),
    )


def _records(lines: Iterator[Line]) -> Iterator[Line]:
    """A quoted cell may run over several lines."""
    for number, text in lines:
        while text.count('"') % 2 and re.search(r'(^|[,;\t|])"[^"]*$', text[-10_000:]):
            if (following := next(lines, None)) is None:
                break
            text += " " + following[1]
        yield number, text


def _split(text: str, separator: str) -> list[str]:
    text = " ".join(text.split()) if separator == " " else text
    try:
        cells = next(csv.reader([text], delimiter=separator, skipinitialspace=True))
    except csv.Error:
        cells = text.split(separator)
    return [cell.strip() for cell in cells]


def _separator(path: Path, sample: list[Line]) -> tuple[str, int]:
    # Titles are at the top.
    later = [text for _, text in sample[len(sample) // 2 :][:50]]
    for separator in _SEPARATORS:
        width, count = Counter(len(_split(text, separator)) for text in later).most_common(1)[0]
        if width > _MAX_WIDTH:
            raise InputError(f"more columns than the limit of {_MAX_WIDTH:,}", path=path)
        if width > 1 and 2 * count >= len(later):
            return separator, width
    fix = "Separate the columns with commas, semicolons or tabs"
    raise InputError("the rows have only one column", fix=fix, path=path, line=sample[0][0])


def _is_word(cell: str) -> bool:
    return cell.lower() not in MISSING and not _NUMBER.fullmatch(cell)


def _heading(
    path: Path, sample: list[Line], rows: list[list[str]], width: int, header: bool | None
) -> tuple[int, list[str] | None]:
    """The index of the first row of values, and the names if a row gives them."""
    full = [row for row in rows[len(rows) // 2 :] if len(row) == width]
    numeric = [at for at in range(width) if 2 * sum(_is_word(row[at]) for row in full) < len(full)]
    numeric = [at for at in numeric if any(row[at] for row in full)]

    def has_values(row: list[str]) -> bool:
        return len(row) == width and any(_NUMBER.fullmatch(row[at]) for at in numeric)

    def is_heading(row: list[str]) -> bool:
        filled = sum(map(bool, row))
        return len(row) == width and 2 * filled >= len(numeric) and filled > 1

    first = next((at for at, row in enumerate(rows) if has_values(row)), len(rows))
    # Under a title with numbers in it, such as a date, the header comes later.
    named = [
        at for at, row in enumerate(rows[: first + 12]) if is_heading(row) and not has_values(row)
    ]
    named = [at for at in named if not any(map(is_heading, rows[first:at]))]
    named = [at for at in named if any(_is_word(rows[at][column]) for column in numeric)]
    if header is not False and named:
        if (
            len(named) > 1
            and sum(map(bool, rows[named[-2]])) >= sum(map(bool, rows[named[-1]])) > 2
        ):
            raise _error(path, sample[named[-1]], "a second row of names", "Keep only one header")
        return named[-1] + 1, _names(rows[named[-1]])
    if first == len(rows):
        raise InputError("no row holds numbers", path=path)
    for line, row in zip(sample[:first], rows, strict=False):
        values = any(map(_NUMBER.fullmatch, row)) and not line[1].startswith("#")
        if (values and not _is_word(row[0])) or (
            len(row) > 1 and line is sample[first - 1] and _like_names(row, width)
        ):
            raise _error(
                path, line, f"{len(row)} cells, where the rows have {width}", "Complete it"
            )
    if header or (
        header is None and _is_numbered_header(path, sample[first], rows[first], numeric)
    ):
        return first + 1, _names(rows[first])
    return first, None


def _like_names(row: list[str], width: int) -> bool:
    return len(row) != width and abs(len(row) - width) <= 1 and not any(" " in cell for cell in row)


def _is_numbered_header(path: Path, line: Line, row: list[str], numeric: list[int]) -> bool:
    """pandas names columns 0, 1, 2, …; a row of values with a slip in it looks much the same."""
    numbers = [cell for cell in row if _NUMBER.fullmatch(cell)]
    counts = len(numbers) > 1 and numbers == [str(count) for count in range(len(numbers))]
    words = [row[at] for at in numeric if _is_word(row[at])]
    if counts and (words or len(numbers) < len(row)):
        return True
    if words or (counts and len(numbers) > 3):
        fix = "Correct the row, or say which it is with 'header: true' or 'header: false'"
        cause = f"this row could be a header or values: it holds '{(words or ['0, 1, 2, …'])[0]}'"
        raise _error(path, line, cause, fix)
    return False


def _names(row: list[str]) -> list[str]:
    return [row[0].removeprefix("# ").strip(), *row[1:]]


def _has_decimal_commas(path: Path, lines: list[Line], rows: list[list[str]]) -> bool:
    cells = [
        (line, cell) for line, row in zip(lines, rows, strict=True) for cell in row if "," in cell
    ]
    cells = [(line, cell) for line, cell in cells if _WITH_COMMA.fullmatch(cell)]
    if cells and all(_THOUSANDS.fullmatch(cell) for _, cell in cells):
        line, cell = cells[0]
        cause = f"'{cell}' could be {cell.replace(',', '.')} or {cell.replace(',', '')}"
        raise _error(path, line, cause, "Save with decimal points, and no thousands separators")
    return bool(cells)


def _chunks(
    path: Path, lines: Iterator[Line], separator: str, width: int, kept: int
) -> Iterator[Chunk]:
    names = [str(column) for column in range(width)]
    convert = arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()))
    for block in in_blocks(lines):
        texts = (" ".join(text.split()) if separator == " " else text for _, text in block)
        content = "\n".join(texts).encode() + b"\n"
        read = arrow_csv.ReadOptions(
            column_names=names, use_threads=False, block_size=len(content) + 1
        )
        try:
            table = arrow_csv.read_csv(
                io.BytesIO(content), read, arrow_csv.ParseOptions(separator), convert
            )
        except pa.ArrowInvalid:
            table = None
        if table is None or len(table) != len(block):
            line = next(
                (line for line in block if len(_split(line[1], separator)) != width), block[0]
            )
            cause = f"{len(_split(line[1], separator))} cells, where the other rows have {width}"
            raise _error(path, line, cause, "Complete or remove this line")
        columns = [column.combine_chunks() for column in table.columns]
        for column in columns[kept:]:
            if filled := [row for row, cell in enumerate(column.to_pylist()) if cell.strip()]:
                raise _error(path, block[filled[0]], "a cell past the last column", "Remove it")
        yield Chunk(columns[:kept], np.array([number for number, _ in block]))


def _error(path: Path, line: Line, cause: str, fix: str) -> InputError:
    return InputError(cause, fix=fix, path=path, line=line[0])
