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
from sgdcheck.tables.heading import COMMENT, find_heading, mostly_numbers
from sgdcheck.tables.lines import OPENERS, Line, in_blocks, line_error, numbered_lines
from sgdcheck.tables.table import Chunk, Table

# In this order, because the earlier ones go with decimal commas. A space stands for any run.
_SEPARATORS = ("\t", ";", "|", ",", " ")
_SAMPLE_CHARACTERS = 2**17
_MAX_WIDTH = 100_000
_WITH_COMMA = re.compile(r"[+−-]?\d*,\d+(e[+−-]?\d+)?", re.IGNORECASE)
_THOUSANDS = re.compile(r"[+−-]?[1-9]\d{0,2},\d{3}")


def read_delimited(path: Path, header: bool | None) -> Table:
    lines = _records(numbered_lines(path))
    sample = next(in_blocks(lines, _SAMPLE_CHARACTERS), []) + list(itertools.islice(lines, 20))
    if not sample:
        raise InputError("the file has no rows", path=path)
    separator, width = _separator(path, sample)
    # NumPy writes a header as a comment.
    rows = [_split(text.removeprefix("# "), separator) for _, text in sample]
    first, names = find_heading(path, sample, rows, width, header)
    body = rows[first:]
    # Separators at the ends of lines make columns that hold nothing.
    kept = width
    while kept > 1 and not any(row[kept - 1 :] and row[kept - 1] for row in [names or [], *body]):
        kept -= 1
    rest = (
        line
        for line in itertools.chain(sample[first:], lines)
        if not _is_comment(line[1], separator, width)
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
        while text.count('"') % 2 and re.search(r'(^|[,;\t|])"([^"]|"")*$', text[-10_000:]):
            if (following := next(lines, None)) is None:
                break
            text += " " + following[1]
        yield number, text


def _is_comment(text: str, separator: str, width: int) -> bool:
    """A row's own first cell may start with # too."""
    if not COMMENT.match(text):
        return False
    cells = _split(text, separator)
    return len(cells) != width or not mostly_numbers(cells[1:])


def _split(text: str, separator: str) -> list[str]:
    text = " ".join(text.split()) if separator == " " else text
    try:
        cells = next(csv.reader([text], delimiter=separator, skipinitialspace=True))
    except csv.Error:
        cells = text.split(separator)
    return [cell.strip() for cell in cells]


def _separator(path: Path, sample: list[Line]) -> tuple[str, int]:
    # Titles are at the top.
    texts = [text for _, text in sample if not COMMENT.match(text)] or [""]
    later = texts[len(texts) // 2 :][:50]
    for separator in _SEPARATORS:
        width, count = Counter(len(_split(text, separator)) for text in later).most_common(1)[0]
        if width > _MAX_WIDTH:
            raise InputError(f"more columns than the limit of {_MAX_WIDTH:,}", path=path)
        if width > 1 and 2 * count >= len(later):
            return separator, width
    fix = "Separate the columns with commas, semicolons or tabs"
    raise InputError("the rows have only one column", fix=fix, path=path, line=sample[0][0])


def _has_decimal_commas(path: Path, lines: list[Line], rows: list[list[str]]) -> bool:
    cells = [
        (line, cell) for line, row in zip(lines, rows, strict=True) for cell in row if "," in cell
    ]
    cells = [(line, cell) for line, cell in cells if _WITH_COMMA.fullmatch(cell)]
    if cells and all(_THOUSANDS.fullmatch(cell) for _, cell in cells):
        line, cell = cells[0]
        cause = f"'{cell}' could be {cell.replace(',', '.')} or {cell.replace(',', '')}"
        raise line_error(path, line, cause, "Save with decimal points, and no thousands separators")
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
                io.BytesIO(content), read, arrow_csv.ParseOptions(delimiter=separator), convert
            )
        except pa.ArrowInvalid:
            table = None
        if table is None or len(table) != len(block):
            line = next(
                (line for line in block if len(_split(line[1], separator)) != width), block[0]
            )
            cause = f"{len(_split(line[1], separator))} cells, where the other rows have {width}"
            raise line_error(path, line, cause, "Complete or remove this line")
        columns = [column.combine_chunks() for column in table.columns]
        for column in columns[kept:]:
            if filled := [row for row, cell in enumerate(column.to_pylist()) if cell.strip()]:
                raise line_error(path, block[filled[0]], "a cell past the last column", "Remove it")
        yield Chunk(columns[:kept], np.array([number for number, _ in block]))
