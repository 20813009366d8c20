"""Replicates of a built-in method on the compiled engine."""

import threading
from weakref import WeakKeyDictionary

import numpy as np

from sgdcheck.arrays import Floats, Ints
from sgdcheck.curves import Breakdown, Runs
from sgdcheck.engine.driver import driver
from sgdcheck.engine.kernel import kernel_address
from sgdcheck.engine.layout import TALLIES, Argument, Lanes, Layout, aligned_zeros
from sgdcheck.engine.measuring import Snapshots, measure, optimal_losses, snapshot_steps
from sgdcheck.engine.monitor import Monitor
from sgdcheck.engine.sampling import SampleStream
from sgdcheck.engine.tuning import interleaved_groups, projected_domain, spec_for
from sgdcheck.engine.vectors import LANES
from sgdcheck.experiment.experiment import Experiment
from sgdcheck.experiment.optimizer import Builtin
from sgdcheck.methods import Step
from sgdcheck.problems.domains import Ball, Box
from sgdcheck.problems.problem import Problem

# A stretch is the steps of one call into compiled code. Ctrl-C is heard between stretches.
_MAX_STRETCH = 2**14
_STRETCH_VALUES = 4e8

_PADDED_ROWS: WeakKeyDictionary[Problem, dict[tuple[int, bool], Floats]] = WeakKeyDictionary()
_PADDING_LOCK = threading.Lock()


def simulate(
    experiment: Experiment, replicates: range, horizon: int, checkpoints: Ints, monitor: Monitor
) -> Runs:
    code = experiment.optimizer.code
    assert isinstance(code, Builtin)
    simulation = _Simulation(experiment, code, replicates, horizon)
    with np.errstate(all="ignore"):
        snapshots, breakdown = simulation.run(snapshot_steps(experiment, checkpoints), monitor)
    return measure(experiment, horizon, checkpoints, snapshots, breakdown, monitor)


def _padded_rows(problem: Problem, layout: Layout) -> Floats:
    with _PADDING_LOCK:
        copies = _PADDED_ROWS.setdefault(problem, {})
        shape = layout.row_length(problem.dim), layout.lanes is Lanes.REPLICATES
        if shape not in copies:
            rows = copies[shape] = aligned_zeros(problem.samples, shape[0])
            rows[:, : problem.dim] = problem.rows
            if layout.lanes is Lanes.REPLICATES:
                rows[:, problem.dim] = problem.targets
        return copies[shape]


