"""LIBSVM files. They stay sparse until their size is known."""

import io
import re
from collections import deque
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from sgdcheck.errors import InputError
from sgdcheck.tables.lines import Line, in_blocks, numbered_lines
from sgdcheck.tables.table import Chunk, Table

_ROW = re.compile(r"\s*[^\s;]+\s+(qid:\d+\s+)?\d+:[^\s:;]+(\s+\d+:|\s*$|\s+#)")


def looks_like_libsvm(first_lines: list[str]) -> bool:
    rows = [line for line in first_lines if not line.startswith("#") and len(line.split()) > 1]
    return 2 * sum(bool(_ROW.match(line)) for line in rows) > len(rows)


def read_libsvm(path: Path, check_size: Callable[[int, int], None]) -> Table:
    """The label is the last column."""
    parts: deque[tuple[Any, Any, list[int]]] = deque()
    samples, end, first = 0, 0, 1
    lines = (line for line in numbered_lines(path) if not line[1].lstrip().startswith("#"))
    for block in in_blocks(lines):
        matrix, labels = _parsed(path, block)
        parts.append(
            (matrix.tocsc() if matrix.shape[1] < 10**6 else matrix, labels, [n for n, _ in block])
        )
        # Features count from 1, unless one has the number 0.
        first = min(first, int(matrix.indices.min(initial=1)))
        samples, end = samples + len(block), max(end, matrix.shape[1])
        check_size(samples, end - first)

    def chunks() -> Iterator[Chunk]:
        while parts:
            matrix, labels, places = parts.popleft()
            matrix.resize(len(labels), end)
            columns = [*matrix.toarray(order="F").T[first:], labels]
            yield Chunk([pa.array(column) for column in columns], np.array(places))

    width = end - first + 1
    return Table(path, [*[""] * (width - 1), "label"], width, chunks(), samples, has_lines=True)


def _parsed(path: Path, block: list[Line]) -> tuple[Any, Any]:
    from sklearn.datasets import load_svmlight_file

    try:
        content = "\n".join(text for _, text in block).encode()
        matrix, labels = load_svmlight_file(io.BytesIO(content), zero_based=True)
    except (ValueError, OverflowError) as error:
        if len(block) == 1:
            fix = "A line is a numeric label, then index:value pairs in rising order"
            raise InputError(f"not LIBSVM: {error}", fix=fix, path=path, line=block[0][0]) from None
        # One of the halves raises, and so narrows down the line.
        _parsed(path, block[: len(block) // 2])
        _parsed(path, block[len(block) // 2 :])
        raise
    return matrix, labels
