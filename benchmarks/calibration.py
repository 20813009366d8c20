"""Sampled verdicts against the exact truth: `python -m benchmarks.calibration [SEEDS [CASE ...]]`.

Each claim is run alone, with its own stopping. A `pass` or a `fail` is wrong if the exact curve
gets another verdict, and a `pass` also if the exact slope in its window is outside the claim.
"""

import sys
from collections import Counter
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from joblib import Parallel, delayed

from benchmarks.common import print_heading, print_row, run_planned
from sgdcheck.curves import Claim
from sgdcheck.engine.monitor import Monitor
from sgdcheck.experiment.planning import plan_mapping
from sgdcheck.study.trial import Trial
from sgdcheck.study.units import Unit, perform

# A claim at the edge is never settled, so it always runs to the limit. This one keeps that cheap.
EDGE_REPLICATES = 2048
TOLERANCE, HAIR = 0.05, 1e-3


@dataclass(frozen=True)
class Case:
    problem: dict
    optimizer: dict
    settings: dict
    # The kind of fit that suits the curve.
    kind: str = "slope"
    light_tailed: bool = False


def rows(**given):
    return {"kind": "least_squares", "samples": 100, "dim": 8, "condition": 2} | given


def sgd(lr, **given):
    return {"kind": "sgd", "lr": lr, **given}


TWO_ROWS = {"kind": "least_squares", "rows": [[1, 0], [1, 2]]}
OUTLIER = {"kind": "least_squares", "rows": [[1, 1], [1, -1]] * 50 + [[1, 30]]}
FROM_OPTIMUM = {"start": 1, "steps": 1000}
CASES = {
    "averaged": Case(
        {
            "kind": "least_squares",
            "rows": [[*row, b] for row in np.eye(4).tolist() for b in (0, 2)],
        },
        sgd(3, batch=4),
        {"start": 1, "steps": 2000, "iterate": "shifted_average"},
        light_tailed=True,
    ),
    "last iterate": Case(rows(), sgd("0.1/sqrt(1+t/100)"), {"steps": 3000}),
    "noise floor": Case(rows(), sgd(0.15), {"steps": 5000}, light_tailed=True),
    "skewed, one dimension": Case(TWO_ROWS, sgd("1/(t+1)"), FROM_OPTIMUM, light_tailed=True),
    "skewed, 16 replicates": Case(TWO_ROWS, sgd("1/(t+1)"), FROM_OPTIMUM | {"replicates": 16}),
    "an outlying row": Case(OUTLIER, sgd("1/(t+1)"), {"steps": 1000}),
    "transient not over": Case(rows(condition=100), sgd("0.3/sqrt(t+1)"), {"steps": 1000}),
    "floor inside the window": Case(rows(), sgd(0.02), {"steps": 1000}),
    "oscillating": Case(
        TWO_ROWS, {"kind": "momentum", "lr": 0.05, "beta": 0.99}, {"start": 300, "steps": 500}
    ),
    "bound with equality": Case({"instance": "floor_counterexample"}, sgd(0.9), {"steps": 200}),
    "precision floor": Case(rows(noise=0), sgd(0.2, batch=32), {"steps": 400}, kind="contraction"),
    "rare runs, exact zeros": Case(
        {"instance": "identity"}, {"kind": "kaczmarz"}, {"steps": 300}, kind="contraction"
    ),
    "rare runs, consistent system": Case(
        rows(noise=0, condition=10, dim=4), {"kind": "kaczmarz"}, {"steps": 1000}, "contraction"
    ),
}


def planned(case, **changes):
    checks = [{case.kind: 0.5}]
    settings = {"problem": case.problem, "optimizer": case.optimizer, "iterate": "last"}
    return plan_mapping(settings | {"checks": checks} | case.settings | changes)[0]


def true_fit(case, steps, exact, window):
    inside = (steps >= window[0]) & (steps <= window[1])
    x = steps[inside] if case.kind == "contraction" else np.log(steps[inside])
    return np.polyfit(x, np.log(exact[inside]), 1)[0]


