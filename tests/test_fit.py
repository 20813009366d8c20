"""`fit` on logs that other programs wrote."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import SGDRegressor
from support import cli

import sgdcheck

STEPS = np.unique(np.geomspace(1, 10_000, 41).round().astype(int))


def frame(steps=STEPS, seeds=20):
    noise = np.random.default_rng(0).uniform(0.98, 1.02, (seeds, len(steps)))
    rows = [(t, s, noise[s, i] * 3 / t**0.5) for s in range(seeds) for i, t in enumerate(steps)]
    return pd.DataFrame(rows, columns=["step", "seed", "gap"])


def fitted(path, log=None, **settings):
    if log is not None:
        log.to_csv(path, index=False)
    (result,) = sgdcheck.fit(path, **{"slope": -0.5} | settings).summary.experiments
    return result


def refused(path, log, **settings):
    with pytest.raises(sgdcheck.InputError) as caught:
        fitted(path, log, **settings)
    return str(caught.value)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "log.csv"


def scikit_learn_log(path, chances=None):
    """The last iterate under the step 0.1/√t, whose gap falls as 1/√T."""
    random = np.random.default_rng(0)
    rows = random.standard_normal((200, 10))
    targets = rows @ np.full(10, 0.3) + random.standard_normal(200)
    steps, records = np.unique(np.geomspace(300, 30_000, 21).astype(int)), []
    for seed in range(100):
        model = SGDRegressor(
            penalty=None, fit_intercept=False, eta0=0.3, power_t=0.5, shuffle=False
        )
        for first, end in zip([0, *steps], steps, strict=False):
            drawn = random.choice(200, end - first, p=chances)
            model.partial_fit(rows[drawn], targets[drawn])
            records.append((end, seed, np.mean((rows @ model.coef_ - targets) ** 2) / 2))
    pd.DataFrame(records, columns=["step", "seed", "loss"]).to_csv(path, index=False)
    return float(np.linalg.lstsq(rows, targets)[1][0] / 400)


def test_scikit_learns_sgd(path):
    f_star = scikit_learn_log(path)
    claims = {"rate": ["1/sqrt(T)", "1/T"], "slope": -0.5, "tolerance": 0.15, "f_star": f_star}
    assert [check.verdict for check in fitted(path, **claims).checks] == ["pass", "fail", "pass"]
    scikit_learn_log(path, chances=np.linspace(0, 0.01, 200))
    assert "pass" not in [check.verdict for check in fitted(path, **claims).checks]


def test_formats_and_spellings_agree(tmp_path, path):
    log = frame()
    clean = fitted(path, log)
    assert clean.status == "pass"
    log.to_parquet(tmp_path / "log.parquet")
    (tmp_path / "log.jsonl").write_text("\n".join(map(json.dumps, log.to_dict("records"))))
    shuffled = log.sample(frac=1, random_state=0).rename(columns=str.upper)
    text = shuffled.to_csv(sep=";", decimal=",", lineterminator="\r\n")
    (tmp_path / "excel.csv").write_bytes(f"\ufeffMy runs\r\n\r\n{text}".encode())
    (tmp_path / "runs").mkdir()
    for seed, rows in log.groupby("seed"):
        rows[["step", "gap"]].to_csv(tmp_path / "runs" / f"{seed}.csv", index=False)
    for name in ("log.parquet", "log.jsonl", "excel.csv", "runs"):
        found = fitted(tmp_path / name)
        assert (found.replicates, found.status) == (20, "pass")
        assert found.curve.mean == pytest.approx(clean.curve.mean, rel=1e-12)


def test_benchopts_columns(tmp_path):
    log = frame().rename(columns={"step": "stop_val", "seed": "idx_rep"})
    solvers = [log.assign(solver_name=f"power {k}", objective_value=7 + log.gap**k) for k in (1, 2)]
    pd.concat(solvers).drop(columns="gap").to_parquet(tmp_path / "benchopt.parquet")
    results = sgdcheck.fit(tmp_path / "benchopt.parquet", rate="1/T", f_star=7).summary.experiments
    assert {each.name: each.status for each in results} == {"power 1": "fail", "power 2": "pass"}


def test_dense_and_log_spaced_steps_give_one_slope(path):
    def slope(steps):
        log = pd.DataFrame({"step": steps, "gap": 1 / (steps + 1) + 30 / (steps + 1) ** 1.5})
        return fitted(path, log, deterministic=True).slope.estimate

    assert slope(np.arange(10_001)) == pytest.approx(slope(STEPS), abs=1e-3)
    assert slope(np.arange(0, 10_001, 50)) == pytest.approx(slope(STEPS), abs=0.01)


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_a_nan_between_checkpoints_is_not_dropped(path, bad):
    log = frame(np.arange(1, 1001), 10)
    log.loc[(log.seed == 7) & (log.step == 987), "gap"] = bad
    check = fitted(path, log).checks[0]
    assert check.verdict == "fail" and "seed 7" in check.reason and "step 987" in check.reason
    assert fitted(path, slope=()).status == "fail"


def test_a_bound_holds_at_every_logged_step(path):
    log = frame(np.arange(1, 1001), 40)
    assert fitted(path, log, slope=(), bound="6/sqrt(T)").status == "pass"
    log.loc[log.step == 987, "gap"] *= 10
    assert "T = 987" in fitted(path, log, slope=(), bound="6/sqrt(T)").checks[0].reason


def test_a_run_that_ends_early_is_not_dropped(path):
    log = frame().query("seed != 3 or step <= 1000")
    assert "seed 3 ends early" in fitted(path, log).checks[0].reason
    assert fitted(path, until=1000).status == "pass"


def test_one_noisy_run_has_a_slope_but_no_verdict(path):
    one = frame(seeds=1)
    for log in (one, pd.concat(one.assign(seed=seed) for seed in range(20))):
        result = fitted(path, log, bound="9/sqrt(T)")
        assert [check.verdict for check in result.checks] == ["inconclusive"] * 2
        assert result.slope.estimate == pytest.approx(-0.5, abs=0.02)


def test_rounded_values_are_no_rate(path):
    log = pd.DataFrame({"step": STEPS, "gap": (0.01 / STEPS).round(5)})
    result = fitted(path, log, slope=(), rate="1/T^1.5", deterministic=True)
    assert result.status != "pass"


def test_a_stall_shows_in_few_decimals(path):
    log = frame(seeds=40).assign(gap=lambda log: np.maximum(log.gap**2 / 9, 0.005).round(3))
    assert [check.verdict for check in fitted(path, log, slope=-1, bound="2/T").checks] == [
        "fail"
    ] * 2


def test_bad_logs(path):
    assert "seed 0 lacks step 100" in refused(path, frame().query("seed > 0 or step != 100"))
    losses = frame().assign(gap=lambda log: log.gap + 2).rename(columns={"gap": "loss"})
    assert "--f-star" in refused(path, losses)
    assert "log.csv:28: loss is" in refused(path, losses, f_star=2.115)
    assert "logged twice" in refused(path, frame().drop(columns="seed"))
    assert "--step" in refused(path, frame().rename(columns={"step": "epoch"}))
    assert "does not tell 'L'" in refused(path, frame(), bound="L/T")


def test_the_command_stores_a_run_for_the_report(tmp_path, path):
    frame().to_csv(path, index=False)
    done = cli("fit", "log.csv", "--slope", "-0.5", "--rate", "1/T", "--json", cwd=tmp_path)
    checks = json.loads(done.stdout)["experiments"][0]["checks"]
    assert (done.returncode, [check["verdict"] for check in checks]) == (1, ["fail", "pass"])
    assert "sgdcheck fit log.csv" in sgdcheck.write_report(tmp_path / "results").page.read_text()
