"""Compiling a function whose body is written as LLVM IR."""

import platform
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from sgdcheck.engine.compiling import compiled
from sgdcheck.engine.monitor import Monitor
from sgdcheck.engine.vectors import INT32, LANES, declare

_SIGNATURE = "void(int64, int64, int64, int64, int64)"
_FLUSH_TO_ZERO = 0x8000
_BODIES: dict[str, Callable[..., None]] = {}


def emitted(
    emit: Callable[..., None], variant: str, traced: Iterable[object], what: str, monitor: Monitor
) -> Any:
    """A C callback of five integers. `emit` is given an IR builder and those five."""
    variant += f" in {LANES} lanes"
    _BODIES[variant] = emit

    def kernel(a: int, b: int, c: int, d: int, e: int) -> None:
        _body(variant, a, b, c, d, e)

    return compiled(
        kernel, _SIGNATURE, monitor, what, variant=variant, traced=map(type, traced), callback=True
    )


@intrinsic(prefer_literal=True)  # type: ignore[untyped-decorator]
def _body(_: Any, variant: Any, a: Any, b: Any, c: Any, d: Any, e: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        with _without_denormals(builder):
            _BODIES[variant.literal_value](builder, *values[1:])
        return context.get_dummy_value()

    return types.void(variant, a, b, c, d, e), generate


@contextmanager
def _without_denormals(builder: Any) -> Iterator[None]:
    """A decaying buffer would reach the denormal numbers, on which x86 is many times slower."""
    if platform.machine().lower() not in ("x86_64", "amd64"):
        yield
        return
    control = cgutils.alloca_once(builder, INT32)

    def transfer(name: str) -> None:
        function = declare(builder, f"llvm.x86.sse.{name}", ir.VoidType(), control.type)
        builder.call(function, [control])

    transfer("stmxcsr")
    before = builder.load(control)
    builder.store(builder.or_(before, INT32(_FLUSH_TO_ZERO)), control)
    transfer("ldmxcsr")
    yield
    builder.store(before, control)
    transfer("ldmxcsr")
