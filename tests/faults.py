"""Optimizers with one planted fault each, of the kinds that released code has had.

Each family is written once, and `fault` picks what goes wrong; with None it is correct.
"""

import jax.numpy as jnp
import numpy as np
import optax
import torch


def sgd(x, oracle, fault=None, weight_decay=0.0):
    for t, lr in enumerate(oracle.step_sizes):
        g = oracle.grad(x)
        if fault == "the batch is summed":
            g = g * oracle.targets.shape[-1]
        if fault == "the decaying step stays constant":
            lr = oracle.step_sizes[0]
        if fault == "the schedule is one step late":
            lr = oracle.step_sizes[max(t - 1, 0)]
        if fault == "the step is 0.65% off":
            lr *= 1.0065
        if fault == "a 14-bit step counter wraps":
            lr = oracle.step_sizes[t % 2**14]
        if fault == "large gradients are clipped":
            g = np.clip(g, -100, 100)
        if fault == "the last coordinate is skipped":
            g[..., -1] = 0
        if fault == "it diverges after converging" and np.abs(g).max() < 1e-13:
            g = g / np.abs(g).max()
        if fault == "NaN from step 20,000" and t >= 20_000:
            g = g * np.nan
        if fault != "weight decay is lost":
            g = g + weight_decay * x * (-1 if fault == "weight decay has the wrong sign" else 1)
        if fault == "the projection comes before the step":
            x = oracle.project(x) - lr * g
        else:
            x = x - lr * g if fault == "the projection is skipped" else oracle.project(x - lr * g)
        if fault == "it stops one step early" and t == len(oracle.step_sizes) - 1:
            return
        yield x


def momentum(x, oracle, fault=None):
    m = np.zeros_like(x)
    for t, lr in enumerate(oracle.step_sizes):
        beta = -0.9 if fault == "momentum has the wrong sign" else 0.9
        if fault == "momentum resets every 500 steps" and t % 500 == 0:
            m = 0 * m
        m = beta * m + lr * oracle.grad(x) * (0.1 if fault == "momentum is dampened" else 1)
        x = oracle.project(x - m)
        yield x


def nesterov(x, oracle, fault=None):
    previous = x
    for t, lr in enumerate(oracle.step_sizes):
        beta = max(t - 1, 0) / (t + 2)
        if fault == "a bracket in the momentum schedule":
            beta = max(t - 1, 0) / (t + 2 + 1)
        ahead = x + beta * (x - previous)
        at = x if fault == "the gradient is not taken ahead" else ahead
        previous, x = x, oracle.project(ahead - lr * oracle.grad(at))
        yield x


def adadelta(x, oracle, fault=None):
    v, u = np.zeros_like(x), np.zeros_like(x)
    for lr in oracle.step_sizes:
        g = oracle.grad(x)
        v = 0.95 * v + 0.05 * g * g
        delta = (
            np.sqrt((u + (0 if fault == "ε is missing above the line" else 1e-6)) / (v + 1e-6)) * g
        )
        u = 0.95 * u + 0.05 * delta * delta
        x = oracle.project(x - lr * delta)
        yield x


def adagrad(x, oracle, fault=None):
    v = np.zeros_like(x)
    for lr in oracle.step_sizes:
        g = oracle.grad(x)
        v = g * g + (0 if fault == "squares are not accumulated" else v)
        x = oracle.project(x - lr * g / np.sqrt(v + 1e-8))
        yield x


def polyak(x, oracle, fault=None, lower=-0.5):
    for lr in oracle.step_sizes:
        g = oracle.grad(x)
        excess = oracle.loss(x) - (0 if fault == "each minimum is taken to be 0" else lower)
        x = oracle.project(x - min(excess / max(50 * g @ g, 1e-300), lr) * g)
        yield x


def averaged(x, oracle, fault=None):
    mean = x
    for count, lr in enumerate(oracle.step_sizes, start=1):
        x = oracle.project(x - lr * oracle.grad(x))
        share = 1 / (count + (fault == "the averaging count is off by one"))
        if fault == "the averaging weights are swapped":
            share = 1 - share
        mean = (1 - share) * mean + share * x
        yield mean


