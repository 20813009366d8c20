"""Which kernel suits an experiment. The sizes here fit current processors."""

from sgdcheck.engine.driver import INDEX_PADDING
from sgdcheck.engine.layout import ROWS_AT_ONCE, Lanes, Layout, Spec
from sgdcheck.engine.vectors import LANES
from sgdcheck.experiment.experiment import Experiment
from sgdcheck.methods import Method
from sgdcheck.problems.domains import Ball, Box, Domain
from sgdcheck.problems.problem import Problem

_FIRST_CACHE_BYTES = 24_000
_SECOND_CACHE_BYTES = 700_000
_LAST_CACHE_BYTES = 16_000_000
_INDICES_AT_ONCE = 128
_MAX_INTERLEAVED = 8
_UNROLLED_DIMENSIONS = 32
# Where one layout overtakes another.
_FEW_DIMENSIONS = 2 * LANES - 1
_MANY_DIMENSIONS = 160
_MANY_SAMPLES = 6


def spec_for(experiment: Experiment, method: Method, coefficients: tuple[str, ...]) -> Spec:
    problem, batches = experiment.problem, experiment.optimizer.batches
    layout = Layout(lanes := _lanes(experiment, method))
    chunks, row_bytes = layout.chunks(problem.dim), 8 * layout.row_length(problem.dim)
    across = lanes is Lanes.SAMPLES
    # Eight long rows and the eight fetched ahead would push each other out of the cache.
    crowded = across and ROWS_AT_ONCE * row_bytes > _FIRST_CACHE_BYTES
    # Narrow vectors keep a batch's loads so busy that fetching ahead pays only from memory.
    cache = _LAST_CACHE_BYTES if across and LANES < ROWS_AT_ONCE else _SECOND_CACHE_BYTES
    # Two vectors of samples make twice the code.
    unrolled = chunks * max(layout.width, layout.stride) <= _UNROLLED_DIMENSIONS
    even = batches.smallest == batches.largest and batches.largest % layout.stride == 0
    indices = max(_INDICES_AT_ONCE, 1 << (batches.largest - 1).bit_length())
    return Spec(
        method,
        problem.loss,
        layout,
        coefficients,
        projected_domain(problem).kind,
        chunks=chunks if lanes is Lanes.REPLICATES or unrolled else None,
        index_stride=indices + INDEX_PADDING,
        one_sample=batches.largest == 1,
        ragged=across and not even,
        prefetch=problem.samples * row_bytes > cache and not crowded,
        two_passes=batches.largest == 1 and _waits(problem, method, lanes),
        regret=experiment.metric == "average_regret",
    )


def projected_domain(problem: Problem) -> Domain:
    """In one dimension a ball is a box, which needs no root."""
    if isinstance(problem.domain, Ball) and problem.dim == 1:
        reach = problem.domain.half_widths(1)
        return Box(-reach, reach)
    return problem.domain


def interleaved_groups(spec: Spec, dim: int) -> int:
    """Several groups take turns at each step, so that one's latency hides another's."""
    layout = spec.layout
    rows = layout.group * layout.stride * (1 + spec.prefetch)
    group_bytes = 8 * layout.row_length(dim) * (rows + layout.group * len(spec.slots))
    # A large batch is enough work to overlap, and its indices take room.
    by_indices = _SECOND_CACHE_BYTES // (16 * layout.group * spec.index_stride)
    return max(min(_FIRST_CACHE_BYTES // group_bytes, by_indices, _MAX_INTERLEAVED), 1)


def _waits(problem: Problem, method: Method, lanes: Lanes) -> bool:
    """Whether a long update would wait for a slow loss, and needs only one slope from it."""
    long = lanes is Lanes.BLOCKS or (lanes is Lanes.REPLICATES and len(method.buffers) > 1)
    return long and not problem.quadratic and len(method.gradients) == 1 and not method.readings


def _lanes(experiment: Experiment, method: Method) -> Lanes:
    dim, batches = experiment.problem.dim, experiment.optimizer.batches
    if method.row_buffer:
        return Lanes.BLOCKS
    if batches.largest > 1 and batches.sampling == "full":
        return Lanes.SAMPLES
    if dim <= _FEW_DIMENSIONS:
        return Lanes.REPLICATES
    if batches.largest >= _MANY_SAMPLES:
        return Lanes.SAMPLES
    return Lanes.COORDINATES if dim >= _MANY_DIMENSIONS else Lanes.BLOCKS
