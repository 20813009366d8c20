"""The rules for verdicts, on curves whose truth is known by construction."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import run_one

import sgdcheck
from benchmarks import calibration
from sgdcheck.curves import Claim, Curve
from sgdcheck.experiment.checkpoints import log_spaced
from sgdcheck.verdicts.estimates import Evidence
from sgdcheck.verdicts.judging import evidence_of, judge
from sgdcheck.verdicts.progress import judge_progress

T = log_spaced(10**5)
RATE = Claim("rate", "", reference=T**-0.5)


def verdict(claim, values, steps=T, floor=1e-24):
    values = np.atleast_2d(values).astype(float)
    curve = Curve(steps, values, "sampled" if len(values) > 1 else "deterministic", floor, 1.0)
    return judge(claim, evidence_of(curve)).result


def noisy(values, count, degrees=10):
    return values * np.random.default_rng(0).chisquare(degrees, (count, len(values))) / degrees


@given(st.floats(-3, 0.2), st.floats(-0.3, 0.3).filter(lambda off: abs(abs(off) - 0.05) > 1e-6))
def test_a_power_law_is_judged_by_its_exponent(slope, off):
    wanted = "pass" if abs(off) < 0.05 else "fail"
    assert verdict(Claim("slope", "", number=slope + off), 7.0 * T**slope).verdict == wanted
    rate = Claim("rate", "", reference=T ** (slope + off))
    assert verdict(rate, 7.0 * T**slope).verdict == ("pass" if off > -0.05 else "fail")


@pytest.mark.parametrize(
    ("values", "wanted", "words"),
    [
        (np.maximum(T**-2.0, 1e-8), "fail", "stalls at 1e-8 from T = 10,000"),
        (T**-2.0 + 2e-5 * T**-0.2, "fail", "more slowly"),
        (np.maximum(T**-2.0, 1e-7 * T**-0.3), "fail", "slows to a slope of -0.30"),
        (np.where(T < 5e4, 0.9**T, 1e-3), "fail", "rises again"),
        (1 / (1 + T / 5e4), "inconclusive", "steepening"),
        (0.99**T, "pass", "at least as fast"),
        (np.where(T < 3, 1.0, 0.0), "pass", "precision floor"),
        (T**-1.5 * (0.01 + np.cos(T) ** 2), "pass", "at least as fast"),
        (1.01 ** np.minimum(T, 3e4), "fail", "diverged"),
    ],
)
def test_hard_shapes(values, wanted, words):
    found = verdict(RATE, values)
    assert (found.verdict, words in found.reason) == (wanted, True), found.reason


def test_an_oscillation_without_decay_does_not_pass():
    for phase in np.linspace(0, 3, 50):
        assert verdict(RATE, 1e-4 + np.cos(T + phase) ** 2).verdict != "pass"


def test_a_window_is_respected():
    values = np.maximum(T**-0.5, 0.03)
    assert verdict(RATE, values).verdict == "fail"
    found = verdict(Claim("slope", "", number=-0.5, window=(10, 1000)), values)
    assert (found.verdict, found.fit.window) == ("pass", (10, 1000))


def test_bounds():
    bound = Claim("bound", "", reference=1 / T)
    assert verdict(bound, 1 / T * (1 + 1e-12)).verdict == "pass"
    assert (
        verdict(bound, np.where(T == 50, 2.7, 0.5) / T).reason
        == "2.7 times over the bound at T = 50"
    )
    assert verdict(bound, 1.001 / T).verdict == "fail"
    assert verdict(bound, noisy(0.2 / T, 64)).slack == pytest.approx(5, rel=0.2)
    assert "replicates" in verdict(bound, noisy(1 / T, 64)).reason
    assert verdict(bound, noisy(1 / T, 16384)).verdict == "pass"


def test_a_few_runs_settle_nothing():
    for claim in (RATE, Claim("bound", "", reference=1 / T)):
        for scale in (1e-3 / T, T):
            assert verdict(claim, noisy(scale, 4)).verdict == "inconclusive"


def test_zeros_are_no_evidence():
    # The true mean is 0.9^T, and crosses this bound where no sampled run is left.
    steps = log_spaced(400, 30)
    lifetimes = np.random.default_rng(0).geometric(0.1, (4096, 1))
    bound = Claim("bound", "", reference=30 * 0.88**steps)
    assert verdict(bound, lifetimes > steps, steps).verdict == "inconclusive"


def test_a_few_stuck_runs_prevent_a_pass():
    values = noisy(T**-2.0, 4096)
    assert verdict(RATE, values).verdict == "pass"
    values[:3] += 1e-4
    assert verdict(RATE, values).verdict == "inconclusive"


def test_the_interval_ignores_the_number_of_checkpoints():
    # Each run has a slope of its own, so residuals about the mean's line are next to nothing.
    slopes = np.random.default_rng(0).normal(0, 0.02, (64, 1))
    fit = verdict(RATE, T ** (slopes - 0.5)).fit
    assert (fit.high - fit.low) / 2 == pytest.approx(3.45 * 0.02 / 8, rel=0.35)


TWO_POINT = {
    "problem": {"instance": "two_point"},
    "optimizer": {"kind": "sgd", "lr": "1/(t+1)"},
    "iterate": "last",
    "steps": 1000,
}


def test_replicates_follow_the_difficulty():
    assert run_one(**TWO_POINT, checks=[{"bound": "100/T"}]).replicates == 64
    assert run_one(**TWO_POINT, checks=[{"slope": -1}]).replicates > 1000
    hopeless = run_one(**TWO_POINT, checks=[{"slope": -1, "tolerance": 1e-4}])
    assert (hopeless.status, hopeless.replicates < 65_536) == ("inconclusive", True)
    full = TWO_POINT | {"optimizer": {"kind": "gd", "lr": 0.01}}
    assert run_one(**full, replicates=100).replicates == 1


def test_a_negative_control_is_satisfied_by_a_fail_alone():
    checks = [{"rate": f"1/T^{power}", "expect": "fail"} for power in (0.1, 1.05, 3)]
    result = run_one(**TWO_POINT, replicates=512, checks=checks)
    assert [check.status for check in result.checks] == ["fail", "inconclusive", "pass"]


def test_scaling_needs_every_point_on_the_line():
    def scaling(starts):
        config = {
            "problem": {"kind": "least_squares", "rows": [[1, 0]]},
            "optimizer": {"kind": "gd", "lr": 0.1},
            "steps": 10,
            "sweep": {"start": starts},
        }
        formulas = ["D^2", "D", "D^2*(1 + 3*exp(-(D - 4)^2))"]
        run = sgdcheck.run(config | {"checks": [{"scaling": text} for text in formulas]})
        return [check.verdict for check in run.summary.experiments[-1].checks]

    assert scaling([0.25, 1, 4, 16, 64]) == ["pass", "fail", "fail"]


def verdicts_over_seeds(rows, optimizer, checks, count=12, **settings):
    config = {"problem": {"kind": "least_squares", "rows": rows}, "start": 1, "iterate": "last"}
    config |= {"optimizer": optimizer, "checks": checks, "sweep": {"seed": list(range(count))}}
    results = sgdcheck.run(config | settings).summary.experiments
    return {check.verdict for result in results for check in result.checks}


def sgd(lr):
    return {"kind": "sgd", "lr": lr}


SPREADING = [[1, 0], [0.3, 0]]


def test_samples_that_happen_to_be_zero_pass_nothing():
    stalls = [[1, -1]] * 99 + [[1, 1]]
    box = {"kind": "box", "low": 0, "high": 1}
    assert "pass" not in verdicts_over_seeds(
        stalls, sgd(0.1), [{"rate": "1/T"}], steps=10**4, domain=box
    )
    explodes, checks = [[1, 0]] * 199 + [[5, 0]], [{"contraction": 0.5}, {"bound": "0.5^T"}]
    assert "pass" not in verdicts_over_seeds(explodes, sgd(1), checks, steps=20)


@pytest.mark.parametrize("replicates", [8, 16, 32, "auto"])
def test_a_mean_of_rare_runs_misleads_no_check(replicates):
    settings = {"count": 40, "steps": 60, "replicates": replicates}
    # The true factor is 0.427.
    assert "pass" not in verdicts_over_seeds(
        SPREADING, sgd(0.9), [{"contraction": 0.35}], **settings
    )
    assert "fail" not in verdicts_over_seeds(
        SPREADING, sgd(0.9), [{"matches": "expectation"}], **settings
    )


def test_progress_needs_evidence():
    # The true share is 1/3 in the mean, and 1/4 in the median.
    rows, settings = [[1, -1], [1, 1]], {"steps": 100}
    assert "fail" not in verdicts_over_seeds(rows, sgd(0.5), [{"progress": 0.35}], **settings)
    assert "pass" not in verdicts_over_seeds(
        rows, sgd(0.5), [{"progress": 0.25}], **settings, replicates=2
    )


def test_progress_is_settled_in_spite_of_rare_bad_runs():
    def judged(ends):
        curve = Curve(np.array([100]), ends[:, np.newaxis], "sampled", floor=0, initial=1)
        claim = Claim("progress", "0.9", number=0.9)
        return judge_progress(["only"], [claim], [Evidence(curve)]).result

    rare = judged(np.r_[np.full(23, 0.01), 500])
    assert (rare.verdict, rare.reason) == ("pass", "ends at 0.01 times its start in the median run")
    assert judged(np.full(24, 0.01)).reason == "ends at 0.01 times its start"
    assert judged(np.r_[np.full(700, 0.01), np.full(300, 10)]).verdict == "fail"
    # At a true median on the edge, 16 or more of 24 runs lie under it 7.6% of the time.
    assert judged(np.r_[np.full(16, 0.01), np.full(8, 2)]).verdict == "inconclusive"


def test_a_small_first_round_grows_where_it_is_needed():
    experiments = (
        sgdcheck.run(
            {
                "problem": {"kind": "least_squares", "rows": [[1, -1], [1, 1]]},
                "optimizer": {"kind": "sgd"},
                "sweep": {"optimizer.lr": [1e-5, 0.5]},
                "checks": [{"progress": 0.6}],
                "start": 1,
                "steps": 100,
                "iterate": "last",
                "min_replicates": 3,
            }
        )
        .assert_passed()
        .summary.experiments
    )
    assert experiments[0].replicates == 3 < experiments[1].replicates


def test_passing_through_the_minimiser_is_no_rise():
    momentum = {"kind": "momentum", "lr": 0.5, "beta": 0.5}
    assert verdicts_over_seeds([[1, 0]], momentum, [{"contraction": 0.7}], 1, steps=1000) == {
        "pass"
    }
    averaged = {"steps": 10**4, "iterate": "average"}
    assert verdicts_over_seeds([[1, 0]], sgd("2/sqrt(t+1)"), [{"rate": "1/T"}], 1, **averaged) == {
        "pass"
    }


def test_a_warm_up_from_the_minimiser_is_no_divergence():
    rows, optimizer = [[1, 0], [1, 2]], sgd("0.1*min(1, (t+1)/1000)^3")
    assert verdicts_over_seeds(rows, optimizer, [{"bound": 0.1}], 1, steps=1000) == {"pass"}


def test_a_theorem_passes_where_every_run_ends_at_a_corner():
    box, checks = {"kind": "box", "low": 0, "high": 1}, [{"theorem": "sgd-last"}]
    found = verdicts_over_seeds(
        [[1, -1], [1, -2]], sgd("1/sqrt(t+1)"), checks, 2, steps=10**4, domain=box
    )
    assert found == {"pass"}


@pytest.mark.parametrize("name", calibration.CASES)
def test_calibration_on_a_few_seeds(name):
    found = calibration.scores(name, 30, calibration.tally(name, range(30)))
    assert found["wrong"] <= 1 / 30
    assert found["held"] >= 29 / 30
    assert found["settled"] is None or found["settled"] >= 0.9
    assert not found["better"]
