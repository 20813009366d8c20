"""The user's own optimizer beside a loop of their own: `python -m benchmarks.foreign`."""

import jax
import jax.numpy as jnp
import numpy as np
import optax
import torch

import sgdcheck
from benchmarks.common import print_heading, print_row, run_planned, timed
from sgdcheck.experiment.planning import plan_mapping

REPLICATES, STEPS, LR = 256, 20_000, 0.01
jax.config.update("jax_enable_x64", True)


def heavy_ball(x, oracle, beta=0.9):
    m = np.zeros_like(x)
    for lr in oracle.step_sizes:
        m = beta * m + lr * oracle.grad(x)
        x = oracle.project(x - m)
        yield x


def looped_heavy_ball(rows, targets, indices):
    x, m, total = np.zeros((3, rows.shape[1]))
    for t, at in enumerate(indices):
        total += x
        m = 0.9 * m + LR / (t + 1) ** 0.5 * (rows[at] @ x - targets[at]) * rows[at]
        x = x - m
    return total / len(indices)


def looped_torch(kind):
    def run(rows, targets, indices):
        x = torch.zeros(rows.shape[1], dtype=torch.float64)
        optimizer, view, total = kind([x], lr=LR), x.numpy(), np.zeros(rows.shape[1])
        for t, at in enumerate(indices):
            total += view
            optimizer.param_groups[0]["lr"] = LR / (t + 1) ** 0.5
            x.grad = torch.from_numpy((rows[at] @ view - targets[at]) * rows[at])
            optimizer.step()
        return total / len(indices)

    return run


def scanned_optax(alias):
    transformation = alias(lambda t: LR / jnp.sqrt(t.astype(float) + 1))

    def one(rows, targets, indices):
        def step(carry, at):
            x, state, total = carry
            move, state = transformation.update((rows[at] @ x - targets[at]) * rows[at], state, x)
            return (x + move, state, total + x), None

        x = jnp.zeros(rows.shape[1])
        return jax.lax.scan(step, (x, transformation.init(x), x), indices)[0][2] / len(indices)

    return jax.jit(jax.vmap(one, (None, None, 0)))


def compare(framework, code, by_hand):
    optimizer = {framework: code, "lr": f"{LR}/sqrt(t+1)"}
    settings = {"problem": {"kind": "least_squares"}, "optimizer": optimizer, "steps": STEPS}
    (experiment,) = plan_mapping(settings | {"replicates": REPLICATES})
    own, (result,) = timed(lambda: run_planned([experiment]))
    problem, random = experiment.problem, np.random.default_rng(0)

    def theirs(count):
        indices = random.integers(problem.samples, size=(count, STEPS))
        if framework == "optax":
            return np.asarray(by_hand(problem.rows, problem.targets, indices))
        return np.array([by_hand(problem.rows, problem.targets, each.tolist()) for each in indices])

    # A loop over seeds is timed on a few of them.
    count = REPLICATES if framework == "optax" else 4
    seconds, points = timed(lambda: theirs(count))
    np.testing.assert_allclose(problem.gap(points).mean(), result.curve.mean[-1], rtol=0.5)
    times = [each / STEPS * 1e9 for each in (own / REPLICATES, seconds / count)]
    print_row(
        f"{framework} {code.__name__}", *(f"{t:,.0f}" for t in times), f"{times[1] / times[0]:.1f}"
    )


def main():
    print_heading("optimizer", "sgdcheck ns", "by hand ns", "ratio")
    compare("python", heavy_ball, looped_heavy_ball)
    for kind in (torch.optim.SGD, torch.optim.Adam):
        compare("torch", kind, looped_torch(kind))
    for alias in (optax.sgd, optax.adam):
        compare("optax", alias, scanned_optax(alias))
    for implements in (None, "adam"):
        seconds = timed(lambda i=implements: sgdcheck.audit(torch.optim.Adam, implements=i), 1)[0]
        print(f"\naudit of torch's Adam{' with --implements' * bool(implements)}: {seconds:.1f} s")


if __name__ == "__main__":
    main()
