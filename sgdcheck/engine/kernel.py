"""The fused step: margins, loss, rule, projection and averaging, emitted for one Spec."""

import platform
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from sgdcheck.arrays import Operand
from sgdcheck.engine.compiling import compiled
from sgdcheck.engine.layout import TALLIES, Argument, Spec
from sgdcheck.engine.memory import Cell, Pointer
from sgdcheck.engine.monitor import Monitor
from sgdcheck.engine.vectors import (
    DOUBLE,
    INT32,
    INT64,
    LANES,
    VECTOR,
    Vector,
    call_on_lanes,
    declare,
    from_scalars,
    joined,
    lift,
    segment_sums,
    splat,
    total,
)
from sgdcheck.methods import Step

SIGNATURE = "void(int64, int64, int64, int64, int64)"
_FLUSH_TO_ZERO = 0x8000


def kernel_address(spec: Spec, monitor: Monitor) -> int:
    """Of kernel(arguments, first_step, last_step, first_group, last_group); ends are exclusive."""
    variant = repr(spec)
    _SPECS[variant] = spec

    def kernel(arguments: int, step: int, end: int, group: int, last_group: int) -> None:
        _emit(variant, arguments, step, end, group, last_group)

    what = f"{spec.method.kind} on {spec.loss.name}"
    traced = (type(spec.method), type(spec.loss))
    function = compiled(
        kernel, SIGNATURE, monitor, what, variant=variant, traced=traced, callback=True
    )
    return int(function.address)


_SPECS: dict[str, Spec] = {}


@intrinsic(prefer_literal=True)  # type: ignore[untyped-decorator]
def _emit(
    _: Any, variant: Any, arguments: Any, step: Any, end: Any, group: Any, last_group: Any
) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        with _without_denormals(builder):
            _Emitter(_SPECS[variant.literal_value], builder, values[1]).run(*values[2:])
        return context.get_dummy_value()

    return types.void(variant, arguments, step, end, group, last_group), generate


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


