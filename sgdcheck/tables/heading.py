"""Where a text table's values begin, under its titles and its header."""

import re
from pathlib import Path

from sgdcheck.errors import InputError
from sgdcheck.tables.lines import Line, line_error
from sgdcheck.tables.table import MISSING

_NUMBER = re.compile(r"[+−-]?((\d[\d.,]*|[.,]\d+)(e[+−-]?\d+)?|inf|infinity)", re.IGNORECASE)
# Not a spreadsheet's #N/A or #DIV/0!.
COMMENT = re.compile(r"#(\s|#|$)")


def _is_word(cell: str) -> bool:
    return cell.lower() not in MISSING and not _NUMBER.fullmatch(cell)


def find_heading(
    path: Path, sample: list[Line], rows: list[list[str]], width: int, header: bool | None
) -> tuple[int, list[str] | None]:
    """The index of the first row of values, and the names if a row gives them."""
    later = [row for row in rows[len(rows) // 2 :] if len(row) == width]
    numeric = [at for at in range(width) if mostly_numbers([row[at] for row in later if row[at]])]
    full = [at for at, row in enumerate(rows) if len(row) == width and _is_filled(row, numeric)]
    first = next((at for at in full if mostly_numbers([rows[at][k] for k in numeric])), None)
    if first is None:
        raise InputError("no row holds numbers", path=path)
    above = [at for at in full if at < first and any(_is_word(rows[at][k]) for k in numeric)]
    top = above[-1] if above else first
    if len(above) > 1 and min(sum(map(bool, rows[at])) for at in above[-2:]) > 2:
        raise line_error(path, sample[top], "a second row of names", "Keep only one header")
    if header is None:
        header = _is_header(path, sample[top], rows[top], numeric, later)
    if header:
        return top + 1, rows[top]
    # Without a header to mark where the table starts, only plain titles are passed over.
    for line, row in zip(sample[:top], rows, strict=False):
        values = any(cell and not _is_word(cell) for cell in row)
        nearly_names = 1 < len(row) == width - 1 and ("\t" in line[1] or " " not in "".join(row))
        if not COMMENT.match(line[1]) and (
            nearly_names or (values and len(row) >= width) or not _is_word(row[0] or "title")
        ):
            cause = (
                f"{sum(map(bool, row))} cells that are neither a header nor a row of {width} values"
            )
            raise line_error(path, line, cause, "Complete or remove this line")
    return top, None


def mostly_numbers(cells: list[str]) -> bool:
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
        shown = words[0] if words else ", ".join(numbers[:3])
        cause = f"this row could be a header or values: it holds '{shown}'"
        raise line_error(path, line, cause, fix)
    return False
