"""Vectors of float64 in LLVM IR, behind the NumPy operations that rules and losses use.

Calling a rule on these vectors emits its machine code. LLVM splits them for narrower processors.
"""

import os
from collections.abc import Callable, Sequence
from typing import Any, cast

import numpy as np
from llvmlite import ir
from numba.core import cgutils, registry
from numpy.lib.mixins import NDArrayOperatorsMixin

from sgdcheck.arrays import Operand
from sgdcheck.engine import elementary

_AVX512 = "+avx512f" in registry.cpu_target.target_context.codegen().magic_tuple()[2]
# The variable lets one machine test the code for both widths.
LANES = {"4": 4, "8": 8}.get(os.environ.get("SGDCHECK_LANES", ""), 8 if _AVX512 else 4)
DOUBLE = ir.DoubleType()
INT32 = ir.IntType(32)
INT64 = ir.IntType(64)
VECTOR = ir.VectorType(DOUBLE, LANES)

# Fusing a product into a sum is allowed; nothing that could hide a NaN is.
_FUSE = ("contract",)
# Regrouping a product lets factors that all coordinates share be multiplied once.
_REGROUP = (*_FUSE, "reassoc", "nsz")


class Vector(NDArrayOperatorsMixin):
    def __init__(self, builder: Any, value: Any) -> None:
        self.builder, self.value = builder, value

    @property
    def lanes(self) -> int:
        return int(self.value.type.count)

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Operand, **options: Any) -> Any:
        if ufunc.__name__ not in _UFUNCS or method != "__call__":
            raise TypeError(f"the engine has no {ufunc.__name__}; it has {', '.join(_UFUNCS)}")
        return self._applied(_UFUNCS[ufunc.__name__], *inputs)

    def __array_function__(self, function: Any, types: Any, inputs: Any, options: Any) -> Any:
        if function is not np.where:
            return NotImplemented
        return self._applied(lambda builder, *values: builder.select(*values), *inputs)

    def __bool__(self) -> bool:
        raise TypeError("a rule cannot branch on a vector; use np.where")

    def _applied(self, emit: Callable[..., Any], *inputs: Operand) -> "Vector":
        values = [lift(self.builder, given, self.lanes).value for given in inputs]
        return Vector(self.builder, emit(self.builder, *values))

    def shuffled(self, lanes: Sequence[int], other: "Vector | None" = None) -> "Vector":
        """Lanes of this vector, or, counting on, those of the other."""
        mask = ir.Constant(ir.VectorType(INT32, len(lanes)), list(lanes))
        second = self if other is None else other
        return Vector(self.builder, self.builder.shuffle_vector(self.value, second.value, mask))

    def shifted_bits(self, by: int) -> "Vector":
        """The bit patterns moved to the left, or to the right if `by` is negative."""
        words = ir.VectorType(INT64, self.lanes)
        shift = self.builder.shl if by > 0 else self.builder.lshr
        moved = shift(self.builder.bitcast(self.value, words), words([abs(by)] * self.lanes))
        return Vector(self.builder, self.builder.bitcast(moved, self.value.type))

    def exponent(self) -> "Vector":
        """⌊log₂ x⌋ of a positive x."""
        words = self.builder.bitcast(self.shifted_bits(-52).value, ir.VectorType(INT64, self.lanes))
        biased: Operand = Vector(self.builder, self.builder.sitofp(words, self.value.type))
        return cast(Vector, biased - 1023)

    def any(self) -> Any:
        bits = self.builder.bitcast(self.value, ir.IntType(LANES))
        return self.builder.icmp_unsigned("!=", bits, bits.type(0))


def lift(builder: Any, given: Operand, lanes: int = LANES) -> Vector:
    if isinstance(given, Vector):
        return given
    return Vector(builder, ir.VectorType(DOUBLE, lanes)([float(given)] * lanes))


def from_scalars(builder: Any, scalars: Sequence[Any]) -> Vector:
    value = ir.VectorType(DOUBLE, len(scalars))(None)
    for lane, scalar in enumerate(scalars):
        value = builder.insert_element(value, scalar, INT32(lane))
    return Vector(builder, value)


def splat(builder: Any, scalar: Any, lanes: int = LANES) -> Vector:
    return from_scalars(builder, [scalar]).shuffled([0] * lanes)


