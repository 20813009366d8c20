"""Optima against SciPy, and constants against points of the domain."""

import decimal

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize
from support import plan_one, refusal

from sgdcheck.engine.gaps import compiled_summation
from sgdcheck.engine.monitor import Monitor
from sgdcheck.problems.instances import INSTANCES
from sgdcheck.problems.losses import LOSSES

SGD = {"optimizer": {"kind": "sgd", "lr": 0.1}, "steps": 10}
DOMAINS = [None, {"kind": "ball", "radius": 0.3}, {"kind": "ball", "radius": 30}]
DOMAINS += [{"kind": "box", "low": -0.05, "high": 0.2}]


def scipy_minimum(problem):
    domain = problem.domain
    found = optimize.minimize(
        problem.value,
        np.full(problem.dim, 0.01),
        jac=problem.gradient,
        method="SLSQP",
        bounds=list(zip(domain.low, domain.high, strict=True)) if domain.kind == "box" else None,
        constraints=[{"type": "ineq", "fun": lambda x: domain.radius**2 - x @ x}]
        if domain.kind == "ball"
        else [],
        options={"ftol": 1e-16, "maxiter": 3000},
    )
    return problem.value(domain.project(found.x))


@pytest.mark.parametrize("domain", DOMAINS)
@pytest.mark.parametrize("l2", [0, 0.05])
@pytest.mark.parametrize("kind", LOSSES)
def test_the_minimum_is_scipys(kind, l2, domain):
    settings = {
        "problem": {"kind": kind, "samples": 80, "dim": 6, "l2": l2},
        "domain": domain,
        **SGD,
    }
    if kind == "linear" and not l2 and not domain:
        assert "no minimiser" in refusal(**settings)
        return
    problem = plan_one(**settings).problem
    smooth = np.isfinite(problem.loss.smoothness)
    # SLSQP stops short at a kink, so there it only bounds the minimum from above.
    assert -1e-10 <= scipy_minimum(problem) - problem.optimum.value <= (1e-10 if smooth else 1e-4)
    assert problem.domain.violation(problem.optimum.x) <= 1e-14
    assert problem.optimum.gap_error < (1e-13 if smooth else 1e-9)


@given(
    seed=st.integers(0, 10**6),
    dim=st.integers(1, 40),
    samples=st.integers(1, 60),
    condition=st.sampled_from([1, 1e3, 1e8]),
    width=st.sampled_from([0.01, 0.3, 100]),
)
def test_box_least_squares_is_scipys(seed, dim, samples, condition, width):
    rows = {"samples": samples, "dim": dim, "condition": condition, "seed": seed}
    domain = {"kind": "box", "low": -width, "high": 2 * width}
    problem = plan_one(problem={"kind": "least_squares", **rows}, domain=domain, **SGD).problem
    found = optimize.lsq_linear(problem.rows, problem.targets, (-width, 2 * width), "bvls", 1e-14)
    assert problem.optimum.value <= problem.value(found.x) + 1e-12


@pytest.mark.parametrize("kind", LOSSES)
def test_slopes_are_derivatives(kind):
    loss, z = LOSSES[kind](), np.linspace(-4.03, 4, 50)
    b = np.where(np.arange(50) % 2, 1.0, -1.0)
    numeric = (loss.value(z + 1e-6, b) - loss.value(z - 1e-6, b)) / 2e-6
    np.testing.assert_allclose(loss.slope(z, b), numeric, atol=1e-7)
    assert (loss.curvature(z, b) <= loss.smoothness + 1e-6).all()
    assert (np.abs(loss.slope(z, b)) <= loss.max_slope(b)).all()


@given(
    kind=st.sampled_from(list(LOSSES)),
    seed=st.integers(0, 10**6),
    dim=st.sampled_from([1, 2, 5, 14]),
    l2=st.sampled_from([0, 0.3]),
    domain=st.sampled_from(DOMAINS[1:]),
)
def test_no_point_of_the_domain_breaks_a_constant(kind, seed, dim, l2, domain):
    rows = {"kind": kind, "samples": 30, "dim": dim, "l2": l2, "seed": seed}
    experiment = plan_one(problem=rows, domain=domain, **SGD)
    problem, known = experiment.problem, experiment.constants.known()
    random = np.random.default_rng(seed)
    scales = 10 ** random.uniform(-2, 3, (200, 1))
    points = problem.domain.project(scales * random.standard_normal((200, dim)))
    up = 1 + 1e-9
    rms, largest = experiment.constants.bounds.coordinate_gradients
    for x, y in zip(points, np.roll(points, 1, axis=0), strict=True):
        each, mean = problem.row_gradients(x), problem.gradient(x)
        assert np.sum((x - problem.optimum.x) ** 2) <= known["M"] * up
        assert np.linalg.norm(mean) <= known["C"] * up
        assert np.mean(np.sum(each**2, axis=1)) <= known["G"] ** 2 * up
        assert np.mean(np.sum((each - mean) ** 2, axis=1)) <= known["sigma"] ** 2 * up
        assert (np.abs(each) <= largest * up).all()
        assert (np.mean(each**2, axis=0) <= rms**2 * up).all()
        bend, squared = (mean - problem.gradient(y)) @ (x - y), np.sum((x - y) ** 2)
        assert known["mu"] * squared / up - 1e-14 <= bend
        assert known["L"] is None or bend <= known["L"] * squared * up + 1e-14


