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
# Not a spreadsheet's #N/A or #DIV/0!.
_COMMENT = re.compile(r"#(\s|#|$)")
_THOUSANDS = re.compile(r"[+−-]?[1-9]\d{0,2},\d{3}")


def read_delimited(path: Path, header: bool | None) -> Table:
    lines = _records(numbered_lines(path))
    sample = next(in_blocks(lines, _SAMPLE_CHARACTERS), []) + list(itertools.islice(lines, 20))
    if not sample:
        raise InputError("the file has no rows", path=path)
    separator, width = _separator(path, sample)
    # NumPy writes a header as a comment.
    rows = [_split(text.removeprefix("# "), separator) for _, text in sample]
    first, names = _heading(path, sample, rows, width, header)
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
    if not _COMMENT.match(text):
        return False
    cells = _split(text, separator)
    return len(cells) != width or not _mostly_numbers(cells[1:])


def _split(text: str, separator: str) -> list[str]:
    text = " ".join(text.split()) if separator == " " else text
    try:
        cells = next(csv.reader([text], delimiter=separator, skipinitialspace=True))
    except csv.Error:
        cells = text.split(separator)
    return [cell.strip() for cell in cells]


def _separator(path: Path, sample: list[Line]) -> tuple[str, int]:
    # Titles are at the top.
    texts = [text for _, text in sample if not _COMMENT.match(text)] or [""]
    later = texts[len(texts) // 2 :][:50]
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
    later = [row for row in rows[len(rows) // 2 :] if len(row) == width]
    numeric = [at for at in range(width) if _mostly_numbers([row[at] for row in later if row[at]])]
    full = [at for at, row in enumerate(rows) if len(row) == width and _is_filled(row, numeric)]
    first = next((at for at in full if _mostly_numbers([rows[at][k] for k in numeric])), None)
    if first is None:
        raise InputError("no row holds numbers", path=path)
    above = [at for at in full if at < first and any(_is_word(rows[at][k]) for k in numeric)]
    top = above[-1] if above else first
    if len(above) > 1 and min(sum(map(bool, rows[at])) for at in above[-2:]) > 2:
        raise _error(path, sample[top], "a second row of names", "Keep only one header")
    if header is None:
        header = _is_header(path, sample[top], rows[top], numeric, later)
    if header:
        return top + 1, rows[top]
    # Without a header to mark where the table starts, only plain titles are passed over.
    for line, row in zip(sample[:top], rows, strict=False):
        values = any(cell and not _is_word(cell) for cell in row)
        nearly_names = 1 < len(row) == width - 1 and ("\t" in line[1] or " " not in "".join(row))
        if not _COMMENT.match(line[1]) and (
            nearly_names or (values and len(row) >= width) or not _is_word(row[0] or "title")
        ):
            cause = (
                f"{sum(map(bool, row))} cells that are neither a header nor a row of {width} values"
            )
            raise _error(path, line, cause, "Complete or remove this line")
    return top, None


def _mostly_numbers(cells: list[str]) -> bool:
    numbers = sum(bool(_NUMBER.fullmatch(cell)) for cell in cells)
    return numbers > sum(map(_is_word, cells))


def _is_filled(row: list[str], numeric: list[int]) -> bool:
    """A spreadsheet pads a title with empty cells."""
    return not _is_word(row[0]) or 2 * sum(map(bool, row)) > max(len(numeric), 2)


def _is_header(
    path: Path, line: Line, row: list[str], numeric: list[int], later: list[list[str]]
) -> bool:
    """pandas names columns 0, 1, 2, …; a row of values with a slip in it looks much the same."""
    numbers = [cell for cell in row if _NUMBER.fullmatch(cell)]
    counting = len(numbers) > 1 and numbers == [str(count) for count in range(len(numbers))]
    words = [row[at] for at in numeric if _is_word(row[at])]
    if words and (counting or not numbers):
        return True
    # Years or wavelengths, above values that have decimals.
    rising = [int(cell) for cell in numbers if cell.isdecimal()]
    labels = len(rising) == len(numbers) > 1 and rising == sorted(set(rising))
    labels &= not any(other[at].lstrip("-").isdecimal() for other in later for at in numeric[:-1])
    if words or labels or (counting and len(numbers) > 2):
        fix = "Correct the row, or say which it is with 'header: true' or 'header: false'"
        cause = f"this row could be a header or values: it holds '{(words or [', '.join(numbers[:3])])[0]}'"
        raise _error(path, line, cause, fix)
    return False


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
                io.BytesIO(content), read, arrow_csv.ParseOptions(delimiter=separator), convert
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
