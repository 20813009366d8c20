"""The expected curve itself, from the first and second moments of the iterates.

On free least squares a linear rule is s ← As + u·g, with g taken at p·s. In the eigenvectors of
the Hessian, the mean gradient acts on each coordinate alone, and only its noise mixes them.
"""

from dataclasses import dataclass

import numpy as np

from sgdcheck.arrays import Floats, Ints
from sgdcheck.curves import Runs
from sgdcheck.engine.measuring import runs_until_broken
from sgdcheck.engine.moments import moment_recursion
from sgdcheck.engine.monitor import Monitor
from sgdcheck.experiment.experiment import Experiment
from sgdcheck.experiment.optimizer import Builtin
from sgdcheck.methods import Step
from sgdcheck.problems.objective import triangular_factor


@dataclass(frozen=True)
class _Noise:
    """The gradient of one draw, at an error e in the eigenvectors' coordinates."""

    basis: Floats
    eigenvalues: Floats
    # Its mean is curvatures·e + offset + ridge·(e + x*). The last term has no noise.
    ridge: float
    curvatures: Floats
    offset: Floats
    # With S the packed upper triangle of E[(e, 1)(e, 1)ᵀ], the second moment of its loss term is
    # FᵀFS in the same packing, plus K + Kᵀ with K = coupling·S·(I, x*)ᵀ.
    features: Floats
    coupling: Floats
    minimiser: Floats


def expectation(experiment: Experiment, monitor: Monitor) -> Runs:
    code = experiment.optimizer.builtin
    assert code is not None
    noise = _noise(experiment, code)
    runs = experiment.horizons
    if experiment.iterate.last_half:
        # Each mean starts at a step of its own.
        runs = [(horizon, one) for horizon, some in runs for one in some[:, np.newaxis]]
    with np.errstate(all="ignore"):
        values = [value for run in runs for value in _run(experiment, code, noise, *run, monitor)]
    return runs_until_broken(experiment.checkpoints, np.array([values]), None)


def _noise(experiment: Experiment, code: Builtin) -> _Noise:
    problem = experiment.problem
    eigenvalues, basis = np.linalg.eigh(problem.spectrum.factor.T @ problem.spectrum.factor)
    eigenvalues = np.maximum(eigenvalues, 0)
    minimiser, ridge = problem.optimum.x @ basis, problem.l2 + code.weight_decay
    rows = np.column_stack([problem.rows @ basis, problem.optimum.margins - problem.targets])
    chances, scales = np.full(problem.samples, 1 / problem.samples), np.ones(problem.samples)
    if experiment.optimizer.batches.sampling == "row_norm":
        chances = problem.row_norms2 / problem.row_norms2.sum()
        scales = np.divide(1, problem.row_norms2, out=0 * scales, where=chances > 0)
    mean_scale = chances @ scales
    spread = scales - mean_scale
    # The ridge term is noisy only where rows are scaled differently.
    point = np.column_stack([np.eye(problem.dim), minimiser])
    coupling = ridge * (rows[:, :-1].T * (chances * scales * spread)) @ rows
    coupling += ridge**2 * (chances @ spread**2) / 2 * point
    first, second = np.triu_indices(problem.dim + 1)
    features: Floats = np.zeros((0, len(first)))
    for begin in range(
        0, problem.samples * (experiment.optimizer.batches.sampling != "full"), 4096
    ):
        some = slice(begin, begin + 4096)
        weights = (np.sqrt(chances) * scales)[some, np.newaxis]
        features = np.vstack([features, weights * rows[some, first] * rows[some, second]])
        if len(features) > len(first):
            features = triangular_factor(features)
    loss_scale = chances @ (scales * problem.row_norms2) / max(problem.row_norms2.mean(), 1e-300)
    offset = (chances * scales * rows[:, -1]) @ rows[:, :-1]
    return _Noise(
        basis,
        eigenvalues,
        mean_scale * ridge,
        loss_scale * eigenvalues,
        offset,
        np.ascontiguousarray(features),
        coupling if np.ptp(scales) and ridge else np.zeros((0, 0)),
        minimiser,
    )


