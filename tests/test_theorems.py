"""Each theorem holds on drawn problems, is sharp where it can be, and checks its assumptions."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.mathtext import MathTextParser
from support import ROOT, exact_curve, plan_one, refusal, run_one, simulated

from sgdcheck.experiment.planning import plan_files
from sgdcheck.theory import CATALOGUE

BALL, BOX = {"kind": "ball", "radius": 0.8}, {"kind": "box", "low": -0.5, "high": 0.7}
SMOOTH, QUADRATIC = ["least_squares", "logistic", "huber", "quartic"], ["least_squares"]
ANY, LIPSCHITZ = [*SMOOTH, "absolute"], ["logistic", "huber", "absolute"]
DISTANCE, REGRET = {"metric": "squared_distance"}, {"metric": "average_regret"}
FULL, RATIO = {"batch": "full"}, "(sqrt(L) - sqrt(mu))/(sqrt(L) + sqrt(mu))"

# The losses, the method, its step size (U is drawn from (0, 1]), its other settings, the iterate
# and the experiment's other settings.
USES = [
    ("gd-convex", SMOOTH, "gd", "U/L", {}, "last", {}),
    ("gd-strong", SMOOTH, "gd", "1.99*U/L", {}, "last", {}),
    ("gd-strong", SMOOTH, "gd", "1.99*U/L", {}, "last", DISTANCE),
    ("nesterov-convex", SMOOTH, "fista", "U/L", FULL, "last", {}),
    ("nesterov-convex", SMOOTH, "nag", "U/L", FULL | {"beta": "growing"}, "last", {}),
    ("nesterov-strong", SMOOTH, "nag", "1/L", FULL | {"beta": RATIO}, "last", {}),
    (
        "heavy-ball-quadratic",
        *(QUADRATIC, "momentum", "4/(sqrt(L) + sqrt(mu))^2"),
        *(FULL | {"beta": f"({RATIO})^2"}, "last", DISTANCE),
    ),
    ("subgradient", ANY, "sgd", "U/(t+1)^0.3", {}, "step_weighted", {"domain": BALL}),
    ("sgd-averaged", ANY, "sgd", "U/sqrt(t+1)", {"batch": 2}, "average", {"domain": BOX}),
    ("sgd-averaged", ANY, "sgd", "U/sqrt(t+1)", {}, "last", {"domain": BALL} | REGRET),
    ("sgd-fixed-horizon", ANY, "sgd", "U/sqrt(horizon)", {}, "average", {"domain": BALL}),
    ("sgd-last", ANY, "sgd", "U/sqrt(t+1)", {}, "last", {"domain": BOX}),
    ("sgd-strong-last", ANY, "sgd", "1/(U*mu*(t+1))", {}, "last", {"domain": BALL} | DISTANCE),
    ("sgd-strong-suffix", ANY, "sgd", "1/(U*mu*(t+1))", {}, "suffix", {"domain": BALL}),
    ("sgd-strong-suffix", ANY, "sgd", "1/(U*mu*(t+1))", {}, "average", {"domain": BOX}),
    ("sgd-strong-weighted", ANY, "sgd", "2/(U*mu*(t+2))", {}, "linear_weighted", {"domain": BOX}),
    ("sgd-constant-step", LIPSCHITZ[:2], "sgd", "1.99*U/L", {"batch": 3}, "last", {}),
    ("sgd-constant-step", SMOOTH, "sgd", "1.99*U/L", {}, "last", {"domain": BALL} | DISTANCE),
    ("sgd-noise-floor", SMOOTH, "sgd", "U/(2*L_n)", {"batch": 3}, "last", DISTANCE),
    ("sgd-decreasing", SMOOTH, "sgd", "2/(U*mu*t + 4*L_n)", {}, "last", {}),
    (
        "minibatch-convex",
        SMOOTH,
        "sgd",
        "0.99*U/L",
        {"batch": 4},
        "shifted_average",
        {"domain": BOX},
    ),
    ("sgd-interpolation", QUADRATIC, "sgd", "1.99*U/L_n", {"batch": 2}, "last", DISTANCE),
    ("kaczmarz", QUADRATIC, "kaczmarz", "1", {}, "last", DISTANCE),
    ("averaged-least-squares", QUADRATIC, "sgd", "0.9*U/L_max", {}, "average", {}),
    ("momentum-last", SMOOTH, "momentum", "U/(2*L_n*(t+3))", {"beta": "t/(t+3)"}, "last", {}),
    (
        "momentum-last",
        *(SMOOTH, "momentum", "U/(2*L_n*(t+3))"),
        *({"beta": "t/(t+2)", "convention": "torch"}, "last", {}),
    ),
    ("momentum-constant", SMOOTH, "momentum", "0.049*U/L_n", {}, "average", {}),
    ("adagrad", ANY, "adagrad", "U", {}, "average", {"domain": BOX}),
    ("adagrad", ANY, "adagrad_norm", "U", {}, "last", {"domain": BALL} | REGRET),
    (
        "amsgrad",
        ANY,
        "amsgrad",
        "U/sqrt(t+1)",
        {"beta1": 0.1, "beta2": 0.5},
        "average",
        {"domain": BOX},
    ),
    ("svrg", SMOOTH, "svrg", "0.1/L_max", {"epoch": "20*L_max/mu"}, "last", {"steps": 5000}),
    ("saga", SMOOTH, "saga", "U/(6*L_max)", {}, "last", DISTANCE),
    ("saga", SMOOTH, "saga", "0.5/(0.2*N + L_max)", {}, "last", DISTANCE),
    ("reshuffling", SMOOTH, "sgd", "U/L_max", {"sampling": "reshuffle"}, "last", DISTANCE),
    (
        "reshuffling",
        SMOOTH,
        "sgd",
        "0.7*U/(L_max*N)",
        {"sampling": "reshuffle"},
        "epoch_average",
        {},
    ),
    ("polyak-step", SMOOTH, "polyak", "U", {}, "last", DISTANCE),
    ("polyak-step", SMOOTH, "polyak", "U", {"c": 1}, "average", {}),
]
IDS = [use[0] for use in USES]


def config(use, loss=None, share=0.5, seed=0, dim=3, start=0.3):
    theorem, losses, kind, lr, optimizer, iterate, rest = use
    plain = theorem in ("sgd-interpolation", "kaczmarz", "averaged-least-squares")
    problem = {
        "kind": loss or losses[0],
        "samples": 8,
        "dim": dim,
        "seed": seed,
        "l2": 0.2 * (not plain),
    }
    optimizer = {
        key: str(value).replace("U", str(share)) for key, value in (optimizer | {"lr": lr}).items()
    }
    return {
        "problem": problem | ({"noise": 0} if theorem == "sgd-interpolation" else {}),
        "optimizer": {"kind": kind, **optimizer},
        "start": start,
        "steps": 300,
        "iterate": iterate,
        "checks": [{"theorem": theorem}],
        **rest,
    }


def test_every_theorem_is_drawn_here_and_run_by_a_shipped_config():
    shipped = {claim.text for each in plan_files([ROOT / "configs"]) for claim in each.claims}
    assert set(CATALOGUE) == set(IDS)
    assert set(CATALOGUE) <= shipped


@pytest.mark.parametrize("use", USES, ids=IDS)
@settings(max_examples=settings().max_examples // 2)
@given(data=st.data())
def test_no_drawn_problem_violates_it(use, data):
    loss, share = data.draw(st.sampled_from(use[1])), data.draw(st.floats(0.05, 1))
    seed, dim = data.draw(st.integers(0, 10**6)), data.draw(st.sampled_from([3, 4]))
    drawn = config(use, loss, share, seed, dim, data.draw(st.floats(-0.4, 0.4)))
    check = run_one(**drawn, replicates=512).checks[0]
    assert check.verdict in ("pass", "inconclusive"), check.reason
    assert check.slack is None or check.slack > 0.8


@pytest.mark.parametrize("use", USES, ids=IDS)
def test_a_broken_assumption_is_named(use):
    good = config(use)
    plan_one(**good)

    def changed(**optimizer):
        return refusal(**good | {"optimizer": good["optimizer"] | optimizer})

    assert "without weight decay" in changed(weight_decay=0.1)
    if good.get("metric") != "average_regret":
        assert "assumes the iterate" in refusal(
            **good | {"iterate": "suffix" if use[5] == "last" else "last"}
        )
    if use[0] != "subgradient":
        assert "step size" in changed(lr=f"({good['optimizer']['lr']})*(1 + t/1000)")
    if "/L" in use[3].replace("(2*L", "L").replace("(6*L", "L") or use[0] == "kaczmarz":
        assert "assumes" in changed(lr=f"500*({good['optimizer']['lr']})")
    if "domain" not in good:
        assert "assumes no domain" in refusal(**good | {"domain": BALL})
    elif use[0] != "subgradient":
        assert "domain" in refusal(
            **good | {"domain": None, "problem": good["problem"] | {"kind": "least_squares"}}
        )


def test_sampling_convexity_and_smoothness_are_verified():
    good = config(USES[IDS.index("sgd-noise-floor")]) | {"metric": "gap"}
    good["optimizer"]["lr"] = 1e-3
    assert "drawn afresh" in refusal(
        **good | {"optimizer": good["optimizer"] | {"sampling": "reshuffle"}}
    )
    assert "strongly convex" in refusal(**good | {"problem": {"kind": "logistic"}})
    assert "smooth" in refusal(**good | {"problem": {"kind": "absolute", "l2": 1}})


HEAVY = {"kind": "momentum", "lr": "4/(sqrt(L) + sqrt(mu))^2", "beta": f"({RATIO})^2"} | FULL
IDENTITY = {"problem": {"instance": "identity"}} | DISTANCE


@pytest.mark.parametrize(
    ("theorem", "optimizer", "rest"),
    [
        ("gd-strong", {"kind": "gd", "lr": "1/L"}, {"problem": {"instance": "two_eigenvalues"}}),
        (
            "heavy-ball-quadratic",
            HEAVY,
            {"problem": {"instance": "two_eigenvalues"}, "start": [1, 2]},
        ),
        (
            "sgd-constant-step",
            {"kind": "sgd", "lr": 0.9},
            {"problem": {"instance": "floor_counterexample"}},
        ),
        ("sgd-interpolation", {"kind": "sgd", "lr": "1/L_max"}, IDENTITY),
        ("kaczmarz", {"kind": "kaczmarz"}, IDENTITY),
    ],
)
def test_equalities(theorem, optimizer, rest):
    experiment = plan_one(
        optimizer=optimizer, steps=100, iterate="last", checks=[{"theorem": theorem}], **rest
    )
    np.testing.assert_allclose(exact_curve(experiment), experiment.claims[0].reference, rtol=1e-8)


def one_dimension(theorem, problem, optimizer, steps, **rest):
    settings = {"iterate": "last", "start": 1, "checks": [{"theorem": theorem}]} | rest
    experiment = plan_one(problem=problem, optimizer=optimizer, steps=steps, **settings)
    return simulated(experiment, 1).values[0, -1], experiment.claims[0].reference[-1]


def test_further_bounds_that_are_attained():
    absolute, square = ({"kind": kind, "rows": [[1, 0]]} for kind in ("absolute", "least_squares"))
    huber = {"kind": "huber", "delta": 1 / 21, "rows": [[1, 0]]}
    for found, bound in (
        one_dimension("gd-convex", huber, {"kind": "gd", "lr": 1}, 10),
        one_dimension("subgradient", absolute, {"kind": "gd", "lr": 1}, 1, iterate="step_weighted"),
    ):
        assert found == pytest.approx(bound, rel=1e-12)
    # The Polyak step with c = 1/2 lands on the row's hyperplane, as Kaczmarz does.
    polyak = plan_one(
        optimizer={"kind": "polyak"},
        steps=9,
        iterate="last",
        checks=[{"theorem": "polyak-step"}],
        **IDENTITY,
    )
    np.testing.assert_allclose(polyak.claims[0].reference, 10 * 0.9**polyak.checkpoints)
    np.testing.assert_allclose(
        simulated(polyak, 20_000).values.mean(0), polyak.claims[0].reference, rtol=0.01
    )
    two_rows = square | {"rows": [[1, -1], [1, 1]]}
    optimizer = {"kind": "sgd", "lr": 1, "sampling": "reshuffle"}
    found, bound = one_dimension("reshuffling", two_rows, optimizer, 10, **DISTANCE)
    assert found == pytest.approx(bound, rel=1e-12)


def test_the_report_is_told_of_unnamed_theorems():
    result = run_one(
        problem={"kind": "least_squares"},
        optimizer={"kind": "gd", "lr": "1/L"},
        steps=10,
        iterate="last",
        checks=[{"theorem": "gd-convex"}],
    )
    assert "gd-strong" in result.applicable_theorems
    assert not {"gd-convex", "sgd-averaged"} & set(result.applicable_theorems)


@pytest.mark.parametrize("theorem", CATALOGUE)
def test_every_statement_can_be_typeset(theorem):
    for case in CATALOGUE[theorem].cases:
        assert MathTextParser("path").parse(f"${case.latex}$").width > 0
