"""sgdcheck beside JAX, scikit-learn and NumPy: `python -m benchmarks.speed [DIM ...]`."""

import itertools
import sys
from collections import defaultdict

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks import peers
from benchmarks.common import print_heading, print_row, run_planned, timed
from sgdcheck.engine.sampling import replicate_keys
from sgdcheck.experiment.planning import plan_mapping

GRID = (1, 5, 20, 100, 1000)
LOSSES, METHODS = ("least_squares", "logistic"), ("sgd", "momentum", "adam")
OFF_GRID = [(3, 1000), (37, 1000), (300, 1000), (20, 1_000_000), (100, 500_000)]


def planned(cells):
    """Cells with one problem are planned together, so that it is solved once."""

    def entry(index, cell):
        count = 256 if cell.dim <= 20 and cell.samples == 1000 else 64
        steps = 1e9 / count / (cell.dim + 4) / (1 + cell.batch / 2) * (1 + (cell.dim > 100))
        rows = {"kind": cell.loss, "samples": cell.samples, "dim": cell.dim}
        optimizer = {"kind": cell.method, "lr": f"{cell.lr}/sqrt(t+1)", "batch": cell.batch}
        return {
            "name": str(index),
            "problem": rows,
            "domain": {"kind": "ball", "radius": peers.RADIUS} if cell.projected else None,
            "optimizer": optimizer | {"sampling": "replacement"},
            "replicates": count,
            "steps": int(float(f"{steps:.1g}")),
        }

    entries = [entry(index, cell) for index, cell in enumerate(cells)]
    return plan_mapping({"experiments": entries})


def compare(cell, experiment):
    """Nanoseconds for each replicate-step."""
    problem, checkpoints = experiment.problem, experiment.checkpoints.tolist()
    count = experiment.settings.replicates
    keys, work = replicate_keys(0, range(count)), count * experiment.steps / 1e9
    seconds, (result,) = timed(lambda: run_planned([experiment]), repeats=3)
    times, curve = {"sgdcheck": seconds / work}, np.array(result.curve.mean)
    early = [step for step in checkpoints if step <= max(experiment.steps / 20, 20)]

    def trial(options):
        return timed(lambda: peers.with_jax(cell, problem, keys, early[-1:], *options), 2)[0]

    # The fastest of JAX's settings for this cell; the trial also compiles it.
    blocks = (128, 8) if cell.dim * cell.batch >= 100 else (128,)
    best = min(itertools.product((1, 4) if len(blocks) == 1 else (1,), blocks), key=trial)
    seconds, values = timed(lambda: peers.with_jax(cell, problem, keys, checkpoints, *best), 2)
    np.testing.assert_allclose(values, curve, rtol=1e-5, atol=1e-12)
    times["JAX"] = seconds / work

    # These two are slow enough to be timed on a part of the work.
    with threadpool_limits(1, "blas"):
        seconds, points = timed(lambda: peers.with_numpy(cell, problem, keys, early), 1)
    one_gap, loss = timed(
        lambda: peers.mean_loss(np, cell.loss, problem.rows, problem.targets, points[-1]), 2
    )
    np.testing.assert_allclose(loss - problem.optimum.value, curve[len(early) - 1], 1e-5, 1e-12)
    times["NumPy"] = (seconds * experiment.steps / early[-1] + one_gap * len(checkpoints)) / work
    if (cell.method, cell.batch, cell.projected) == ("sgd", 1, False):
        steps = max(experiment.steps // cell.samples, 1) * cell.samples
        seconds, gap = timed(lambda: peers.with_scikit_learn(cell, problem, keys[:16], steps), 2)
        # Reshuffling has less noise than drawing with replacement, so it can only do better.
        assert 0 <= gap < 2 * curve[-1]
        times["scikit-learn"] = seconds / (16 * steps / 1e9)
    return times


def measure(cells):
    print_heading(
        "d", "N", "loss", "method", "batch", "domain", "sgdcheck ns", "peer", "ns", "ratio"
    )
    ratios = {}
    for cell, experiment in zip(cells, planned(cells), strict=True):
        times = compare(cell, experiment)
        own = times.pop("sgdcheck")
        peer = min(times, key=times.get)
        ratios[cell] = times[peer] / own
        about = cell.dim, cell.samples, cell.loss, cell.method, cell.batch
        numbers = f"{own:.3g}", peer, f"{times[peer]:.3g}", f"{ratios[cell]:.1f}"
        print_row(*about, "ball" if cell.projected else "free", *numbers)
    return ratios


def summarise(ratios):
    groups = defaultdict(list)
    for cell, ratio in ratios.items():
        groups[cell.dim, cell.batch, cell.method].append(ratio)
    columns = list(itertools.product((1, 32), METHODS))
    print_heading("d", *(f"{method}, batch {batch}" for batch, method in columns))
    for dim in dict.fromkeys(cell.dim for cell in ratios):
        own = [groups[dim, *column] for column in columns]
        print_row(dim, *(f"{min(each):.1f}–{max(each):.1f}" for each in own))
    mean = np.exp(np.log(list(ratios.values())).mean())
    print(f"\ngeometric mean {mean:.1f}, worst cell {min(ratios.values()):.1f}")


def against_the_machine():
    """The time of two cells over the least that their arithmetic or their memory traffic takes."""
    cells = [
        peers.Cell(100, LOSSES[0], "sgd", 1, False),
        peers.Cell(1000, LOSSES[0], "sgd", 32, False, 4000),
    ]
    small, large = planned(cells)
    own = [timed(lambda e=e: run_planned([e]))[0] / (64 * e.steps) for e in (small, large)]
    square, rows = np.ones((2000, 2000)), large.problem.rows
    per_operation = timed(lambda: square @ square, 5)[0] / (2 * 2000**3)
    per_row = timed(lambda: rows @ rows[0], 50)[0] / len(rows)
    # A margin, an update and a running sum take two operations a coordinate each.
    print(f"\nd = 100, batch 1: {own[0] / (600 * per_operation):.1f} times its arithmetic")
    print(f"d = 1000, batch 32: {own[1] / (32 * per_row):.1f} times reading its rows once")


def main(dims):
    # Logistic loss has a minimiser only with some rows to spare for each column.
    axes = itertools.product(dims or GRID, LOSSES, METHODS, (1, 32), (False, True))
    summarise(measure([peers.Cell(*cell, samples=max(1000, 4 * cell[0])) for cell in axes]))
    if not dims:
        kinds = [("least_squares", "sgd", 1, False), ("logistic", "adam", 32, True)]
        measure([peers.Cell(dim, *kind, samples) for dim, samples in OFF_GRID for kind in kinds])
        against_the_machine()


if __name__ == "__main__":
    main([int(dim) for dim in sys.argv[1:]])
