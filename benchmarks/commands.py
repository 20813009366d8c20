"""Whole commands: a small run beside a JAX script, and a long sweep.

Run as `python -m benchmarks.commands`.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import sgdcheck
from benchmarks.common import peak_bytes, print_heading, print_row, timed
from sgdcheck.study import workers

SMALL = {
    "steps": 15_625,
    "replicates": 64,
    "problem": {"kind": "least_squares"},
    "domain": {"kind": "ball", "radius": 5},
    "optimizer": {"kind": "sgd", "lr": "0.1/sqrt(t+1)"},
    "checks": [{"theorem": "sgd-averaged"}],
}
JAX_SCRIPT = """
import jax, jax.numpy as jnp, numpy as np
jax.config.update("jax_enable_x64", True)
random = np.random.default_rng(0)
A = random.standard_normal((1000, 20))
b = A @ random.standard_normal(20) / 20**0.5 + 0.5 * random.standard_normal(1000)
best = np.linalg.lstsq(A, b)[0]

@jax.jit
def run(A, b, indices):
    def step(state, now):
        (x, total), (t, at) = state, now
        moved = x - 0.1 / jnp.sqrt(t + 1.0) * ((A[at] * x).sum(1) - b[at])[:, None] * A[at]
        moved *= 5 / jnp.maximum(jnp.linalg.norm(moved, axis=1, keepdims=True), 5)
        return (moved, total + x), None
    start = jnp.zeros((64, 20))
    return jax.lax.scan(step, (start, start), (jnp.arange(15625), indices))[0][1] / 15625

mean = np.asarray(run(A, b, random.integers(1000, size=(15625, 64))))
print((((mean - best) @ A.T) ** 2).mean() / 2)
"""


def python(folder, *arguments, cache="cache"):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(folder / cache)}
    command = [sys.executable, *arguments]
    return subprocess.run(command, cwd=folder, env=environment, check=True, capture_output=True)


def configured(folder, **changes):
    (folder / "config.yaml").write_text(json.dumps(SMALL | changes))
    return "config.yaml"


def small_run(folder):
    def run(repeats, **changes):
        command = "-m", "sgdcheck", "run", configured(folder, **changes)
        return timed(lambda: python(folder, *command), repeats)[0]

    script = timed(lambda: python(folder, "-c", JAX_SCRIPT), 7)[0]
    cold, warm = run(1), run(7)
    further = run(1, optimizer={"kind": "adam"}, checks=[])
    print_heading("1e6 replicate-steps", "seconds", "times the JAX script")
    for name, seconds in {
        "JAX script": script,
        "sgdcheck, warm cache": warm,
        "compiling the engine and its first kernel adds": cold - warm,
        "compiling a further kernel adds": further - warm,
    }.items():
        print_row(name, f"{seconds:.2f}", f"{seconds / script:.2f}")


def sweep(folder):
    """The share of the wall time, on all cores, that is spent inside units of work."""
    busy, perform = [], workers.perform

    def metered(*arguments):
        began = time.thread_time()
        runs = perform(*arguments)
        busy.append(time.thread_time() - began)
        return runs

    workers.perform = metered
    steps = [f"{lr:.6g}/sqrt(t+1)" for lr in np.geomspace(0.001, 1, 500)]
    path = folder / configured(folder, steps=156_250, sweep={"optimizer.lr": steps})
    sgdcheck.run(SMALL)
    busy.clear()
    seconds = timed(lambda: sgdcheck.run(path, out=folder / "results"), 1)[0]
    share = sum(busy) / seconds / workers.available_cores()
    print(f"\n500 points of 1e7 replicate-steps: {seconds:.1f} s, {share:.0%} of it simulating")


def memory(folder):
    def peak(steps):
        problem = {"kind": "least_squares", "dim": 1}
        config = configured(folder, steps=steps, replicates=8, problem=problem)
        return peak_bytes(folder / config) / 2**20

    # The first run compiles, which takes memory of its own.
    peak(1000)
    print(f"peak memory: {peak(10**6):.0f} MB at 1e6 steps, {peak(10**9):.0f} MB at 1e9")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        for measurement in (small_run, sweep, memory):
            measurement(Path(name))