class _Emitter:
    """Python loops here are unrolled; `for_range` and `self._chunks()` are loops of the kernel."""

    def __init__(self, spec: Spec, builder: Any, arguments: Any) -> None:
        self.spec, self.layout, self.builder = spec, spec.layout, builder
        table = Pointer.at(builder, arguments, INT64)
        self.numbers = {name: table[name.value] for name in Argument}
        self.chunk_count = INT64(1) if spec.one_chunk else self.numbers[Argument.CHUNKS]
        self.row_length = builder.mul(self.chunk_count, INT64(self.layout.width))
        self.packs = range(self.layout.packs)
        # Only −0 is an identity of addition that LLVM may drop.
        self.zero = lift(builder, -0.0)
        gradient_count = len(spec.method.gradients) * len(self.packs)
        # On the stack, a single chunk of the batch's gradient ends up in registers.
        self.gradient_sums = (
            Pointer(builder, cgutils.alloca_once(builder, DOUBLE, gradient_count * LANES))
            if spec.one_chunk
            else self._array(Argument.GRADIENTS)
        )

    def run(self, first_step: Any, end: Any, first_group: Any, last_group: Any) -> None:
        builder, spec = self.builder, self.spec
        position = Cell(builder, INT64(0))
        with cgutils.for_range(builder, end, start=first_step) as steps:
            table = self._array(Argument.TABLE) + steps.index
            stride = self.numbers[Argument.TABLE_STRIDE]
            self.given: dict[str, Operand] = {
                name: splat(builder, table.plus(stride, row)[0])
                for row, name in enumerate(spec.coefficients)
            }
            sizes = self._array(Argument.SIZES, INT64)
            self.size = INT64(1) if spec.one_sample else sizes[steps.index]
            self.share = 1 / splat(builder, builder.sitofp(self.size, DOUBLE))
            indices = self._array(Argument.INDICES, INT32) + position.get()
            with cgutils.for_range(builder, last_group, start=first_group) as groups:
                self.group = groups.index
                earlier = builder.sub(self.group, first_group)
                index_stride = self.numbers[Argument.INDEX_STRIDE]
                self._step(indices.plus(earlier, index_stride, self.layout.group))
            position.set(builder.add(position.get(), self.size))

    def _step(self, indices: Pointer) -> None:
        spec, method = self.spec, self.spec.method
        self.state = self._array(Argument.STATE).plus(
            self.group, self.chunk_count, len(spec.slots) * len(self.packs) * LANES
        )
        with self._chunks() as chunk:
            for pack in self.packs:
                self._apply(method.look_ahead, chunk, pack, {})
        self.sums = {name: Cell(self.builder, self.zero) for name in ("loss", "regret", "poison")}
        if spec.one_sample:
            self._draw(indices)
        else:
            self._accumulate_batch(indices)
        readings = self._readings()
        self._tally("finite_steps", np.where(self._batch_sum("poison") == 0, 1.0, 0.0))
        if spec.regret:
            self._tally("regret", self._batch_sum("regret") * self.share + self._ridge_value())
        self._update(readings)

    # The rows and the slopes of the loss.

    def _draw(self, indices: Pointer, used: Operand = None) -> None:
        """Set eight rows and their slopes. Lanes that are not `used` count for nothing."""
        builder, spec = self.builder, self.spec
        stride = 1 if self.layout.across_samples else self.numbers[Argument.INDEX_STRIDE]
        places = [indices.plus(stride, lane) for lane in range(LANES)]
        self.indices = [builder.zext(place[0], INT64) for place in places]
        rows = self._array(Argument.ROWS)
        self.rows = [rows.plus(index, self.row_length) for index in self.indices]
        self.next_rows = []
        if spec.prefetch:
            ahead = LANES if self.layout.across_samples else 1
            for place in places:
                index = builder.zext(place[ahead], INT64)
                self.next_rows.append(rows.plus(index, self.row_length))
                (self._array(Argument.TARGETS) + index).prefetch()

        def counted(vector: Operand) -> Operand:
            return vector if used is None else np.where(used, vector, 0.0)

        needs_value = spec.regret or "loss" in spec.method.readings
        margins = self._margins({*spec.method.gradients.values(), *["x"] * needs_value})
        targets = self._gather(Argument.TARGETS)
        self.slopes: dict[str, list[Vector]] = {}
        for name, point in spec.method.gradients.items():
            slope = counted(self._loss("slope", margins[point], targets))
            slope = slope if spec.one_sample else slope * self.share
            self.slopes[name] = [self._segment(slope, k) for k in range(self.layout.width)]
            self.sums["poison"].add(counted(margins[point] * 0 + slope * 0))
        if needs_value:
            value = self._loss("value", margins["x"], targets)
            self.sums["loss"].add(counted(value))
            if spec.regret:
                self.sums["regret"].add(counted(value - self._gather(Argument.OPTIMAL_LOSSES)))

    def _margins(self, points: set[str]) -> dict[str, Vector]:
        width = self.layout.width
        sums = {p: [Cell(self.builder, self.zero) for _ in range(width)] for p in sorted(points)}
        with self._chunks() as chunk:
            for k in range(width):
                row = self._row(chunk, k)
                for point, cells in sums.items():
                    cells[k].add(row * self._slot(chunk, point, k % len(self.packs)).load())
        return {p: segment_sums([cell.get() for cell in cells]) for p, cells in sums.items()}

    def _loss(self, part: str, margins: Vector, targets: Vector) -> Operand:
        if self.spec.loss.traceable:
            return getattr(self.spec.loss, part)(margins, targets)
        address = self.numbers[Argument[f"LOSS_{part.upper()}"]]
        kind = ir.FunctionType(DOUBLE, [DOUBLE, DOUBLE]).as_pointer()
        return call_on_lanes(self.builder.inttoptr(address, kind), margins, targets)

    def _accumulate_batch(self, indices: Pointer) -> None:
        builder, across = self.builder, self.layout.across_samples
        with self._chunks() as chunk:
            for name in self.spec.method.gradients:
                for pack in self.packs:
                    self._gradient_sum(chunk, name, pack).store(self.zero)
        stride = INT64(LANES if across else 1)
        with cgutils.for_range_slice(builder, INT64(0), self.size, stride) as (sample, _):
            left = splat(builder, builder.sitofp(builder.sub(self.size, sample), DOUBLE))
            lanes = Vector(builder, VECTOR([float(lane) for lane in range(LANES)]))
            self._draw(indices + sample, lanes < left if across else None)
            with self._chunks(prefetch=True) as chunk:
                for name, slopes in self.slopes.items():
                    terms = [(slope, self._row(chunk, k)) for k, slope in enumerate(slopes)]
                    for pack in self.packs:
                        place = self._gradient_sum(chunk, name, pack)
                        place.store(place.load() + _dot(terms if across else [terms[pack]]))

    def _gradient(self, chunk: Any, name: str, pack: int) -> Operand:
        if self.spec.one_sample:
            gradient = self.slopes[name][pack] * self._row(chunk, pack)
        else:
            gradient = self._gradient_sum(chunk, name, pack).load()
        if "ridge" not in self.given:
            return gradient
        point = self._slot(chunk, self.spec.method.gradients[name], pack).load()
        return gradient + self.given["ridge"] * point

    def _readings(self) -> dict[str, Operand]:
        ways: dict[str, Callable[[], Operand]] = {
            "loss": lambda: self._batch_sum("loss") * self.share + self._ridge_value(),
            "grad_norm2": lambda: self._norms2(lambda c, pack: self._gradient(c, "g", pack)),
            "row_norm2": lambda: self._gather(Argument.ROW_NORMS2),
        }
        return {name: ways[name]() for name in self.spec.method.readings}

    def _ridge_value(self) -> Operand:
        if "ridge" not in self.given:
            return 0.0
        norms2 = self._norms2(lambda chunk, pack: self._slot(chunk, "x", pack).load())
        return 0.5 * self.given["l2"] * norms2

    # The rule and the projection.

    def _update(self, readings: dict[str, Operand]) -> None:
        spec = self.spec
        spread = [{name: self._segment(v, k) for name, v in readings.items()} for k in self.packs]
        norms2 = [Cell(self.builder, self.zero) for _ in self.packs]
        with self._chunks(prefetch=spec.one_sample) as chunk:
            for pack in self.packs:

                def update(s: Step, chunk: Any = chunk, pack: int = pack) -> None:
                    if spec.averaged:
                        s.sum = s.sum + s.mean_weight * s.x
                    spec.method.update(s)
                    if spec.domain == "box":
                        s.x = self._clipped(s.x, chunk)
                    if spec.domain == "ball":
                        norms2[pack].add(s.x * s.x)

                gradients = {g: self._gradient(chunk, g, pack) for g in spec.method.gradients}
                self._apply(update, chunk, pack, gradients | spread[pack])
        if spec.domain == "ball":
            self._shrink_to_ball(self._replicate_sums([cell.get() for cell in norms2]))

    def _apply(
        self, rule: Callable[[Step], None], chunk: Any, pack: int, inputs: dict[str, Operand]
    ) -> None:
        """Run the rule on one vector of the state, and store what it assigns."""
        places = {name: self._slot(chunk, name, pack) for name in self.spec.slots}
        if self.spec.method.row_buffer and inputs:
            replicate = self.builder.add(self.builder.mul(self.group, INT64(LANES)), INT64(pack))
            own = self._array(Argument.ROW_BUFFER).plus(
                replicate, self.numbers[Argument.SAMPLES], self.row_length
            )
            row = own.plus(self.indices[pack], self.row_length)
            places[self.spec.method.row_buffer] = row.plus(chunk, LANES)
        before = {name: place.load() for name, place in places.items()}
        state = Step(**self.given, **before, **inputs)
        rule(state)
        for name, place in places.items():
            if getattr(state, name) is not before[name]:
                place.store(lift(self.builder, getattr(state, name)))

    def _clipped(self, x: Operand, chunk: Any) -> Operand:
        limits = self._array(Argument.LIMITS).plus(chunk, 2 * LANES)
        low: Operand = limits.load()
        high: Operand = (limits + LANES).load()
        # 0·x keeps an overflow from coming out as a corner.
        return np.minimum(np.maximum(x, low), high) + 0 * x

    def _shrink_to_ball(self, norms2: Operand) -> None:
        radius = self.given["radius"]
        outside = norms2 > radius * radius
        with self.builder.if_then(outside.any()):
            scale: Operand = np.where(outside, radius / np.sqrt(norms2) + 0 * norms2, 1.0)
            scales = [self._segment(scale, pack) for pack in self.packs]
            with self._chunks() as chunk:
                for pack in self.packs:
                    place = self._slot(chunk, "x", pack)
                    place.store(place.load() * scales[pack])

    # Moving between the lanes of coordinates and the lanes of replicates or samples.

    def _segment(self, vector: Vector, k: int) -> Vector:
        """The k-th run of lanes, each repeated over its coordinates."""
        width = self.layout.width
        return vector.shuffled([(k * LANES + lane) // width for lane in range(LANES)])

    def _replicate_sums(self, vectors: Sequence[Vector]) -> Operand:
        return total(vectors[0]) if self.layout.across_samples else segment_sums(vectors)

    def _batch_sum(self, name: str) -> Operand:
        vector = self.sums[name].get()
        return total(vector) if self.layout.across_samples else vector

    def _norms2(self, part: Callable[[Any, int], Operand]) -> Operand:
        sums = [Cell(self.builder, self.zero) for _ in self.packs]
        with self._chunks() as chunk:
            for pack in self.packs:
                vector = part(chunk, pack)
                sums[pack].add(vector * vector)
        return self._replicate_sums([cell.get() for cell in sums])

    # Memory.

    @contextmanager
    def _chunks(self, prefetch: bool = False) -> Iterator[Any]:
        with cgutils.for_range(self.builder, self.chunk_count) as loop:
            for row in self.next_rows if prefetch else ():
                row.plus(loop.index, self.layout.width).prefetch()
            yield loop.index

    def _array(self, name: Argument, element: Any = DOUBLE) -> Pointer:
        return Pointer.at(self.builder, self.numbers[name], element)

    def _row(self, chunk: Any, k: int) -> Vector:
        width = self.layout.width
        rows = self.rows[k * LANES // width : (k + 1) * LANES // width]
        return joined([row.plus(chunk, width).load(width) for row in rows])

    def _gather(self, name: Argument) -> Vector:
        return from_scalars(self.builder, [self._array(name)[index] for index in self.indices])

    def _slot(self, chunk: Any, name: str, pack: int) -> Pointer:
        return self._place(self.state, self.spec.slots, chunk, name, pack)

    def _gradient_sum(self, chunk: Any, name: str, pack: int) -> Pointer:
        return self._place(self.gradient_sums, tuple(self.spec.method.gradients), chunk, name, pack)

    def _place(
        self, base: Pointer, names: tuple[str, ...], chunk: Any, name: str, pack: int
    ) -> Pointer:
        offset = (names.index(name) * len(self.packs) + pack) * LANES
        return base.plus(chunk, len(names) * len(self.packs) * LANES) + offset

    def _tally(self, name: str, amount: Operand) -> None:
        tallies = self._array(Argument.TALLIES).plus(self.group, len(TALLIES) * LANES)
        place = tallies + TALLIES.index(name) * LANES
        place.store(place.load() + amount)


def _dot(terms: Sequence[tuple[Vector, Vector]]) -> Operand:
    result = terms[0][0] * terms[0][1]
    for a, b in terms[1:]:
        result = result + a * b
    return result
