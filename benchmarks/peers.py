"""The best that a skilled user could write for the same job, on every core.

Each peer gives the mean gap of the averaged iterate at the checkpoints. JAX and NumPy draw
sgdcheck's own samples from a fused counter hash, which is faster than their generators and lets
the results be compared digit by digit.
"""

import warnings
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from sklearn.linear_model import SGDClassifier, SGDRegressor

from sgdcheck.study.workers import available_cores

jax.config.update("jax_enable_x64", True)

RADIUS = 0.9
U64 = np.uint64


@dataclass(frozen=True)
class Cell:
    dim: int
    loss: str
    method: str
    batch: int
    projected: bool
    samples: int = 1000

    @property
    def lr(self):
        return {"sgd": 0.5, "momentum": 0.05, "adam": 0.5}[self.method] / max(self.dim, 4)


def on_all_cores(function, keys):
    with ThreadPoolExecutor(available_cores()) as pool:
        return np.mean(list(pool.map(function, np.split(keys, available_cores()))), axis=0)


def drawn(keys, positions, samples):
    word = keys + positions * U64(0x9E3779B97F4A7C15)
    word = (word ^ (word >> U64(30))) * U64(0xBF58476D1CE4E5B9)
    word = (word ^ (word >> U64(27))) * U64(0x94D049BB133111EB)
    return (((word >> U64(32)) * U64(samples)) >> U64(32)).astype(np.int32)


def step(xp, cell, state, t, a, b):
    """`a` is replicates × batch × dim."""
    x, total, *buffers = state
    z = (a * x[:, None]).sum(axis=2) if xp is jnp else np.vecdot(a, x[:, None])
    slope = z - b if cell.loss == "least_squares" else -b / (1 + xp.exp(b * z))
    g = slope * a[:, 0] if cell.batch == 1 else (slope[:, None] @ a)[:, 0] / cell.batch
    lr = cell.lr / xp.sqrt(t + 1.0)
    if cell.method == "sgd":
        move = lr * g
    elif cell.method == "momentum":
        move = 0.9 * buffers[0] + lr * g
        buffers = [move]
    else:
        m, v = buffers = [0.9 * buffers[0] + 0.1 * g, 0.999 * buffers[1] + 0.001 * g * g]
        first, second = lr / (1 - 0.9 ** (t + 1.0)), 1 / (1 - 0.999 ** (t + 1.0))
        move = first * m / (xp.sqrt(second * v) + 1e-8)
    total, x = total + x, x - move
    if cell.projected and cell.dim == 1:
        x = xp.clip(x, -RADIUS, RADIUS)
    elif cell.projected:
        x = x * (RADIUS / xp.maximum(xp.sqrt((x * x).sum(axis=1, keepdims=True)), RADIUS))
    return (x, total, *buffers)


def first_state(cell, count):
    return (np.zeros((count, cell.dim)),) * (2 + ("sgd", "momentum", "adam").index(cell.method))


def mean_loss(xp, loss, rows, targets, points):
    z = points @ rows.T
    if loss == "least_squares":
        return ((z - targets) ** 2).mean() / 2
    return (xp.maximum(-targets * z, 0) + xp.log1p(xp.exp(-xp.abs(z)))).mean()


@partial(jax.jit, static_argnums=(0, 1))
def _jax_steps(cell, unroll, state, keys, rows, targets, first, end):
    def body(state, t):
        positions = t.astype(U64) * U64(cell.batch) + jnp.arange(cell.batch, dtype=U64)
        at = drawn(keys[:, None], positions, cell.samples)
        a, b = (part.at[at].get(mode="promise_in_bounds") for part in (rows, targets))
        return step(jnp, cell, state, t, a, b), None

    # A scan has a fixed length, so the stretches between checkpoints are made of short ones.
    def several(block, state):
        return jax.lax.scan(body, state, first + block * 64 + jnp.arange(64), unroll=unroll)[0]

    blocks = (end - first) // 64
    state = jax.lax.fori_loop(0, blocks, several, state)
    state = jax.lax.fori_loop(first + blocks * 64, end, lambda t, state: body(state, t)[0], state)
    return state, mean_loss(jnp, cell.loss, rows, targets, state[1] / end)


def with_jax(cell, problem, keys, checkpoints, unroll=1, block=128):
    rows, targets = jnp.asarray(problem.rows), jnp.asarray(problem.targets)

    def some(keys):
        state, values = first_state(cell, len(keys)), []
        for first, end in zip([0, *checkpoints], checkpoints, strict=False):
            state, value = _jax_steps(cell, unroll, state, keys, rows, targets, first, end)
            values.append(value)
        return np.array(values)

    def part(keys):
        return np.mean([some(each) for each in np.split(keys, max(len(keys) // block, 1))], axis=0)

    return on_all_cores(part, keys) - problem.optimum.value


def with_numpy(cell, problem, keys, checkpoints):
    """Gives the averaged iterates themselves."""

    def part(keys):
        state, values, stops = first_state(cell, len(keys)), [], set(checkpoints)
        for first in range(0, checkpoints[-1], 64):
            positions = np.arange(first * cell.batch, (first + 64) * cell.batch, dtype=U64)
            indices = drawn(keys[:, None], positions.reshape(64, 1, -1), cell.samples)
            for t, at in zip(range(first, checkpoints[-1]), indices, strict=False):
                state = step(np, cell, state, t, problem.rows.take(at, 0), problem.targets.take(at))
                if t + 1 in stops:
                    values.append(state[1] / (t + 1))
        return values

    with ThreadPoolExecutor(available_cores()) as pool:
        # Small arrays hold the GIL, and a second thread only gets in the way.
        pieces = available_cores() if cell.dim * cell.batch >= 100 else 1
        return np.concatenate(list(pool.map(part, np.split(keys, pieces))), axis=1)


def with_scikit_learn(cell, problem, keys, steps):
    """Plain SGD only. It draws by reshuffling, and gives the last checkpoint alone."""
    kind, loss = (SGDRegressor, "squared_error")
    if cell.loss == "logistic":
        kind, loss = SGDClassifier, "log_loss"
    settings = {"learning_rate": "invscaling", "eta0": cell.lr, "power_t": 0.5, "average": True}
    settings |= {"penalty": None, "fit_intercept": False, "tol": None}

    def fitted(key):
        model = kind(loss, max_iter=steps // cell.samples, random_state=key % 2**31, **settings)
        return model.fit(problem.rows, problem.targets).coef_.ravel()

    with warnings.catch_warnings(action="ignore"):
        return on_all_cores(
            lambda keys: problem.gap(np.array([fitted(int(key)) for key in keys])).mean(), keys
        )