class Adam(torch.optim.Optimizer):
    def __init__(self, params, lr, fault=None, amsgrad=False):
        super().__init__(params, {"lr": lr})
        self.fault, self.amsgrad, self.count = fault, amsgrad, 0
        self.m = self.v = self.peak = torch.zeros_like(params[0].data)

    def step(self):
        (group,), fault = self.param_groups, self.fault
        (p,), self.count = group["params"], self.count + 1
        k = self.count + (fault == "the bias correction counts from 2")
        self.m = 0.9 * self.m + 0.1 * p.grad
        v = self.v = 0.999 * self.v + 0.001 * p.grad**2
        if self.amsgrad:
            v = torch.maximum(self.peak, v)
            self.peak = self.peak if fault == "the running maximum is not stored" else v
        first, second = 1 - 0.9**k, 1 - 0.999**k
        if fault == "the bias correction divides by βᵗ":
            first, second = 0.9**k, 0.999**k
        if fault == "the second moment is not corrected":
            second = 1
        root = (v / second).sqrt() + 1e-8
        if fault == "ε is inside the root":
            root = (v / second + 1e-8).sqrt()
        if fault == "the square root is missing":
            root = v / second + 1e-8
        p.data -= group["lr"] * self.m / first / root


def rmsprop(learning_rate, fault=None):
    def update(g, v, params=None):
        decay = 0.1 if fault == "the decay and its complement are swapped" else 0.9
        new = decay * v + (1 - decay) * g * g
        used = v if fault == "the second moment is one step stale" else new
        sign = -1 if fault == "it ascends" else 1
        return sign * g / jnp.sqrt(used + 1e-8), new

    scaling = optax.GradientTransformation(jnp.zeros_like, update)
    return optax.chain(scaling, optax.scale_by_learning_rate(learning_rate))


# For each family: the code, what it implements, its options and its faults.
FAMILIES = {
    "sgd": (
        *(sgd, "sgd", {}),
        [
            "the batch is summed",
            "the decaying step stays constant",
            "the schedule is one step late",
            "the step is 0.65% off",
            "a 14-bit step counter wraps",
            "large gradients are clipped",
            "the last coordinate is skipped",
            "it diverges after converging",
            "NaN from step 20,000",
            "the projection comes before the step",
            "the projection is skipped",
            "it stops one step early",
        ],
    ),
    "sgd with weight decay": (
        *(sgd, {"kind": "sgd", "weight_decay": 0.01}, {"weight_decay": 0.01}),
        ["weight decay is lost", "weight decay has the wrong sign"],
    ),
    "momentum": (
        *(momentum, "momentum", {}),
        ["momentum has the wrong sign", "momentum is dampened", "momentum resets every 500 steps"],
    ),
    "nesterov": (
        *(nesterov, {"kind": "nag", "beta": "growing"}, {}),
        ["a bracket in the momentum schedule", "the gradient is not taken ahead"],
    ),
    "adadelta": (adadelta, "adadelta", {}, ["ε is missing above the line"]),
    "adagrad": (adagrad, "adagrad", {}, ["squares are not accumulated"]),
    "polyak": (
        *(polyak, {"kind": "polyak", "c": 50, "lower": -0.5}, {}),
        ["each minimum is taken to be 0"],
    ),
    "averaging": (
        *(averaged, {"python": averaged}, {}),
        ["the averaging weights are swapped", "the averaging count is off by one"],
    ),
    "adam": (
        *(Adam, "adam", {}),
        [
            "the bias correction divides by βᵗ",
            "the bias correction counts from 2",
            "the second moment is not corrected",
            "ε is inside the root",
            "the square root is missing",
        ],
    ),
    "amsgrad": (Adam, "amsgrad", {"amsgrad": True}, ["the running maximum is not stored"]),
    "rmsprop": (
        *(rmsprop, "rmsprop", {}),
        [
            "the decay and its complement are swapped",
            "the second moment is one step stale",
            "it ascends",
        ],
    ),
}
FAULTS = [(family, fault) for family, entry in FAMILIES.items() for fault in entry[3]]