def _linear_rule(code: Builtin, numbers: dict[str, Floats], steps: int) -> tuple[Floats, ...]:
    """A, u and p at each step, found by running the rule on unit vectors."""
    names = ("x", *code.method.buffers)
    units = np.broadcast_to(
        np.eye(len(names) + 1)[..., np.newaxis], (len(names) + 1,) * 2 + (steps,)
    )
    step = Step(**numbers, **dict(zip(names, units, strict=False)), g=units[-1], row_norm2=1.0)
    code.method.look_ahead(step)
    point = getattr(step, code.method.gradients["g"])
    code.method.update(step)
    after = np.array([getattr(step, name) for name in names]).transpose(2, 0, 1)
    return after[:, :, :-1], after[:, :, -1], point[:-1].T


def _run(
    experiment: Experiment,
    code: Builtin,
    noise: _Noise,
    horizon: int,
    checkpoints: Ints,
    monitor: Monitor,
) -> list[float]:
    problem, iterate = experiment.problem, experiment.iterate
    advance = moment_recursion(monitor)
    live = _live_vectors(code, horizon, problem.samples)
    size = len(live) + (iterate.weight is not None)
    start = code.begin(problem, horizon)
    resting = code.begin(problem, horizon, problem.optimum.x)
    mean = np.zeros((size, problem.dim))
    for row, name in enumerate(np.array(("x", *code.method.buffers))[live]):
        mean[row] = (getattr(start, name) - getattr(resting, name)) @ noise.basis
    covariance = np.zeros((size, size, problem.dim, problem.dim))
    stretch = int(np.clip(2e8 // (noise.features.size + size * covariance.size), 1, 2**14))
    values, step, weight = [], 0, 0.0
    for checkpoint in checkpoints:
        while step < checkpoint:
            t = np.arange(step, min(step + stretch, checkpoint), dtype=np.float64)
            numbers = code.coefficients(t, horizon, problem.samples)
            rule, gains, points = _linear_rule(code, numbers, len(t))
            transition = np.zeros((len(t), size, size))
            transition[:, : len(live), : len(live)] = rule[:, live][:, :, live]
            if (weights := experiment.weights(t, horizon)) is not None:
                weights = weights * (t >= checkpoint // 2 * iterate.last_half)
                transition[:, -1, 0], transition[:, -1, -1] = weights, 1
                weight += weights.sum()
            padding = [(0, 0), (0, size - len(live))]
            batches = experiment.optimizer.batches
            shares = batches.variance_share(batches.sizes(t, horizon))
            advance(
                transition,
                np.ascontiguousarray(np.pad(gains[:, live], padding)),
                np.ascontiguousarray(np.pad(points[:, live], padding)),
                shares,
                noise.ridge,
                noise.curvatures,
                noise.offset,
                noise.features,
                noise.coupling,
                noise.minimiser,
                mean,
                covariance,
            )
            step += len(t)
            monitor.advance(len(t))
        mix = _measured_mix(experiment, size, step, horizon, weight)
        spread = np.einsum("a,b,abii->i", mix, mix, covariance)
        values.append(_metric(experiment, noise, mix @ mean, spread))
    return values


def _live_vectors(code: Builtin, horizon: int, samples: int) -> Ints:
    """x, and the buffers that can reach it."""
    t = np.linspace(0, horizon - 1, 16).round()
    rule, _, points = _linear_rule(code, code.coefficients(t, horizon, samples), len(t))
    varies = any(schedule.uses_t for name, schedule in code.schedules.items() if name != "lr")
    others = np.abs(rule).sum(axis=0) * (1 - np.eye(rule.shape[1]))
    live = others.any(axis=0) | points.any(axis=0) | varies
    live[0] = True
    return np.flatnonzero(live)


def _measured_mix(
    experiment: Experiment, size: int, step: int, horizon: int, weight: float
) -> Floats:
    """The measured point as a combination of the state's vectors: x first, the sum last."""
    mix = np.zeros(size)
    own = experiment.weights(np.array([float(step)]), horizon)
    if own is None or not weight:
        mix[0] = 1
        return mix
    mix[0], mix[-1] = own[0] * experiment.iterate.after_step, 1
    return np.asarray(mix / (weight + mix[0]))


def _metric(experiment: Experiment, noise: _Noise, mean: Floats, variances: Floats) -> float:
    problem = experiment.problem
    at_mean = problem.measure(experiment.metric, (problem.optimum.x + noise.basis @ mean)[None])
    # Noise lies along the rows, so none of it falls in the set of minimisers.
    curvatures = (noise.eigenvalues + problem.l2) / 2 if experiment.metric == "gap" else 1.0
    return float(at_mean[0] + np.sum(curvatures * variances))