def joined(parts: Sequence[Vector]) -> Vector:
    """Short vectors, side by side."""
    while len(parts) > 1:
        lanes = range(2 * parts[0].lanes)
        parts = [a.shuffled(lanes, b) for a, b in zip(parts[::2], parts[1::2], strict=True)]
    return parts[0]


def parted(vector: Vector) -> list[Vector]:
    """A long vector, cut into ordinary ones."""
    return [vector.shuffled(range(at, at + LANES)) for at in range(0, vector.lanes, LANES)]


def unzipped(vectors: Sequence[Vector]) -> tuple[list[Vector], list[Vector]]:
    """The even and the odd lanes of the vectors, laid end to end."""
    pairs = list(zip(vectors[::2], vectors[1::2], strict=True))
    evens, odds = ([a.shuffled(range(k, 2 * LANES, 2), b) for a, b in pairs] for k in (0, 1))
    return evens, odds


def lane_sums(vectors: Sequence[Vector]) -> Vector:
    """The sums of LANES vectors, one in each lane. A single vector is left as it is."""
    distance = 1
    while len(vectors) > 1:
        # A blend and a swap, which are cheaper than two shuffles across the whole vector.
        kept = [lane + LANES * bool(lane & distance) for lane in range(LANES)]
        swapped = [(lane ^ distance) + LANES * bool(lane & distance) for lane in range(LANES)]
        pairs = zip(vectors[::2], vectors[1::2], strict=True)
        vectors = [a.shuffled(kept, b) + a.shuffled(swapped, b) for a, b in pairs]
        distance *= 2
    return vectors[0]


def total(vectors: Sequence[Vector]) -> Vector:
    """The sum of all lanes of all the vectors, in every lane."""
    vector = sum(vectors[1:], vectors[0])
    distance = LANES
    while distance := distance // 2:
        vector = vector + vector.shuffled([lane ^ distance for lane in range(LANES)])
    return vector


def call_on_lanes(function: Any, *inputs: Vector) -> Vector:
    builder = inputs[0].builder
    results = [
        builder.call(function, [builder.extract_element(v.value, INT32(lane)) for v in inputs])
        for lane in range(inputs[0].lanes)
    ]
    return from_scalars(builder, results)


def declare(builder: Any, name: str, result: Any, *parameters: Any) -> Any:
    return cgutils.get_or_insert_function(builder.module, ir.FunctionType(result, parameters), name)


def _intrinsic(name: str) -> Callable[..., Any]:
    return lambda builder, value: builder.call(
        declare(builder, f"llvm.{name}.v{value.type.count}f64", value.type, value.type), [value]
    )


def _comparison(operator: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.fcmp_ordered(operator, a, b)


def _elementary(function: Callable[[Operand], Operand]) -> Callable[..., Any]:
    return lambda builder, value: function(Vector(builder, value)).value


def _sqrt(builder: Any, value: Any) -> Any:
    if not _AVX512 or value.type.count != 8:
        return _intrinsic("sqrt")(builder, value)
    byte, kind = ir.IntType(8), value.type
    function = declare(builder, "llvm.x86.avx512.rsqrt14.pd.512", kind, kind, kind, byte)

    def estimate(x: Vector) -> Vector:
        return Vector(builder, builder.call(function, [x.value, x.value, byte(-1)]))

    return elementary.sqrt(Vector(builder, value), estimate).value


_UFUNCS: dict[str, Callable[..., Any]] = {
    "add": lambda builder, a, b: builder.fadd(a, b, flags=_FUSE),
    "subtract": lambda builder, a, b: builder.fsub(a, b, flags=_FUSE),
    "multiply": lambda builder, a, b: builder.fmul(a, b, flags=_REGROUP),
    "divide": lambda builder, a, b: builder.fdiv(a, b),
    "negative": lambda builder, a: builder.fneg(a),
    # A NaN in the first operand comes through.
    "minimum": lambda builder, a, b: builder.select(builder.fcmp_ordered("<", b, a), b, a),
    "maximum": lambda builder, a, b: builder.select(builder.fcmp_ordered(">", b, a), b, a),
    "less": _comparison("<"),
    "less_equal": _comparison("<="),
    "greater": _comparison(">"),
    "greater_equal": _comparison(">="),
    "equal": _comparison("=="),
    "absolute": _intrinsic("fabs"),
    "sqrt": _sqrt,
    **{name: _elementary(getattr(elementary, name)) for name in ("exp", "expit", "expm1", "log1p")},
    "log": _intrinsic("log"),
}