def test_the_gap_has_no_cancellation():
    for kind, curvature in (("least_squares", 1), ("logistic", 0.25)):
        problem = plan_one(problem={"kind": kind, "rows": [[1, 1], [1, -1]]}, **SGD).problem
        assert problem.gap(np.array([[1e-9]]))[0] == pytest.approx(curvature * 1e-18 / 2, rel=1e-6)


@given(st.floats(-1e4, 1e4), st.floats(-12, 4), st.sampled_from([1, -1]))
def test_logistic_differences_are_accurate_everywhere(margin, exponent, sign):
    """In NumPy and compiled, against arithmetic of many digits."""
    loss, change = LOSSES["logistic"](), sign * 10**exponent
    with decimal.localcontext(prec=400):
        after, before = (
            (1 + (-decimal.Decimal(margin) - decimal.Decimal(by)).exp()).ln() for by in (change, 0)
        )
    anchors = np.array(loss.anchors(np.full(32, margin), np.ones(32)))
    changes = np.full((1, 32), change)
    for found in (
        loss.difference(changes, *anchors).sum(),
        compiled_summation(loss, Monitor())(changes, anchors)[0],
    ):
        assert found / 32 == pytest.approx(float(after - before), rel=1e-11, abs=1e-200)


def test_synthetic_rows_have_the_spectrum_asked_for():
    known = plan_one(problem={"kind": "least_squares", "condition": 1e6}, **SGD).constants.known()
    assert known["L"] == pytest.approx(1, rel=1e-9)
    assert known["mu"] == pytest.approx(1e-6, rel=1e-6)


def test_dependent_columns():
    rows = [[1, 2, 0, 1], [2, 4, 0, 0], [3, 6, 0, 5]]
    experiment = plan_one(problem={"kind": "least_squares", "rows": rows}, start=[2, -1, 7], **SGD)
    problem = experiment.problem
    assert experiment.constants["mu"] == 0
    # Every x with x₁ + 2x₂ = 8/7 is a minimiser.
    assert experiment.constants["D"] == pytest.approx(8 / 7 / 5**0.5)
    assert problem.squared_distance(np.array([[8 / 7, 0, -3]]))[0] < 1e-28


def test_columns_of_very_different_scales_keep_their_rank():
    t = np.linspace(1, 1000, 200)
    table = np.column_stack([t**0, t, t**2, t**3, t**4, np.sin(t / 200)])
    problem = plan_one(problem={"kind": "least_squares", "rows": table.tolist()}, **SGD).problem
    residual = np.polynomial.Polynomial.fit(t, table[:, -1], 4)(t) - table[:, -1]
    assert problem.optimum.value == pytest.approx(np.mean(residual**2) / 2, rel=1e-9)


@pytest.mark.parametrize(
    "rows",
    [
        [[1, 1], [-1, -1]],
        # Only the last row can be separated.
        [[1, 0, 1], [1, 0, -1], [2, 0, 1], [0, 1, 1]],
        [[1, 1, 1], [1, 1, -1], [2, 2, 1], [1, 3, 1]],
    ],
)
def test_separable_rows_are_refused_with_a_fix_that_works(rows):
    problem = {"kind": "logistic", "rows": rows}
    assert "separable" in refusal(problem=problem, **SGD)
    for fixed in ({"problem": problem | {"l2": 1e-3}}, {"problem": problem, "domain": DOMAINS[2]}):
        assert plan_one(**fixed, **SGD).problem.optimum.gap_error < 1e-12


@pytest.mark.parametrize("name", INSTANCES)
def test_no_instance_has_its_minimiser_at_zero(name):
    assert np.linalg.norm(plan_one(problem={"instance": name}, **SGD).problem.optimum.x) > 0.2
