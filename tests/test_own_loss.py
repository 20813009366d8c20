"""A loss from the user's file."""

import numpy as np
import pytest
from scipy.optimize import LinearConstraint, minimize
from support import plan_one, refusal, simulated

SOURCE = """
import math
def logistic(z, b): return math.log1p(math.exp(-b * z))
def d_logistic(z, b): return -b / (1 + math.exp(b * z))
def hinge(z, b): return max(0.0, 1 - b * z)
def d_hinge(z, b): return -b if b * z < 1 else 0.0
def cauchy(z, b): return math.log1p((z - b) ** 2)
def d_cauchy(z, b): return 2 * (z - b) / (1 + (z - b) ** 2)
def d_nearly(z, b): return -1.05 * b / (1 + math.exp(b * z))
def opaque(z, b): return open("x")
"""
ROWS = {"samples": 80, "dim": 4, "l2": 0.01}


@pytest.fixture(scope="module")
def own(tmp_path_factory):
    (path := tmp_path_factory.mktemp("loss") / "losses.py").write_text(SOURCE)

    def settings(name, derivative=None, optimizer=None, **constants):
        functions = {"value": f"{path}:{name}", "derivative": f"{path}:{derivative or 'd_' + name}"}
        return {
            "problem": {"loss": functions | {"two_class": True} | constants, **ROWS},
            "optimizer": optimizer or {"kind": "polyak", "batch": 3},
            "steps": 200,
        }

    return settings


@pytest.mark.parametrize(
    "optimizer", [{"kind": "polyak", "batch": 3}, {"optax": "optax.sgd", "lr": "1/L"}]
)
def test_equals_the_builtin_loss(own, optimizer):
    given = own("logistic", optimizer=optimizer, smoothness=0.25, max_slope=1)
    mine, builtin = plan_one(**given), plan_one(**given | {"problem": {"kind": "logistic", **ROWS}})
    for name, value in builtin.constants.known().items():
        assert mine.constants.known()[name] == (value and pytest.approx(value, rel=1e-8))
    np.testing.assert_allclose(simulated(mine, 9).values, simulated(builtin, 9).values, rtol=1e-8)


def test_the_hinge_minimum_is_that_of_its_quadratic_program(own):
    problem = plan_one(**own("hinge")).problem
    # The variables are x and a slack for each row, which is at least 0 and at least 1 − b·a·x.
    signed = problem.targets[:, np.newaxis] * problem.rows
    solved = minimize(
        lambda v: v[4:].mean() + 0.005 * v[:4] @ v[:4],
        np.r_[np.zeros(4), np.ones(80)],
        jac=lambda v: np.r_[0.01 * v[:4], np.full(80, 1 / 80)],
        method="SLSQP",
        bounds=[(None, None)] * 4 + [(0, None)] * 80,
        constraints=LinearConstraint(np.hstack([signed, np.eye(80)]), 1),
        options={"ftol": 1e-14, "maxiter": 1000},
    )
    assert problem.optimum.value == pytest.approx(solved.fun, rel=1e-9)


def test_it_is_tested_before_it_is_trusted(own):
    assert "not convex" in refusal(**own("cauchy"))
    assert "does not match" in refusal(**own("logistic", "d_nearly"))
    assert "above 'smoothness'" in refusal(**own("logistic", smoothness=0.2))
    assert "under 'strong_convexity'" in refusal(**own("logistic", strong_convexity=0.01))
    assert "larger than 'max_slope'" in refusal(**own("logistic", max_slope=0.5))
    assert "cannot compile" in refusal(**own("opaque", "d_hinge"))
    assert "give 'smoothness'" in refusal(**own("logistic", optimizer={"kind": "gd", "lr": "1/L"}))
