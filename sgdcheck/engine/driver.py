"""The compiled loop around a kernel: it draws the rows, and copies the state at checkpoints."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from sgdcheck.engine.compiling import compiled
from sgdcheck.engine.layout import ROWS_AT_ONCE
from sgdcheck.engine.monitor import Monitor
from sgdcheck.engine.sampling import STREAM_TYPES, draw
from sgdcheck.engine.vectors import INT64

_SIGNATURE = (
    f"void({STREAM_TYPES}, int64, int64, int64, int64[::1], uint32[:, ::1], int64[::1], "
    "float64[:, :, ::1], float64[:, ::1], float64[:, :, :, ::1], float64[:, :, ::1])"
)
# A kernel may read this far past the last index that it uses.
INDEX_PADDING = 2 * ROWS_AT_ONCE


def driver(monitor: Monitor) -> Callable[..., None]:
    function: Callable[..., None] = compiled(
        _drive, _SIGNATURE, monitor, "the engine", allocates=False
    )
    return function


@intrinsic  # type: ignore[untyped-decorator]
def _call(_: Any, kernel: Any, arguments: Any, step: Any, end: Any, group: Any, last: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = ir.FunctionType(ir.VoidType(), [INT64] * 5).as_pointer()
        builder.call(builder.inttoptr(values[0], kind), values[1:])
        return context.get_dummy_value()

    return types.void(*[types.int64] * 6), generate


def _drive(
    scheme: int,
    samples: int,
    keys: Any,
    memory: Any,
    cumulative: Any,
    first_position: int,
    kernel: int,
    arguments: int,
    group_size: int,
    sizes: Any,
    indices: Any,
    marks: Any,
    state: Any,
    tallies: Any,
    saved_state: Any,
    saved_tallies: Any,
) -> None:
    """A block of groups, which fits in the cache, takes all the steps before the next block."""
    block = len(indices) // group_size
    capacity = indices.shape[1] - INDEX_PADDING
    for first in range(0, len(state), block):
        last = min(first + block, len(state))
        step, mark, position = 0, 0, first_position
        while step < len(sizes):
            stop = marks[mark] if mark < len(marks) else len(sizes)
            end, count = step, 0
            while end < stop and count + sizes[end] <= capacity:
                count += sizes[end]
                end += 1
            for row in range((last - first) * group_size):
                replicate = first * group_size + row
                own, key = memory[replicate if len(memory) > 1 else 0], keys[replicate]
                some = sizes[step:end]
                draw(scheme, samples, key, own, cumulative, position, some, count, indices[row])
            _call(kernel, arguments, step, end, first, last)
            step, position = end, position + count
            if mark < len(marks) and step == stop:
                for group in range(first, last):
                    for chunk in range(state.shape[1]):
                        for i in range(saved_state.shape[3]):
                            saved_state[mark, group, chunk, i] = state[group, chunk, i]
                    for i in range(tallies.shape[1]):
                        saved_tallies[mark, group, i] = tallies[group, i]
                mark += 1
