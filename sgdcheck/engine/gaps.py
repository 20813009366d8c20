"""The loss of every row at many points, compiled. On tall data it is most of a run's work."""

from typing import Any

import numpy as np
from numba.core import cgutils

from sgdcheck.arrays import Floats
from sgdcheck.engine.emitting import emitted
from sgdcheck.engine.memory import Cell, Pointer
from sgdcheck.engine.monitor import Monitor
from sgdcheck.engine.vectors import DOUBLE, INT64, lift
from sgdcheck.problems.losses import Loss
from sgdcheck.problems.problem import Summation

# Several of the processor's vectors at once, since each function is a long chain of operations.
_LANES = 32


def compiled_summation(loss: Loss, monitor: Monitor) -> Summation:
    def emit(builder: Any, changes: Any, anchors: Any, sums: Any, points: Any, rows: Any) -> None:
        changes, anchors, sums = (
            Pointer.at(builder, at, DOUBLE) for at in (changes, anchors, sums)
        )
        count = len(loss.anchors(np.zeros(1), np.ones(1)))
        with cgutils.for_range(builder, points) as point:
            total = Cell(builder, lift(builder, 0.0, _LANES))
            with cgutils.for_range(builder, builder.udiv(rows, INT64(_LANES))) as run:
                change = changes.plus(point.index, rows).plus(run.index, _LANES).load(_LANES)
                own = [
                    anchors.plus(k, rows).plus(run.index, _LANES).load(_LANES) for k in range(count)
                ]
                total.add(loss.difference(change, *own))
            sums.plus(point.index, _LANES).store(total.get())

    kernel = emitted(emit, f"gaps {loss!r}", [loss], f"the gap of {loss.name}", monitor).ctypes

    def summation(changes: Floats, anchors: Floats) -> Floats:
        sums, (points, rows) = np.empty((len(changes), _LANES)), changes.shape
        kernel(changes.ctypes.data, anchors.ctypes.data, sums.ctypes.data, points, rows)
        if left := rows % _LANES:
            sums[:, :left] += loss.difference(changes[:, -left:], *anchors[:, -left:])
        return np.asarray(sums.sum(axis=1))

    return summation
