"""Eight float64 lanes in LLVM IR, behind the NumPy operations that rules and losses use.

Calling a rule on these vectors emits its machine code. LLVM splits them for narrower processors.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numpy.lib.mixins import NDArrayOperatorsMixin

from sgdcheck.arrays import Operand

LANES = 8
DOUBLE = ir.DoubleType()
INT32 = ir.IntType(32)
INT64 = ir.IntType(64)
VECTOR = ir.VectorType(DOUBLE, LANES)

# Fusing a product into a sum is allowed; nothing that could hide a NaN is.
_FUSE = ("contract",)


class Vector(NDArrayOperatorsMixin):
    def __init__(self, builder: Any, value: Any) -> None:
        self.builder, self.value = builder, value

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
        values = [lift(self.builder, given).value for given in inputs]
        return Vector(self.builder, emit(self.builder, *values))

    def shuffled(self, lanes: Sequence[int], other: "Vector | None" = None) -> "Vector":
        """Lanes of this vector, or from 8 on those of the other."""
        mask = ir.Constant(ir.VectorType(INT32, len(lanes)), list(lanes))
        second = self if other is None else other
        return Vector(self.builder, self.builder.shuffle_vector(self.value, second.value, mask))

    def any(self) -> Any:
        bits = self.builder.bitcast(self.value, ir.IntType(LANES))
        return self.builder.icmp_unsigned("!=", bits, bits.type(0))


def lift(builder: Any, given: Operand) -> Vector:
    if isinstance(given, Vector):
        return given
    return Vector(builder, ir.Constant(VECTOR, [float(given)] * LANES))


def from_scalars(builder: Any, scalars: Sequence[Any]) -> Vector:
    value = ir.Constant(VECTOR, None)
    for lane, scalar in enumerate(scalars):
        value = builder.insert_element(value, scalar, INT32(lane))
    return Vector(builder, value)


def splat(builder: Any, scalar: Any) -> Vector:
    return from_scalars(builder, [scalar]).shuffled([0] * LANES)


def joined(parts: Sequence[Vector]) -> Vector:
    """Short vectors, side by side."""
    while len(parts) > 1:
        lanes = range(2 * parts[0].value.type.count)
        parts = [a.shuffled(lanes, b) for a, b in zip(parts[::2], parts[1::2], strict=True)]
    return parts[0]


def segment_sums(vectors: Sequence[Vector]) -> Vector:
    """Cut W vectors into eight segments of W lanes, and give the sum of each."""
    evens, odds = range(0, 2 * LANES, 2), range(1, 2 * LANES, 2)
    while len(vectors) > 1:
        pairs = zip(vectors[::2], vectors[1::2], strict=True)
        vectors = [a.shuffled(evens, b) + a.shuffled(odds, b) for a, b in pairs]
    return vectors[0]


def total(vector: Vector) -> Vector:
    """The sum of the lanes, in every lane."""
    for distance in (4, 2, 1):
        vector = vector + vector.shuffled([lane ^ distance for lane in range(LANES)])
    return vector


def call_on_lanes(function: Any, *inputs: Vector) -> Vector:
    builder = inputs[0].builder
    results = [
        builder.call(function, [builder.extract_element(v.value, INT32(lane)) for v in inputs])
        for lane in range(LANES)
    ]
    return from_scalars(builder, results)


def declare(builder: Any, name: str, result: Any, *parameters: Any) -> Any:
    return cgutils.get_or_insert_function(builder.module, ir.FunctionType(result, parameters), name)


def _intrinsic(name: str) -> Callable[..., Any]:
    return lambda builder, *values: builder.call(
        declare(builder, f"llvm.{name}.v{LANES}f64", VECTOR, *[VECTOR] * len(values)), values
    )


def _from_libm(name: str) -> Callable[..., Any]:
    return lambda builder, value: (
        call_on_lanes(declare(builder, name, DOUBLE, DOUBLE), Vector(builder, value)).value
    )


def _comparison(operator: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.fcmp_ordered(operator, a, b)


def _exp(builder: Any, value: Any) -> Any:
    """exp(x) = 2ᵏ·exp(r) with |r| ≤ ln(2)/2, to about an ulp; inf above 709, and 0 below −708."""
    x: Operand = Vector(builder, value)
    # Adding 1.5·2⁵² rounds to a whole number, which lands in the low bits.
    shifted = x * (1 / math.log(2)) + (1.5 * 2**52 + 1023)
    k = shifted - (1.5 * 2**52 + 1023)
    r = x - k * 0.6931471803691238 - k * 1.9082149292705877e-10
    # Estrin's scheme has a shorter chain of dependent operations than Horner's.
    terms: list[Operand] = [1 / math.factorial(power) for power in range(14)]
    while len(terms) > 1:
        pairs = [terms[i : i + 2] for i in range(0, len(terms), 2)]
        terms, r = [p[0] + p[1] * r if len(p) == 2 else p[0] for p in pairs], r * r
    words = ir.VectorType(INT64, LANES)
    exponent = builder.shl(builder.bitcast(shifted.value, words), words([52] * LANES))
    result: Operand = terms[0] * Vector(builder, builder.bitcast(exponent, VECTOR))
    limited: Operand = np.where(x > 709, math.inf, np.where(x < -708, 0.0, result))
    return limited.value


_UFUNCS: dict[str, Callable[..., Any]] = {
    "add": lambda builder, a, b: builder.fadd(a, b, flags=_FUSE),
    "subtract": lambda builder, a, b: builder.fsub(a, b, flags=_FUSE),
    "multiply": lambda builder, a, b: builder.fmul(a, b, flags=_FUSE),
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
    "sqrt": _intrinsic("sqrt"),
    "exp": _exp,
    **{name: _from_libm(name) for name in ("log", "log1p", "expm1", "tanh")},
}
