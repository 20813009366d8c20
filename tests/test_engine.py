"""The compiled engine against plain NumPy loops on the same samples."""

import itertools
import os
import subprocess
import sys
import tracemalloc
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.special import expit
from support import drawn_batches, plan_one, run_one, simulated

from sgdcheck.engine.monitor import Monitor
from sgdcheck.engine.vectors import LANES
from sgdcheck.foreign.oracle import Oracle
from sgdcheck.foreign.reference import builtin_steps
from sgdcheck.methods import METHODS
from sgdcheck.problems.losses import LOSSES
from sgdcheck.study.units import Unit, perform

DOMAINS = {
    "free": None,
    "ball": {"kind": "ball", "radius": 0.4},
    "box": {"kind": "box", "low": -0.1, "high": 0.3},
}


def plain_sgd(experiment, replicate, lr):
    """The iterates and the running regret, with nothing of the engine but its samples."""
    problem = experiment.problem
    logistic = problem.loss.kind == "logistic"

    def f(x, rows=slice(None)):
        z, b = problem.rows[rows] @ x, problem.targets[rows]
        losses = np.logaddexp(0, -b * z) if logistic else (z - b) ** 2 / 2
        return losses.mean() + problem.l2 * (x @ x) / 2

    path, regrets = [problem.start], []
    for t, rows in enumerate(drawn_batches(experiment, replicate)):
        x, a, b = path[-1], problem.rows[rows], problem.targets[rows]
        regrets.append(f(x, rows) - f(problem.optimum.x, rows))
        slopes = -b * expit(-b * (a @ x)) if logistic else a @ x - b
        x = x - lr(t) * (slopes @ a / len(rows) + problem.l2 * x)
        if problem.domain.kind == "ball":
            x = x * min(1, 0.4 / np.linalg.norm(x))
        path.append(np.clip(x, -0.1, 0.3) if problem.domain.kind == "box" else x)
    return np.array(path), np.cumsum(regrets), lambda x: f(x) - problem.optimum.value


def lr(t):
    return 0.1 / np.sqrt(t + 1)


def settings(kind="least_squares", dim=5, l2=0.0, domain="free", steps=300, **optimizer):
    return {
        "problem": {"kind": kind, "samples": 3 * dim + 40, "dim": dim, "l2": l2},
        "domain": DOMAINS[domain],
        "optimizer": {"kind": "sgd", "lr": "0.1/sqrt(t+1)", **optimizer},
        "steps": steps,
    }


@pytest.mark.parametrize(
    ("kind", "dim", "l2", "domain", "batch", "sampling"),
    [
        ("least_squares", 1, 0, "free", 1, "subset"),
        ("least_squares", 2, 0.1, "ball", 3, "replacement"),
        ("least_squares", 3, 0, "box", 1, "reshuffle"),
        ("least_squares", 20, 0, "ball", 1, "subset"),
        ("least_squares", 37, 0.1, "box", 13, "subset"),
        ("least_squares", 7, 0, "free", "1 + t/10", "subset"),
        ("least_squares", 200, 0, "free", 1, "subset"),
        ("logistic", 1, 0, "box", 32, "subset"),
        ("logistic", 1, 0, "ball", 1, "subset"),
        ("logistic", 4, 0, "ball", 1, "subset"),
        ("logistic", 20, 0.1, "ball", 1, "subset"),
        ("logistic", 20, 0.1, "ball", "full", None),
        ("logistic", 11, 0.1, "free", 4, "reshuffle"),
        ("logistic", 200, 0.1, "ball", 9, "replacement"),
    ],
)
def test_sgd_equals_a_plain_loop(kind, dim, l2, domain, batch, sampling):
    experiment = plan_one(**settings(kind, dim, l2, domain, batch=batch, sampling=sampling))
    values = simulated(experiment, 43).values
    for replicate in (0, 5, 42):
        path, _, gap = plain_sgd(experiment, replicate, lr)
        wanted = [gap(path[:T].mean(axis=0)) for T in experiment.checkpoints]
        np.testing.assert_allclose(values[replicate], wanted, rtol=1e-9, atol=1e-14)