@cache
def prepared(name):
    """The exact curve, and each claim's role, experiment and verdict on that curve."""
    case = CASES[name]
    truth = planned(case, replicates="exact")
    exact = perform(truth, Unit(0, "expectation"), Monitor()).values[0]
    window = run_planned([truth])[0].checks[0].fit.window
    slope = true_fit(case, truth.checkpoints, exact, window)
    bounds = [exact, exact / (1 + TOLERANCE + HAIR)]
    claims = [("edge", Claim("bound", "", reference=bound)) for bound in bounds]
    if case.kind == "slope":
        offsets = [side * (TOLERANCE + hair) for side in (1, -1) for hair in (HAIR, -HAIR)]
        claims += [("edge", Claim("slope", "", number=slope + offset)) for offset in offsets]
        for offset in (0, 2 * TOLERANCE, -2 * TOLERANCE) * case.light_tailed:
            claims.append(("off" if offset else "right", Claim("slope", "", number=slope + offset)))
    else:
        shares = {1 / (1 - TOLERANCE + hair): "edge" for hair in (HAIR, -HAIR)}
        if name.startswith("rare"):
            shares |= {1 + HAIR: "better", 1.02: "better", 1.5: "better"}
        for share, role in shares.items():
            claims.append((role, Claim("contraction", "", number=np.exp(slope * share))))
    limited, default = planned(case, max_replicates=EDGE_REPLICATES), planned(case)
    return exact, [
        (
            role,
            replace(default if role in ("right", "off") else limited, claims=(claim,)),
            run_planned([replace(truth, claims=(claim,))])[0].checks[0].verdict,
        )
        for role, claim in claims
    ]


def verdict_of(experiment, simulated):
    """As `run` reaches it; the claims of one seed share their simulations."""
    trial = Trial({0: experiment})
    while units := trial.next_round():
        for unit in units:
            if unit not in simulated:
                simulated[unit] = perform(experiment, unit, Monitor())
            trial.receive(unit, simulated[unit])
    return trial.judgements[0][0].result


def tally(name, seeds):
    """Counts, keyed by what is counted and the claim's index."""
    case, (exact, claims), counts = CASES[name], prepared(name), Counter()
    for seed in seeds:
        simulated = {}
        for index, (role, experiment, truth) in enumerate(claims):
            check = verdict_of(replace(experiment, seed=seed), simulated)
            wrong = check.verdict not in (truth, "inconclusive")
            if check.fit and check.fit.low is not None:
                true = true_fit(case, experiment.checkpoints, exact, check.fit.window)
                shown = np.exp(true) if case.kind == "contraction" else true
                counts["fitted", index] += 1
                counts["held", index] += bool(check.fit.low <= shown <= check.fit.high)
                if check.kind == "slope" and check.verdict == "pass":
                    wrong |= abs(true - check.claimed) > TOLERANCE
            counts["wrong", index] += bool(wrong and role != "better")
            counts["better", index] += role == "better" and check.verdict == "pass"
            counts["settled", index] += check.verdict == {"right": "pass", "off": "fail"}.get(role)
    return counts


def scores(name, seeds, counts):
    """Each share is that of the case's worst claim."""
    roles = [role for role, _, _ in prepared(name)[1]]
    every = range(len(roles))
    held = [counts["held", i] / counts["fitted", i] for i in every if counts["fitted", i]]
    settled = [counts["settled", i] / seeds for i in every if roles[i] in ("right", "off")]
    return {
        "wrong": max(counts["wrong", i] for i in every) / seeds,
        "held": min(held),
        "settled": min(settled, default=None),
        "better": sum(counts["better", i] for i in every) if "better" in roles else None,
    }


def main(seeds=2000, *names):
    seeds = int(seeds)
    print_heading("case", "wrong verdicts", "interval holds", "settled", "better factor passed")
    for name in names or CASES:
        # Imported by name, so that each process prepares a case once.
        from benchmarks.calibration import tally

        parts = Parallel(-1)(delayed(tally)(name, range(first, seeds, 8)) for first in range(8))
        counts = sum(parts, Counter())
        found = scores(name, seeds, counts)
        shares = ("" if found[key] is None else f"{found[key]:.2%}" for key in list(found)[:3])
        print_row(name, *shares, "" if found["better"] is None else found["better"])
        if names:
            print({key: count for key, count in counts.items() if key[0] == "wrong"})


if __name__ == "__main__":
    main(*sys.argv[1:])
