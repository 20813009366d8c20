"""How a kernel reaches its arguments and the rows that were drawn."""

from typing import Any

from sgdcheck.engine.layout import Argument, Lanes, Spec
from sgdcheck.engine.memory import Pointer, transposed
from sgdcheck.engine.vectors import DOUBLE, INT64, LANES, Vector, from_scalars


class Arguments:
    def __init__(self, spec: Spec, builder: Any, address: Any) -> None:
        self.builder = builder
        table = Pointer.at(builder, address, INT64)
        self.numbers = {name: table[name.value] for name in Argument}
        self.chunks = INT64(spec.chunks) if spec.chunks else self.numbers[Argument.CHUNKS]
        self.row_length = builder.mul(self.chunks, INT64(spec.layout.width))
        if spec.chunks:
            self.row_length = INT64(spec.layout.row_length(spec.chunks * spec.layout.width))

    def array(self, name: Argument, element: Any = DOUBLE) -> Pointer:
        return Pointer.at(self.builder, self.numbers[name], element)


class Draw:
    """The rows behind one vector of margins."""

    def __init__(self, spec: Spec, arguments: Arguments, place: Pointer) -> None:
        self.spec, self.arguments, self.lanes = spec, arguments, spec.layout.lanes
        self.indices = self._indices(place)
        self.rows = self._rows(self.indices)
        self.next_rows: list[Pointer] = []
        if spec.prefetch:
            self._look_ahead(place)
        if self.lanes is Lanes.REPLICATES:
            *self.columns, self.targets = transposed(self.rows, (spec.chunks or 0) + 1)
        else:
            self.targets = self.gather(Argument.TARGETS)
        # For each gradient, the loss's slopes.
        self.slopes: dict[str, Vector] = {}

    def row(self, chunk: Any, strand: int) -> Vector:
        if self.lanes is Lanes.REPLICATES:
            return self.columns[int(chunk)]
        return self.rows[strand].plus(chunk, self.spec.layout.width).load()

    def gather(self, name: Argument) -> Vector:
        values = [self.arguments.array(name)[index] for index in self.indices]
        return from_scalars(self.arguments.builder, values * (LANES // len(values)))

    def prefetch(self, chunk: Any) -> None:
        """Start loading this chunk of the rows that come next."""
        if self.lanes is not Lanes.REPLICATES or chunk % LANES == 0:
            for row in self.next_rows:
                row.plus(chunk, self.spec.layout.width).prefetch()

    def _look_ahead(self, place: Pointer) -> None:
        following = self._indices(place + self.spec.layout.stride)
        self.next_rows = self._rows(following)
        if self.lanes is not Lanes.REPLICATES:
            for index in following:
                (self.arguments.array(Argument.TARGETS) + index).prefetch()

    def _indices(self, place: Pointer) -> list[Any]:
        stride = 1 if self.lanes is Lanes.SAMPLES else self.spec.index_stride
        lanes = range(1 if self.lanes is Lanes.COORDINATES else LANES)
        return [self.arguments.builder.zext(place[lane * stride], INT64) for lane in lanes]

    def _rows(self, indices: list[Any]) -> list[Pointer]:
        rows = self.arguments.array(Argument.ROWS)
        starts = [rows.plus(index, self.arguments.row_length) for index in indices]
        if self.lanes is Lanes.COORDINATES:
            return [starts[0] + LANES * pack for pack in range(self.spec.layout.packs)]
        return starts
