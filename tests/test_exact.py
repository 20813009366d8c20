"""The moment recursion against every sample path, and against simulation."""

import itertools

import numpy as np
import pytest
from support import exact_curve, plan_one, refusal, run_one

TABLE = np.array([[1.0, 0.5, 1.0], [-0.3, 1.2, 0.4], [0.8, -0.7, -1.5]])
STEPS = 5


def enumerated(kind, l2, sampling, batch, iterate, metric, experiment):
    rows, targets = TABLE[:, :2], TABLE[:, 2]
    norms2 = (rows**2).sum(axis=1)
    if sampling == "replacement":
        draws = list(itertools.product(range(3), repeat=batch))
    else:
        draws = list(itertools.combinations(range(3), batch))
    chances = norms2 / norms2.sum() if kind == "kaczmarz" else np.full(len(draws), 1 / len(draws))
    hessian = rows.T @ rows / 3 + l2 * np.eye(2)
    minimiser = np.linalg.solve(hessian, rows.T @ targets / 3)
    paths = np.array(list(itertools.product(range(len(draws)), repeat=STEPS)))
    x, m = np.tile([0.5, -1.0], (len(paths), 1)), np.zeros((len(paths), 2))
    points = [x]
    for t in range(STEPS):
        drawn = np.array(draws)[paths[:, t]]
        at = x - 0.6 * m if kind == "nag" else x
        slopes = np.einsum("pnd,pd->pn", rows[drawn], at) - targets[drawn]
        g = (slopes[..., None] * rows[drawn]).mean(axis=1) + l2 * at
        g = g / norms2[drawn] if kind == "kaczmarz" else g
        m = (0.6 * m if kind in ("momentum", "nag") else 0) + 0.4 / np.sqrt(t + 1) * g
        points.append(x := x - m)
    values = []
    for T in experiment.checkpoints:
        measured = {
            "last": points[T],
            "average": np.mean(points[:T], axis=0),
            "suffix": np.mean(points[T // 2 : T], axis=0),
            "shifted_average": np.mean(points[1 : T + 1], axis=0),
            "linear_weighted": np.average(points[:T], 0, np.arange(1, T + 1)),
        }[iterate]
        errors = measured - minimiser
        form = hessian / 2 if metric == "gap" else np.eye(2)
        values.append(chances[paths].prod(axis=1) @ np.einsum("pi,ij,pj->p", errors, form, errors))
    return values


@pytest.mark.parametrize(
    "iterate", ["last", "average", "suffix", "shifted_average", "linear_weighted"]
)
@pytest.mark.parametrize(("l2", "metric"), [(0, "gap"), (0.3, "gap"), (0.3, "squared_distance")])
@pytest.mark.parametrize(
    ("kind", "sampling", "batch"),
    [
        ("sgd", "subset", 1),
        ("sgd", "subset", 2),
        ("sgd", "subset", 3),
        ("momentum", "replacement", 2),
        ("nag", "subset", 2),
        ("kaczmarz", None, 1),
    ],
)
def test_agrees_with_full_enumeration(kind, sampling, batch, l2, metric, iterate):
    optimizer = {"kind": kind, "lr": "0.4/sqrt(t+1)", "batch": batch, "sampling": sampling}
    experiment = plan_one(
        problem={"kind": "least_squares", "rows": TABLE.tolist(), "l2": l2},
        optimizer=optimizer | ({"beta": 0.6} if kind in ("momentum", "nag") else {}),
        start=[0.5, -1],
        steps=STEPS,
        iterate=iterate,
        metric=metric,
        replicates="exact",
    )
    wanted = enumerated(kind, l2, sampling, batch, iterate, metric, experiment)
    np.testing.assert_allclose(exact_curve(experiment), wanted, rtol=1e-12)


@pytest.mark.parametrize(
    "optimizer",
    [
        {"kind": "sgd", "lr": "0.1/sqrt(t+1)", "batch": "1 + t/100"},
        {"kind": "sgd", "lr": "0.2/sqrt(horizon)", "weight_decay": 0.1},
        {"kind": "momentum", "lr": "0.05/(t+1)^0.3", "convention": "torch", "batch": 4},
        {"kind": "nag", "lr": 0.01, "convention": "optax", "beta": 0.5},
        {"kind": "nag", "lr": "0.1/(t+5)", "beta": "growing", "batch": 8},
        {"kind": "kaczmarz"},
    ],
)
def test_agrees_with_simulation(optimizer):
    result = run_one(
        problem={"kind": "least_squares", "samples": 300, "dim": 12, "l2": 0.01},
        optimizer=optimizer,
        steps=500,
        checks=[{"matches": "expectation"}],
    )
    assert result.checks[0].verdict == "pass", result.checks[0].reason


def test_a_closed_form():
    experiment = plan_one(
        problem={"instance": "identity"},
        optimizer={"kind": "kaczmarz"},
        steps=300,
        iterate="last",
        metric="squared_distance",
        replicates="exact",
    )
    np.testing.assert_allclose(
        exact_curve(experiment), 10 * 0.9**experiment.checkpoints, rtol=1e-10
    )


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"problem": {"kind": "logistic"}}, "not least squares"),
        ({"domain": {"kind": "ball", "radius": 1}}, "projection"),
        ({"optimizer": {"kind": "adam"}}, "adam is not linear"),
        ({"optimizer": {"kind": "sgd", "lr": 0.1, "sampling": "reshuffle"}}, "reshuffled"),
        ({"problem": {"kind": "least_squares", "dim": 400}}, "limit of size"),
    ],
)
def test_says_why_it_does_not_apply(change, reason):
    settings = {"problem": {"kind": "least_squares"}, "optimizer": {"kind": "sgd", "lr": 0.1}}
    assert reason in refusal(**settings | change, steps=10, replicates="exact")
