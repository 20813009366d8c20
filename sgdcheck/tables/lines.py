"""The lines of a text file, compressed or not."""

import bz2
import gzip
import lzma
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeAlias

from sgdcheck.errors import InputError

MAX_LINE = 2**24
OPENERS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}

Line: TypeAlias = tuple[int, str]


def numbered_lines(path: Path) -> Iterator[Line]:
    """Those that hold more than separators."""
    number = 0
    try:
        with OPENERS.get(path.suffix.lower(), open)(path, "rt", encoding="utf-8-sig") as file:
            while line := file.readline(MAX_LINE):
                number += 1
                if len(line) == MAX_LINE:
                    cause = f"a line is longer than the limit of {MAX_LINE:,} characters"
                    raise InputError(cause, path=path, line=number)
                if "\0" in line:
                    raise UnicodeError
                if line.strip(' \t\n,;|"\x1a'):
                    yield number, line.rstrip("\n")
    except UnicodeError:
        raise InputError("not UTF-8 text", fix="Save it as CSV UTF-8", path=path) from None
    except (OSError, EOFError, lzma.LZMAError, zlib.error) as error:
        raise InputError(f"cannot read it: {error}", path=path) from None


def in_blocks(lines: Iterator[Line], characters: int = 2**22) -> Iterator[list[Line]]:
    block, size = [], 0
    for line in lines:
        block.append(line)
        size += len(line[1]) + 50
        if size >= characters:
            yield block
            block, size = [], 0
    if block:
        yield block


def line_error(path: Path, line: Line, cause: str, fix: str) -> InputError:
    return InputError(cause, fix=fix, path=path, line=line[0])
