"""The fused step: margins, loss, rule, projection and averaging, emitted for one Spec."""

from collections.abc import Callable, Iterator, Sequence
from itertools import product
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils

from sgdcheck.arrays import Operand
from sgdcheck.engine.emitting import emitted
from sgdcheck.engine.layout import TALLIES, Argument, Lanes, Spec
from sgdcheck.engine.memory import Cell, Pointer
from sgdcheck.engine.monitor import Monitor
from sgdcheck.engine.rows import Arguments, Draw
from sgdcheck.engine.vectors import (
    DOUBLE,
    INT32,
    INT64,
    LANES,
    Vector,
    call_on_lanes,
    from_scalars,
    joined,
    lane_sums,
    lift,
    parted,
    splat,
    total,
)
from sgdcheck.methods import Step


def kernel_address(spec: Spec, monitor: Monitor) -> int:
    """Of kernel(arguments, first_step, last_step, first_group, last_group); ends are exclusive."""

    def emit(builder: Any, arguments: Any, *ranges: Any) -> None:
        _Emitter(spec, builder, arguments).run(*ranges)

    what = f"{spec.method.kind} on {spec.loss.name}"
    return int(emitted(emit, repr(spec), (spec.method, spec.loss), what, monitor).address)


class _Emitter:
    """Loops over `self._chunks()` may be loops of the kernel; other Python loops are unrolled."""

    # The row of a step with one sample.
    draw: Draw

    def __init__(self, spec: Spec, builder: Any, arguments: Any) -> None:
        self.spec, self.layout, self.builder = spec, spec.layout, builder
        self.lanes = spec.layout.lanes
        self.arguments = Arguments(spec, builder, arguments)
        self.packs = range(self.layout.packs)
        # The vectors of rows that meet one chunk of the state.
        self.strands = range(LANES) if self.lanes is Lanes.SAMPLES else self.packs
        # Only −0 is an identity of addition that LLVM may drop.
        self.zero = lift(builder, -0.0)
        self.gradient_sums = self.arguments.array(Argument.GRADIENTS)
        if spec.chunks:
            # On the stack, the batch's gradient ends up in registers.
            size = spec.chunks * len(spec.method.gradients) * len(self.packs)
            self.gradient_sums = Pointer.on_stack(builder, size)

    def run(self, first_step: Any, end: Any, first_group: Any, last_group: Any) -> None:
        builder, spec = self.builder, self.spec
        position = Cell(builder, INT64(0))
        with cgutils.for_range(builder, end, start=first_step) as steps:
            table = self.arguments.array(Argument.TABLE) + steps.index
            stride = self.arguments.numbers[Argument.TABLE_STRIDE]
            self.given: dict[str, Operand] = {
                name: splat(builder, table.plus(stride, row)[0])
                for row, name in enumerate(spec.coefficients)
            }
            sizes = self.arguments.array(Argument.SIZES, INT64)
            self.size = INT64(1) if spec.one_sample else sizes[steps.index]
            self.share = 1 / splat(builder, builder.sitofp(self.size, DOUBLE))
            indices = self.arguments.array(Argument.INDICES, INT32) + position.get()
            for own in self._groups(first_group, last_group, indices):
                self._evaluate(own)
                if spec.two_passes:
                    self._tallied("slope").store(self.draw.slopes["g"])
                else:
                    self._update(self._readings())
            if spec.two_passes:
                for own in self._groups(first_group, last_group, indices):
                    self.draw = Draw(spec, self.arguments, own)
                    self.draw.slopes["g"] = self._tallied("slope").load()
                    self._update({})
            if spec.domain == "ball":
                # In a loop of their own, the groups' slow roots overlap.
                for _ in self._groups(first_group, last_group, indices):
                    self._shrink_to_ball(self._tallied("norm2").load())
            position.set(builder.add(position.get(), self.size))

    def _groups(self, first: Any, last: Any, indices: Pointer) -> Iterator[Pointer]:
        """Enters each group, and gives its drawn rows."""
        with cgutils.for_range(self.builder, last, start=first) as loop:
            self.group, size = loop.index, len(self.spec.slots) * len(self.packs) * LANES
            self.state = self.arguments.array(Argument.STATE).plus(
                self.group, self.arguments.chunks, size
            )
            earlier = self.builder.sub(self.group, first)
            yield indices.plus(earlier, self.spec.index_stride * self.layout.group)

    def _evaluate(self, indices: Pointer) -> None:
        spec, method = self.spec, self.spec.method
        for chunk in self._chunks():
            for pack in self.packs:
                self._apply(method.look_ahead, chunk, pack, {})
        self.sums = {name: Cell(self.builder, self.zero) for name in ("loss", "regret", "margin")}
        if spec.one_sample:
            (self.draw,) = self._differentiate([indices])
        else:
            self._accumulate_batch(indices)
        # An x that is not finite shows in any margin.
        margin: Operand = self.sums["margin"].get()
        self._tally("finite_steps", np.where(np.abs(margin) < np.inf, 1.0, -0.0))
        if spec.regret:
            self._tally("regret", self._batch_mean("regret") + self._ridge_value())

    # The rows and the slopes of the loss.

    def _differentiate(self, places: Sequence[Pointer], used: Operand = None) -> list[Draw]:
        """The draws' lanes lie side by side; those that are not `used` count for nothing."""
        spec, draws = self.spec, [Draw(self.spec, self.arguments, place) for place in places]

        def counted(vector: Operand) -> list[Vector]:
            vector = vector if used is None else np.where(used, vector, 0.0)
            return parted(vector)

        needs_value = spec.regret or "loss" in spec.method.readings
        points = sorted({*spec.method.gradients.values(), *["x"] * needs_value})
        margins, targets = self._margins(draws, points), joined([draw.targets for draw in draws])
        self.sums["margin"].set(margins[spec.method.gradients["g"]][0])
        for name, point in spec.method.gradients.items():
            slopes = counted(self._loss("slope", joined(margins[point]), targets))
            for draw, slope in zip(draws, slopes, strict=True):
                draw.slopes[name] = slope
        if needs_value:
            value = self._loss("value", joined(margins["x"]), targets)
            self.sums["loss"].add(sum(counted(value), self.zero))
            if spec.regret:
                optimal = joined([draw.gather(Argument.OPTIMAL_LOSSES) for draw in draws])
                self.sums["regret"].add(sum(counted(value - optimal), self.zero))
        return draws

    def _margins(self, draws: Sequence[Draw], points: list[str]) -> dict[str, list[Vector]]:
        """At each point, a vector for each draw."""
        sums = {
            key: [Cell(self.builder, self.zero) for _ in self.strands]
            for key in product(points, draws)
        }
        for chunk in self._chunks():
            for draw, strand in product(draws, self.strands):
                row, pack = draw.row(chunk, strand), strand % len(self.packs)
                for point in points:
                    sums[point, draw][strand].add(row * self._slot(chunk, point, pack).load())
        collect = lane_sums if self.lanes is Lanes.SAMPLES else self._replicate_sums
        vectors = {key: collect([cell.get() for cell in cells]) for key, cells in sums.items()}
        return {point: [vectors[point, draw] for draw in draws] for point in points}

    def _loss(self, part: str, margins: Vector, targets: Vector) -> Operand:
        if self.spec.loss.traceable:
            return getattr(self.spec.loss, part)(margins, targets)
        address = self.arguments.numbers[Argument[f"LOSS_{part.upper()}"]]
        kind = ir.FunctionType(DOUBLE, [DOUBLE, DOUBLE]).as_pointer()
        return call_on_lanes(self.builder.inttoptr(address, kind), margins, targets)

    def _accumulate_batch(self, indices: Pointer) -> None:
        builder = self.builder
        for chunk in self._chunks():
            for name in self.spec.method.gradients:
                for pack in self.packs:
                    self._gradient_sum(chunk, name, pack).store(self.zero)
        stride = self.layout.stride
        with cgutils.for_range_slice(builder, INT64(0), self.size, INT64(stride)) as (sample, _):
            left = builder.sitofp(builder.sub(self.size, sample), DOUBLE)
            offsets = from_scalars(builder, [DOUBLE(offset) for offset in range(stride)])
            used = offsets < splat(builder, left, stride) if self.spec.ragged else None
            places = [indices + sample + first for first in range(0, stride, LANES)]
            self._add_gradient(self._differentiate(places, used))

    def _add_gradient(self, draws: Sequence[Draw]) -> None:
        for chunk in self._chunks():
            for draw in draws:
                draw.prefetch(chunk)
            for name in self.spec.method.gradients:
                for pack in self.packs:
                    place = self._gradient_sum(chunk, name, pack)
                    own = product(draws, self.strands[pack :: len(self.packs)])
                    terms = (self._term(draw, chunk, name, strand) for draw, strand in own)
                    place.store(place.load() + sum(terms, self.zero))

    def _term(self, draw: Draw, chunk: Any, name: str, strand: int) -> Operand:
        return self._spread(draw.slopes[name], strand) * draw.row(chunk, strand)

    def _gradient(self, chunk: Any, name: str, pack: int) -> Operand:
        if self.spec.one_sample:
            gradient = self._term(self.draw, chunk, name, pack)
        else:
            gradient = self.share * self._gradient_sum(chunk, name, pack).load()
        if "ridge" not in self.given:
            return gradient
        point = self._slot(chunk, self.spec.method.gradients[name], pack).load()
        return gradient + self.given["ridge"] * point

    def _readings(self) -> dict[str, Operand]:
        ways: dict[str, Callable[[], Operand]] = {
            "loss": lambda: self._batch_mean("loss") + self._ridge_value(),
            "grad_norm2": lambda: self._norms2(lambda c, pack: self._gradient(c, "g", pack)),
            "row_norm2": lambda: self.draw.gather(Argument.ROW_NORMS2),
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
        spread = [{name: self._spread(v, k) for name, v in readings.items()} for k in self.packs]
        norms2 = [Cell(self.builder, self.zero) for _ in self.packs]
        for chunk in self._chunks():
            if spec.one_sample:
                self.draw.prefetch(chunk)
            for pack in self.packs:

                def update(s: Step, chunk: Any = chunk, pack: int = pack) -> None:
                    if spec.averaged:
                        s.sum = s.sum + s.mean_weight * s.x
                    spec.method.update(s)
                    if spec.domain == "box":
                        s.x = self._clipped(s.x, chunk, pack)
                    if spec.domain == "ball":
                        norms2[pack].add(s.x * s.x)

                gradients = {g: self._gradient(chunk, g, pack) for g in spec.method.gradients}
                self._apply(update, chunk, pack, gradients | spread[pack])
        if spec.domain == "ball":
            self._tallied("norm2").store(self._replicate_sums([cell.get() for cell in norms2]))

    def _apply(
        self, rule: Callable[[Step], None], chunk: Any, pack: int, inputs: dict[str, Operand]
    ) -> None:
        """Run the rule on one vector of the state, and store what it assigns."""
        places = {name: self._slot(chunk, name, pack) for name in self.spec.slots}
        if self.spec.method.row_buffer and inputs:
            replicate = self.builder.add(self.builder.mul(self.group, INT64(LANES)), INT64(pack))
            own = self.arguments.array(Argument.ROW_BUFFER).plus(
                replicate, self.arguments.numbers[Argument.SAMPLES], self.arguments.row_length
            )
            row = own.plus(self.draw.indices[pack], self.arguments.row_length)
            places[self.spec.method.row_buffer] = row.plus(chunk, LANES)
        before = {name: place.load() for name, place in places.items()}
        state = Step(**self.given, **before, **inputs)
        rule(state)
        for name, place in places.items():
            if getattr(state, name) is not before[name]:
                place.store(lift(self.builder, getattr(state, name)))

    def _clipped(self, x: Operand, chunk: Any, pack: int) -> Operand:
        # The replicates of a block share one vector of limits.
        pack *= self.lanes is not Lanes.BLOCKS
        limits, names = self.arguments.array(Argument.LIMITS), ("low", "high")
        ends: list[Operand] = [self._place(limits, names, chunk, end, pack).load() for end in names]
        # 0·x keeps an overflow from coming out as a corner.
        return np.minimum(np.maximum(x, ends[0]), ends[1]) + 0 * x

    def _shrink_to_ball(self, norms2: Operand) -> None:
        radius = self.given["radius"]
        outside = norms2 > radius * radius
        with self.builder.if_then(outside.any()):
            scale: Operand = np.where(outside, radius / np.sqrt(norms2) + 0 * norms2, 1.0)
            scales = [self._spread(scale, pack) for pack in self.packs]
            for chunk in self._chunks():
                for pack in self.packs:
                    place = self._slot(chunk, "x", pack)
                    place.store(place.load() * scales[pack])

    # Moving between the lanes of coordinates and the lanes of replicates or samples.

    def _spread(self, vector: Vector, strand: int) -> Vector:
        """The number that belongs to a strand, in all its lanes."""
        own_lane = self.lanes in (Lanes.BLOCKS, Lanes.SAMPLES)
        return vector.shuffled([strand] * LANES) if own_lane else vector

    def _replicate_sums(self, packs: Sequence[Vector]) -> Operand:
        return lane_sums(packs) if self.layout.group > 1 else total(packs)

    def _batch_mean(self, name: str) -> Operand:
        vector = self.sums[name].get()
        return self.share * (total([vector]) if self.lanes is Lanes.SAMPLES else vector)

    def _norms2(self, part: Callable[[Any, int], Operand]) -> Operand:
        sums = [Cell(self.builder, self.zero) for _ in self.packs]
        for chunk in self._chunks():
            for pack in self.packs:
                vector = part(chunk, pack)
                sums[pack].add(vector * vector)
        return self._replicate_sums([cell.get() for cell in sums])

    # Memory.

    def _chunks(self) -> Iterator[Any]:
        if self.spec.chunks:
            yield from range(self.spec.chunks)
            return
        with cgutils.for_range(self.builder, self.arguments.chunks) as loop:
            yield loop.index

    def _slot(self, chunk: Any, name: str, pack: int) -> Pointer:
        return self._place(self.state, self.spec.slots, chunk, name, pack)

    def _gradient_sum(self, chunk: Any, name: str, pack: int) -> Pointer:
        return self._place(self.gradient_sums, tuple(self.spec.method.gradients), chunk, name, pack)

    def _place(
        self, base: Pointer, names: tuple[str, ...], chunk: Any, name: str, pack: int
    ) -> Pointer:
        offset = (names.index(name) * len(self.packs) + pack) * LANES
        return base.plus(chunk, len(names) * len(self.packs) * LANES) + offset

    def _tallied(self, name: str) -> Pointer:
        tallies = self.arguments.array(Argument.TALLIES).plus(self.group, len(TALLIES) * LANES)
        return tallies + TALLIES.index(name) * LANES

    def _tally(self, name: str, amount: Operand) -> None:
        place = self._tallied(name)
        place.store(place.load() + amount)
