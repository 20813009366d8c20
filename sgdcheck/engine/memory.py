"""Pointers and variables in LLVM IR."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

from llvmlite import ir
from numba.core import cgutils

from sgdcheck.engine.vectors import (
    DOUBLE,
    INT32,
    INT64,
    LANES,
    VECTOR,
    Vector,
    declare,
    joined,
    unzipped,
)


def _word(number: Any) -> Any:
    return INT64(number) if isinstance(number, int) else number


@dataclass(frozen=True)
class Pointer:
    builder: Any
    value: Any

    @classmethod
    def at(cls, builder: Any, address: Any, element: Any) -> "Pointer":
        return cls(builder, builder.inttoptr(address, element.as_pointer()))

    @classmethod
    def on_stack(cls, builder: Any, vectors: int) -> "Pointer":
        with builder.goto_entry_block():
            room = builder.alloca(ir.ArrayType(VECTOR, vectors))
            return cls(builder, builder.bitcast(room, DOUBLE.as_pointer()))

    def __add__(self, elements: Any) -> "Pointer":
        return Pointer(self.builder, self.builder.gep(self.value, [_word(elements)], inbounds=True))

    def plus(self, *factors: Any) -> "Pointer":
        """Further on by the product of the factors."""
        return self.__add__(reduce(self.builder.mul, map(_word, factors)))

    def __getitem__(self, index: Any) -> Any:
        return self.builder.load((self + index).value)

    def load(self, lanes: int = LANES) -> Vector:
        return Vector(self.builder, self.builder.load(self._as_vector(lanes), align=8))

    def store(self, vector: Vector) -> None:
        self.builder.store(vector.value, self._as_vector(vector.lanes), align=8)

    def prefetch(self) -> None:
        parameters = (self.value.type, INT32, INT32, INT32)
        function = declare(self.builder, "llvm.prefetch.p0", ir.VoidType(), *parameters)
        # For reading, into every level of the data cache.
        self.builder.call(function, [self.value, INT32(0), INT32(3), INT32(1)])

    def _as_vector(self, lanes: int) -> Any:
        return self.builder.bitcast(self.value, ir.VectorType(DOUBLE, lanes).as_pointer())


def transposed(rows: Sequence[Pointer], count: int) -> list[Vector]:
    """The first columns of LANES rows, which are padded to a power of two or a whole vector."""
    columns: list[Vector] = []
    if LANES == 4:
        # Loads can fill either half of a vector, which spares the slow shuffles across halves.
        for first in range(0, count, 2):
            pairs = [(row + first).load(2) for row in rows]
            even, odd = joined(pairs[::2]), joined(pairs[1::2])
            columns += [even.shuffled(lanes, odd) for lanes in ((0, 4, 2, 6), (1, 5, 3, 7))]
        return columns[:count]
    while (left := count - len(columns)) > 0:
        size = min(1 << (left - 1).bit_length(), LANES)
        parts = [(row + len(columns)).load(size) for row in rows]
        each = LANES // size
        vectors = [joined(parts[first : first + each]) for first in range(0, LANES, each)]
        for _ in range(size.bit_length() - 1):
            evens, odds = unzipped(vectors)
            vectors = evens + odds
        columns += vectors
    return columns[:count]


class Cell:
    """A variable, which LLVM keeps in a register."""

    def __init__(self, builder: Any, initial: Any) -> None:
        self.builder, self.holds_vector = builder, isinstance(initial, Vector)
        self.place = cgutils.alloca_once(builder, self._raw(initial).type)
        self.set(initial)

    def get(self) -> Any:
        value = self.builder.load(self.place)
        return Vector(self.builder, value) if self.holds_vector else value

    def set(self, value: Any) -> None:
        self.builder.store(self._raw(value), self.place)

    def add(self, vector: Vector) -> None:
        self.set(self.get() + vector)

    def _raw(self, value: Any) -> Any:
        return value.value if self.holds_vector else value
