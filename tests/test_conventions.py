"""The compiled methods against torch and optax, driven by hand on the same samples."""

import jax
import numpy as np
import optax
import pytest
import torch
from support import drawn_batches, plan_one, simulated

EPS, STEPS = 0.01, 200
ADAM = {"beta1": 0.8, "beta2": 0.9, "eps": EPS}


def lr(t):
    return 0.05 / (t + 1) ** 0.5


def planned(kind, convention, own):
    return plan_one(
        problem={"kind": "least_squares", "samples": 50, "dim": 6},
        optimizer={
            "kind": kind,
            "convention": convention,
            "lr": "0.05/sqrt(t+1)",
            "batch": 3,
            **own,
        },
        steps=STEPS,
        start=2,
        iterate="last",
        metric="squared_distance",
    )


def assert_follows(experiment, step):
    problem, x, distances = experiment.problem, experiment.problem.start, []
    for t, rows in enumerate(drawn_batches(experiment, 0)):
        a = problem.rows[rows]
        x = step(t, x, a.T @ (a @ x - problem.targets[rows]) / 3)
        distances.append(np.sum((x - problem.optimum.x) ** 2))
    wanted = np.array(distances)[experiment.checkpoints - 1]
    np.testing.assert_allclose(simulated(experiment, 1).values[0], wanted, rtol=1e-12)


@pytest.mark.parametrize(
    ("kind", "own", "name", "options"),
    [
        ("sgd", {"weight_decay": 0.1}, "SGD", {"weight_decay": 0.1}),
        ("momentum", {}, "SGD", {"momentum": 0.9}),
        ("nag", {}, "SGD", {"momentum": 0.9, "nesterov": True}),
        ("adagrad", {"eps": EPS}, "Adagrad", {"eps": EPS}),
        ("rmsprop", {"eps": EPS}, "RMSprop", {"eps": EPS}),
        ("adadelta", {"eps": EPS}, "Adadelta", {"eps": EPS}),
        ("adam", ADAM, "Adam", {"betas": (0.8, 0.9), "eps": EPS}),
        ("amsgrad", ADAM, "Adam", {"betas": (0.8, 0.9), "eps": EPS, "amsgrad": True}),
    ],
)
def test_follows_torch(kind, own, name, options):
    parameter = torch.full((6,), 2.0, dtype=torch.float64)
    optimizer = getattr(torch.optim, name)([parameter], **options)

    def step(t, x, gradient):
        optimizer.param_groups[0]["lr"], parameter.grad = lr(t), torch.tensor(gradient)
        optimizer.step()
        return parameter.numpy().copy()

    assert_follows(planned(kind, "torch", own), step)


@pytest.mark.parametrize(
    ("kind", "own", "name", "options"),
    [
        ("sgd", {}, "sgd", {}),
        ("momentum", {}, "sgd", {"momentum": 0.9}),
        ("nag", {}, "sgd", {"momentum": 0.9, "nesterov": True}),
        ("adagrad", {"eps": EPS}, "adagrad", {"eps": EPS}),
        ("rmsprop", {"eps": EPS}, "rmsprop", {"eps": EPS}),
        ("adadelta", {"eps": EPS}, "adadelta", {"eps": EPS}),
        ("adam", ADAM, "adam", {"b1": 0.8, "b2": 0.9, "eps": EPS}),
        ("amsgrad", ADAM, "amsgrad", {"b1": 0.8, "b2": 0.9, "eps": EPS}),
    ],
)
def test_follows_optax(kind, own, name, options):
    with jax.enable_x64(True):
        transformation = getattr(optax, name)(lambda t: lr(t.astype(float)), **options)
        update, state = jax.jit(transformation.update), transformation.init(np.zeros(6))

        def step(t, x, gradient):
            nonlocal state
            move, state = update(gradient, state, x)
            return x + np.asarray(move)

        assert_follows(planned(kind, "optax", own), step)


def test_textbook_momentum_is_the_heavy_ball():
    previous = np.full(6, 2.0)

    def step(t, x, gradient):
        nonlocal previous
        x, previous = x - lr(t) * gradient + 0.9 * (x - previous), x
        return x

    assert_follows(planned("momentum", "textbook", {}), step)
