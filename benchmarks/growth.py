"""Every other path at a usual and a tenfold size: `python -m benchmarks.growth`."""

import json
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import sgdcheck
from benchmarks.common import peak_bytes, print_heading, print_row, run_planned, timed
from benchmarks.foreign import heavy_ball
from sgdcheck.auditing.battery import battery
from sgdcheck.auditing.subject import Subject
from sgdcheck.curves import Claim, Curve
from sgdcheck.experiment.checkpoints import log_spaced
from sgdcheck.experiment.planning import plan_mapping
from sgdcheck.verdicts import judging

SGD = {"optimizer": {"kind": "sgd", "lr": "0.01/sqrt(t+1)"}, "steps": 1000}
BALL = {"domain": {"kind": "ball", "radius": 0.5}}
RANDOM = np.random.default_rng(0)


def optimum(kind, folder, size):
    settings = SGD | BALL | {"problem": {"kind": kind, "samples": size, "dim": 50}}
    return lambda: plan_mapping(settings)[0].constants.known()


def gaps(folder, size):
    problem = {"kind": "logistic", "samples": size, "dim": 50}
    return partial(run_planned, plan_mapping(SGD | {"problem": problem}))


def exact(folder, size):
    settings = {"problem": {"kind": "least_squares"}, "steps": size, "replicates": "exact"}
    return partial(run_planned, plan_mapping(SGD | settings))


def verdicts(folder, size):
    steps = log_spaced(10**5)
    curve = Curve(steps, RANDOM.chisquare(3, (size, len(steps))) / steps, "sampled")
    claims = Claim("slope", "", number=-1), Claim("bound", "", reference=9 / steps)
    return lambda: [judging.judge(claim, judging.evidence_of(curve)) for claim in claims]


def fit(folder, size):
    steps, seeds = np.tile(np.arange(1, size // 20 + 1), 20), np.arange(20).repeat(size // 20)
    log = pd.DataFrame({"step": steps, "seed": seeds, "gap": RANDOM.chisquare(3, size) / steps})
    log.to_csv(folder / "log.csv", index=False)
    return partial(sgdcheck.fit, folder / "log.csv", slope=-1, bound="9/T")


def audit(folder, size):
    config = battery(Subject("python", heavy_ball, "momentum", {}))
    for experiment in config["experiments"]:
        experiment["steps"] = experiment["steps"] * size // 2000
    return partial(sgdcheck.run, config, jobs=1)


def report(folder, size):
    experiments = [{"seed": seed, "checks": [{"rate": "1/T^0.1"}]} for seed in range(size)]
    settings = SGD | {"problem": {"kind": "least_squares"}, "experiments": experiments}
    sgdcheck.run(settings, out=folder / f"report{size}")
    return partial(sgdcheck.write_report, folder / f"report{size}")


def table(folder, size):
    rows = RANDOM.standard_normal((size, 50))
    labels = rows[:, 0] + RANDOM.logistic(size=size) > 0
    np.savetxt(folder / f"{size}.csv", np.column_stack([rows, labels]), "%.9g", ",")
    problem = {"kind": "logistic", "data": str(folder / f"{size}.csv")}
    problem |= {"standardize": True, "intercept": True}
    (folder / f"{size}.yaml").write_text(json.dumps(SGD | {"problem": problem}))
    return partial(plan_mapping, SGD | {"problem": problem})


PATHS = [
    ("optimum and constants, least squares", "rows", 50_000, partial(optimum, "least_squares")),
    ("optimum and constants, logistic", "rows", 50_000, partial(optimum, "logistic")),
    ("optimum and constants, absolute", "rows", 2000, partial(optimum, "absolute")),
    ("reading a CSV of 50 columns, and its optimum", "rows", 50_000, table),
    ("logistic gaps at the checkpoints", "rows", 50_000, gaps),
    ("exact expectation, d = 20", "steps", 10_000, exact),
    ("verdicts", "replicates", 6400, verdicts),
    ("`fit`", "rows", 200_000, fit),
    ("`audit`", "steps", 2000, audit),
    ("`report`", "experiments", 50, report),
]


def main(folder):
    print_heading("path", "usual size", "seconds", "tenfold", "ratio")
    for name, unit, size, prepare in PATHS:
        usual = timed(prepare(folder, size), 2)[0]
        tenfold = timed(prepare(folder, 10 * size), 3 if usual < 0.5 else 1)[0]
        print_row(
            name, f"{size:,} {unit}", f"{usual:.2g}", f"{tenfold:.2g}", f"{tenfold / usual:.1f}"
        )
    table(folder, 500)
    # The first run may compile.
    peak_bytes(folder / "500000.yaml")
    extra = peak_bytes(folder / "500000.yaml") - peak_bytes(folder / "500.yaml")
    print(f"\na table of 500,000 × 50 adds {extra / (8 * 500_000 * 50):.1f} times its float64 size")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        main(Path(name))
