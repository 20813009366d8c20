"""From a path to a Table, whatever the format."""

import hashlib
import itertools
import json
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from sgdcheck.errors import InputError
from sgdcheck.tables.delimited import read_delimited
from sgdcheck.tables.libsvm import looks_like_libsvm, read_libsvm
from sgdcheck.tables.lines import Line, in_blocks, numbered_lines
from sgdcheck.tables.table import Chunk, Table

# Given a number of rows and of columns, raises if they are too many.
SizeCheck = Callable[[int, int], None]

_CHUNK_CELLS = 2**20
_MAX_KEYS = 10_000


def read_table(path: Path, check_size: SizeCheck, header: bool | None = None) -> Table:
    if not path.is_file():
        cause = f"{path} is a folder" if path.is_dir() else f"there is no file {path}"
        raise InputError(cause, fix="Check the path; in a config it is relative to the config")
    suffix = path.suffix.lower()
    if suffix in (".parquet", ".pq"):
        table = _parquet(path)
    elif suffix == ".npz":
        table = _npz(path, check_size)
    elif suffix in (".xls", ".xlsx", ".ods", ".zip"):
        raise InputError(f"{suffix} files are not read", fix="Save it as CSV", path=path)
    else:
        first = [text for _, text in itertools.islice(numbered_lines(path), 30)]
        if first and first[0].lstrip().startswith("{"):
            table = _json_lines(path)
        else:
            libsvm = looks_like_libsvm(first)
            table = read_libsvm(path, check_size) if libsvm else read_delimited(path, header)
    return table


def content_hash(paths: Sequence[Path]) -> str:
    digest = hashlib.sha256()
    for path in paths:
        with path.open("rb") as file:
            hashlib.file_digest(file, lambda: digest)
    return digest.hexdigest()


@contextmanager
def _readable(path: Path, kind: str) -> Iterator[None]:
    try:
        yield
    except (
        pa.ArrowException,
        OSError,
        ValueError,
        EOFError,
        zipfile.BadZipFile,
        zlib.error,
    ) as error:
        cause = f"not readable as {kind}: {str(error).splitlines()[0][:150]}"
        raise InputError(cause, fix="Write the file again", path=path) from None


def _parquet(path: Path) -> Table:
    from pyarrow import parquet

    with _readable(path, "Parquet"):
        file = parquet.ParquetFile(path, pre_buffer=False, buffer_size=2**16)
    # pandas stores an index that is not 0, 1, 2, … as a column.
    names = [name for name in file.schema_arrow.names if not name.startswith("__index_level_")]

    def chunks() -> Iterator[Chunk]:
        done = 0
        with _readable(path, "Parquet"):
            for batch in file.iter_batches(
                _CHUNK_CELLS // len(names) + 1, columns=names, use_threads=False
            ):
                yield Chunk(batch.columns, done + 1 + np.arange(len(batch)))
                done += len(batch)

    index = (file.schema_arrow.pandas_metadata or {}).get("index_columns", ())
    return Table(path, names, len(names), chunks(), file.metadata.num_rows, index=index)


def _npz(path: Path, check_size: SizeCheck) -> Table:
    """A matrix whose last column is the target, or a matrix and a vector of targets."""
    with _readable(path, "NumPy arrays"), zipfile.ZipFile(path) as archive:
        shapes = {name.removesuffix(".npy"): _shape(archive, name) for name in archive.namelist()}
        names = sorted(
            shapes,
            key=lambda name: (
                -int(np.prod(shapes[name][1:], dtype=float)) + (len(shapes[name]) < 2) / 2
            ),
        )
        for pair in (("x", "y"), ("a", "b"), ("data", "target")):
            if set(pair) <= set(map(str.lower, shapes)):
                names = [name for wanted in pair for name in shapes if name.lower() == wanted]
        rows, *rest = [shapes[name] for name in names] or [()]
        if (
            len(rows) != 2
            or any(shape not in (rows[:1], (rows[0], 1)) for shape in rest)
            or rest[1:]
        ):
            found = ", ".join(f"{name} {shape}" for name, shape in shapes.items())
            fix = "Save a dense matrix X and a vector y, with one target for each row"
            raise InputError(f"it holds {found or 'nothing'}", fix=fix, path=path)
        check_size(*rows)
    width = rows[1] + len(rest)

    def chunks() -> Iterator[Chunk]:
        with _readable(path, "NumPy arrays"), np.load(path) as arrays:
            parts = [arrays[name].reshape(rows[0], -1) for name in names]
            for first in range(0, rows[0], length := _CHUNK_CELLS // width + 1):
                columns = [
                    pa.array(each) for part in parts for each in part[first : first + length].T
                ]
                yield Chunk(columns, first + 1 + np.arange(len(columns[0])))

    return Table(path, [""] * rows[1] + names[1:] if rest else None, width, chunks(), rows[0])


def _shape(archive: zipfile.ZipFile, name: str) -> tuple[int, ...]:
    with archive.open(name) as file:
        early = np.lib.format.read_magic(file) == (1, 0)
        read = np.lib.format.read_array_header_1_0 if early else np.lib.format.read_array_header_2_0
        return read(file)[0]


def _json_lines(path: Path) -> Table:
    """Python's reader takes the NaN and Infinity that loggers write, which strict ones refuse."""

    def record(line: Line) -> dict[str, Any]:
        try:
            if isinstance(found := json.loads(line[1]), dict):
                return found
        except (ValueError, RecursionError):
            pass
        fix = "Each line must be one whole JSON object"
        raise InputError("not a JSON object", fix=fix, path=path, line=line[0])

    names = list(dict.fromkeys(name for line in numbered_lines(path) for name in record(line)))
    if len(names) > _MAX_KEYS:
        raise InputError(f"more keys than the limit of {_MAX_KEYS:,}", path=path)

    def chunks() -> Iterator[Chunk]:
        for block in in_blocks(numbered_lines(path)):
            records = [record(line) for line in block]
            cells = [[str(each.get(name, "")) for each in records] for name in names]
            yield Chunk(
                [pa.array(column) for column in cells], np.array([line[0] for line in block])
            )

    return Table(path, names, len(names), chunks(), has_lines=True)