class _Simulation:
    def __init__(
        self, experiment: Experiment, code: Builtin, replicates: range, horizon: int
    ) -> None:
        self.experiment, self.code, self.horizon = experiment, code, horizon
        self.problem = problem = experiment.problem
        self.count = len(replicates)
        self.spec = spec_for(experiment, code.method, tuple(self._coefficients(np.zeros(1))))
        self.layout = layout = self.spec.layout
        self.rows = _padded_rows(problem, layout)
        self.chunks = layout.chunks(problem.dim)
        self.groups = -(-self.count // layout.group)
        # The last group is filled up with further replicates, which are then ignored.
        filled = range(replicates.start, replicates.start + self.groups * layout.group)
        self.stream = SampleStream(experiment, filled)
        shape = (self.groups, self.chunks, len(self.spec.slots), layout.group, layout.width)
        self.state = aligned_zeros(*shape)
        self.tallies = aligned_zeros(self.groups, len(TALLIES), LANES)
        self.row_buffer = np.zeros(0)
        self._begin(code.begin(problem, horizon))

    def _begin(self, first: Step) -> None:
        self._store(first)
        if name := self.code.method.row_buffer:
            self.row_buffer = aligned_zeros(self.groups * LANES, *self.rows.shape)
            self.row_buffer[..., : self.problem.dim] = getattr(first, name)

    def _store(self, step: Step) -> None:
        for name in ("x", *self.code.method.buffers):
            self.layout.pack(getattr(step, name), self.state[:, :, self.spec.slots.index(name)])

    def _coefficients(self, t: Floats) -> dict[str, Floats | float]:
        problem = self.problem
        numbers: dict[str, Floats | float] = {}
        numbers |= self.code.coefficients(t, self.horizon, problem.samples)
        if (weights := self.experiment.weights(t, self.horizon)) is not None:
            numbers["mean_weight"] = weights
        if ridge := problem.l2 + self.code.weight_decay:
            numbers |= {"ridge": ridge, "l2": problem.l2}
        if isinstance(ball := projected_domain(problem), Ball):
            numbers["radius"] = ball.radius
        return numbers

    def run(self, marks: Ints, monitor: Monitor) -> tuple[Snapshots, Breakdown | None]:
        spec, layout = self.spec, self.layout
        drive, kernel = driver(monitor), kernel_address(spec, monitor)
        batches = self.experiment.optimizer.batches
        values_per_step = self.groups * layout.group * self.rows.shape[1] * (batches.largest + 4)
        stretch = int(min(max(_STRETCH_VALUES // values_per_step, 1), _MAX_STRETCH, self.horizon))
        table = np.zeros((len(spec.coefficients), stretch + LANES))
        sizes = np.zeros(stretch, dtype=np.int64)
        block = min(interleaved_groups(spec, self.problem.dim), self.groups)
        indices = np.zeros((block * layout.group, spec.index_stride), dtype=np.uint32)
        arguments, _alive = self._arguments(table, sizes, indices)

        measured = 1 + spec.averaged
        saved = np.full((len(marks), *self.state[:, :, :measured].shape), np.nan)
        saved_tallies = np.full((len(marks), *self.tallies.shape), np.nan)
        weights, weight_so_far = np.zeros(len(marks)), 0.0
        # Sums restart with each stretch, which keeps their rounding error small.
        sum_so_far = np.zeros_like(self.state[:, :, 0])
        epoch = self.experiment.epoch if "epoch" in self.code.schedules else None
        step, breakdown = 0, None
        if marks[0] == 0:
            saved[0] = self.state[:, :, :measured]
        while step < self.horizon and breakdown is None:
            end = min(step + stretch, self.horizon, (step // epoch + 1) * epoch if epoch else 2**62)
            t = np.arange(step, end, dtype=np.float64)
            numbers = self._coefficients(t)
            for row, values in enumerate(numbers.values()):
                table[row, : len(t)] = values
            sizes[: len(t)] = batches.sizes(t, self.horizon)
            due = slice(*marks.searchsorted([step, end], "right"))
            drive(
                *self.stream.arguments,
                kernel,
                arguments.ctypes.data,
                layout.group,
                sizes[: len(t)],
                indices,
                marks[due] - step,
                self.state.reshape(self.groups, self.chunks, -1),
                self.tallies.reshape(self.groups, -1),
                saved.reshape(len(marks), self.groups, self.chunks, -1)[due],
                saved_tallies.reshape(len(marks), self.groups, -1)[due],
            )
            self.stream.position += int(sizes[: len(t)].sum())
            breakdown = self._breakdown(end)
            if spec.averaged:
                new = np.asarray(numbers["mean_weight"])
                weights[due] = [weight_so_far + new[: mark - step].sum() for mark in marks[due]]
                weight_so_far += new.sum()
                saved[due, :, :, 1] += sum_so_far
                sum_so_far += self.state[:, :, 1]
                self.state[:, :, 1] = 0
            if epoch and end % epoch == 0:
                self._end_epoch(epoch)
                saved[marks == end, :, :, 0] = self.state[:, :, 0]
            monitor.advance(self.count * (end - step))
            step = end
        points, sums = (self._points(saved[:, :, :, slot]) for slot in (0, -1))
        regrets = self._tally(saved_tallies, "regret")
        return Snapshots(marks, points, sums, weights, regrets), breakdown

    def _arguments(self, table: Floats, sizes: Ints, indices: np.ndarray) -> tuple[Ints, object]:
        """The kernel's table, and the arrays that must outlive its use."""
        problem, gradients = self.problem, len(self.code.method.gradients)
        arrays: dict[Argument, np.ndarray] = {
            Argument.ROWS: self.rows,
            Argument.TARGETS: np.ascontiguousarray(problem.targets),
            Argument.ROW_NORMS2: problem.row_norms2,
            Argument.STATE: self.state,
            Argument.TALLIES: self.tallies,
            Argument.GRADIENTS: aligned_zeros(self.chunks, gradients, self.layout.packs, LANES),
            Argument.ROW_BUFFER: self.row_buffer,
            Argument.INDICES: indices,
            Argument.SIZES: sizes,
            Argument.TABLE: table,
        }
        if self.spec.regret:
            arrays[Argument.OPTIMAL_LOSSES] = optimal_losses(self.experiment)
        if isinstance(box := projected_domain(problem), Box):
            arrays[Argument.LIMITS] = self._limits(box)
        numbers = {name: array.ctypes.data for name, array in arrays.items()}
        numbers[Argument.LOSS_VALUE], numbers[Argument.LOSS_SLOPE] = problem.loss.addresses()
        numbers |= {
            Argument.CHUNKS: self.chunks,
            Argument.SAMPLES: problem.samples,
            Argument.TABLE_STRIDE: table.shape[1],
        }
        return np.array([numbers.get(name, 0) for name in Argument], dtype=np.int64), arrays

    def _limits(self, box: Box) -> Floats:
        limits = aligned_zeros(1, self.chunks, 2, self.layout.group, self.layout.width)
        self.layout.pack(box.low, limits[:, :, 0])
        self.layout.pack(box.high, limits[:, :, 1])
        return limits

    def _breakdown(self, step: int) -> Breakdown | None:
        finite_steps = int(self._tally(self.tallies, "finite_steps").min())
        if finite_steps < step:
            return Breakdown.diverged(max(finite_steps, 1))
        # A buffer can overflow while x stays finite.
        if np.isfinite(self.state).all():
            return None
        finite = np.isfinite(self._points(np.moveaxis(self.state, 2, 0))).all()
        return None if finite else Breakdown.diverged(step, exactly=False)

    def _end_epoch(self, epoch: int) -> None:
        slots = self.layout.unpacked(np.moveaxis(self.state, 2, 0), self.problem.dim).copy()
        step = Step(epoch=epoch, **dict(zip(self.spec.slots, slots, strict=True)))
        decay = self.code.weight_decay
        self.code.method.end_epoch(step, lambda x: self.problem.gradient(x) + decay * x)
        self._store(step)

    def _points(self, packed: Floats) -> Floats:
        return self.layout.unpacked(packed, self.problem.dim)[..., : self.count, :]

    def _tally(self, tallies: Floats, name: str) -> Floats:
        lanes = tallies[..., TALLIES.index(name), : self.layout.group]
        return lanes.reshape(*lanes.shape[:-2], -1)[..., : self.count]