MEANS = {
    "last": lambda path, T: path[T],
    "step_weighted": lambda path, T: np.average(path[:T], 0, lr(np.arange(T))),
    "linear_weighted": lambda path, T: np.average(path[:T], 0, np.arange(1, T + 1)),
    "suffix": lambda path, T: path[T // 2 : T].mean(axis=0),
    "shifted_average": lambda path, T: path[1 : T + 1].mean(axis=0),
    "epoch_average": lambda path, T: path[55 : T + 1 : 55].mean(axis=0) if T >= 55 else path[T],
}


@pytest.mark.parametrize("iterate", MEANS)
def test_iterates_across_several_stretches(iterate):
    experiment = plan_one(**settings(steps=20_000, sampling="reshuffle"), iterate=iterate)
    path, _, gap = plain_sgd(experiment, 1, lr)
    wanted = [gap(MEANS[iterate](path, T)) for T in experiment.checkpoints]
    np.testing.assert_allclose(simulated(experiment, 2).values[1], wanted, rtol=1e-7, atol=1e-15)


@pytest.mark.parametrize("dim", [5, 9, 20, 170])
@pytest.mark.parametrize(("kind", "batch"), [("least_squares", 1), ("logistic", 11)])
def test_regret(kind, batch, dim):
    experiment = plan_one(**settings(kind, dim, 0.1, "ball", batch=batch), metric="average_regret")
    _, regrets, _ = plain_sgd(experiment, 2, lr)
    wanted = regrets[experiment.checkpoints - 1] / experiment.checkpoints
    np.testing.assert_allclose(simulated(experiment, 3).values[2], wanted, rtol=1e-9)


def test_horizon_makes_each_checkpoint_a_run_of_its_own():
    experiment = plan_one(**settings(lr="0.1/sqrt(horizon)"))
    values = simulated(experiment, 1).values[0]
    for T, value in zip(experiment.checkpoints, values, strict=True):
        path, _, gap = plain_sgd(experiment, 0, lambda t, T=T: 0.1 / np.sqrt(T))
        assert value == pytest.approx(gap(path[:T].mean(axis=0)), rel=1e-9)


def numpy_gaps(experiment, replicate):
    oracle = Oracle(experiment, experiment.steps)
    steps = builtin_steps(experiment.optimizer.code, experiment.problem.start, oracle)
    path = []
    for rows in drawn_batches(experiment, replicate):
        oracle.advance(rows)
        path.append(next(steps))
    return experiment.problem.gap(np.array(path)[experiment.checkpoints - 1])


@pytest.mark.parametrize("kind", METHODS)
@pytest.mark.parametrize(
    ("loss", "dim", "batch", "domain"),
    [
        ("least_squares", 5, 1, "box"),
        ("least_squares", 20, 1, "ball"),
        ("logistic", 5, 1, "box"),
        ("logistic", 20, 1, "ball"),
        ("least_squares", 37, 7, "ball"),
        ("least_squares", 170, 2, "box"),
    ],
)
def test_every_rule_compiles_to_what_it_does_in_numpy(kind, loss, dim, batch, domain):
    given = settings(loss, dim, 0.05, domain, 200, weight_decay=0.01)
    given["optimizer"] |= {"kind": kind} | ({} if METHODS[kind].batch else {"batch": batch})
    experiment = plan_one(**given, iterate="last")
    wanted = numpy_gaps(experiment, 9)
    np.testing.assert_allclose(simulated(experiment, 10).values[9], wanted, rtol=1e-7, atol=1e-13)


@pytest.mark.parametrize("kind", LOSSES)
def test_every_loss_compiles_to_what_it_does_in_numpy(kind):
    given = settings(kind, 3, 0, "box", 200)
    given["optimizer"] = {"kind": "polyak", "lr": 0.05, "lower": -5}
    experiment = plan_one(**given, iterate="last")
    wanted = numpy_gaps(experiment, 1)
    np.testing.assert_allclose(simulated(experiment, 2).values[1], wanted, rtol=1e-8, atol=1e-13)


def test_the_vector_width_of_other_processors():
    chosen = "plain_loop or regret or (every_rule and (svrg or polyak or saga))"
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", __file__, "-k", chosen],
        env=os.environ | {"SGDCHECK_LANES": str(12 - LANES)},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout


@pytest.mark.parametrize(
    "start", [-900, -709.5, -30, -1.3, 0, 0.2, 25, 709.5, 720, *np.linspace(-8, 8, 24)]
)
def test_the_vector_sigmoid_over_its_range(start):
    experiment = plan_one(
        problem={"kind": "logistic", "rows": [[1, 1], [1, -1]]},
        optimizer={"kind": "gd", "lr": 1},
        start=start,
        steps=1,
        iterate="last",
        metric="squared_distance",
    )
    wanted = start - (expit(start) - expit(-start)) / 2
    assert simulated(experiment, 1).values[0, 0] == pytest.approx(wanted**2, 1e-14, 1e-15)


@given(first=st.integers(0, 30), count=st.integers(1, 40))
def test_a_replicate_does_not_depend_on_its_neighbours(first, count):
    experiment = plan_one(**settings(dim=20, domain="ball"))
    part = perform(experiment, Unit(0, "replicates", first, first + count), Monitor()).values
    np.testing.assert_allclose(part, simulated(experiment, 70).values[first : first + count], 1e-12)


def batches(samples, steps, **optimizer):
    rows = [[index + 1, 0] for index in range(samples)]
    problem = {"kind": "least_squares", "rows": rows}
    experiment = plan_one(
        problem=problem, optimizer={"kind": "sgd", "lr": 1, **optimizer}, steps=steps
    )
    return drawn_batches(experiment, 3)


def test_subsets_are_distinct_and_uniform():
    counts = Counter(frozenset(rows) for rows in batches(6, 20_000, batch=3))
    assert set(counts) == set(map(frozenset, itertools.combinations(range(6), 3)))
    assert stats.chisquare(list(counts.values())).pvalue > 1e-4


def test_draws_with_replacement_are_uniform_and_independent():
    counts = Counter(map(tuple, batches(5, 20_000, batch=2, sampling="replacement")))
    assert len(counts) == 25
    assert stats.chisquare(list(counts.values())).pvalue > 1e-4


def test_reshuffling_draws_every_order_alike():
    epochs = np.concatenate(batches(4, 48_000, sampling="reshuffle")).reshape(-1, 4)
    counts = Counter(map(tuple, epochs))
    assert set(counts) == set(itertools.permutations(range(4)))
    assert stats.chisquare(list(counts.values())).pvalue > 1e-4


def test_kaczmarz_draws_rows_by_their_squared_norms():
    counts = np.bincount(np.concatenate(batches(4, 30_000, kind="kaczmarz")))
    assert stats.chisquare(counts, 1000 * np.array([1, 4, 9, 16])).pvalue > 1e-4


def test_methods_see_the_same_samples_and_seeds_do_not():
    sgd, adam = (
        plan_one(**settings(steps=50) | {"optimizer": {"kind": k, "lr": 1}})
        for k in ("sgd", "adam")
    )
    assert np.array_equal(drawn_batches(sgd, 4), drawn_batches(adam, 4))
    assert not np.array_equal(drawn_batches(sgd, 4), drawn_batches(sgd, 5))
    assert not np.array_equal(
        drawn_batches(sgd, 4), drawn_batches(plan_one(**settings(steps=50), seed=1), 4)
    )


def test_the_step_of_a_divergence_is_exact():
    # x doubles in size at each step, from 1, and 2¹⁰²⁴ is the first to overflow.
    result = run_one(
        problem={"kind": "least_squares", "rows": [[1, 0]]},
        optimizer={"kind": "gd", "lr": 3},
        start=1,
        steps=5000,
    )
    assert (result.checks[0].verdict, result.checks[0].reason) == ("fail", "diverged at step 1,024")


@pytest.mark.parametrize("domain", ["ball", "box"])
def test_a_projection_does_not_hide_an_overflow(domain):
    given = settings(domain=domain, lr=1e308)
    given["problem"] = {"kind": "least_squares", "rows": [[10, 50], [10, -50]]}
    assert run_one(**given).checks[0].reason.startswith("diverged")


def test_slow_divergence_fails_without_an_overflow():
    given = settings(kind="least_squares", steps=300, lr="2.1/L", batch="full")
    assert run_one(**given, iterate="last").status == "fail"


def test_memory_does_not_grow_with_the_steps():
    peaks = []
    for steps in (100, 100_000, 10_000_000):
        experiment = plan_one(**settings(dim=1, steps=steps))
        tracemalloc.start()
        simulated(experiment, 8)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.2 * peaks[1]
