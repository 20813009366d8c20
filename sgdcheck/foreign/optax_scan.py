"""Many replicates of an optax transformation under vmap, which keeps them apart, in one loop."""

from functools import lru_cache
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from sgdcheck.arrays import Ints
from sgdcheck.curves import Breakdown
from sgdcheck.engine.measuring import Snapshots, optimal_losses
from sgdcheck.engine.monitor import Monitor
from sgdcheck.engine.sampling import SampleStream
from sgdcheck.experiment.experiment import Experiment
from sgdcheck.foreign.code import Foreign
from sgdcheck.foreign.optax_adapter import Rule, batch_loss, measured_point, rule_of
from sgdcheck.foreign.oracle import Oracle
from sgdcheck.foreign.stepping import crashed
from sgdcheck.problems.domains import Ball, Box
from sgdcheck.problems.losses import Loss

_INDICES_AT_ONCE = 2**18


def run(
    experiment: Experiment,
    foreign: Foreign,
    replicates: range,
    horizon: int,
    marks: Ints,
    monitor: Monitor,
) -> tuple[Snapshots, Breakdown | None]:
    snapshots = Snapshots.blank(marks, len(replicates), experiment.problem.start)
    try:
        with jax.enable_x64(True):
            return snapshots, _fill(snapshots, experiment, foreign, replicates, horizon, monitor)
    except Exception as error:
        return snapshots, crashed(error, 1)


def _fill(
    snapshots: Snapshots,
    experiment: Experiment,
    foreign: Foreign,
    replicates: range,
    horizon: int,
    monitor: Monitor,
) -> Breakdown | None:
    problem, batches, count = experiment.problem, experiment.optimizer.batches, len(replicates)
    oracle, stream = Oracle(experiment, horizon), SampleStream(experiment, replicates)
    rule, numbers = rule_of(foreign, oracle)
    begin, advance = _compiled(rule, problem.loss)
    data = jax.device_put(_data(experiment) | {"numbers": numbers})
    keys = stream.keys.astype(np.uint32)
    carry = begin(np.tile(problem.start, (count, 1)), keys, oracle.step_sizes[0], data["numbers"])
    # Every call has arrays of one length, so that it is compiled once.
    length = int(np.clip(_INDICES_AT_ONCE // (count * batches.largest), 1, 1024))
    schedule, total_weight = oracle.step_sizes.schedule, 0.0
    for step in range(0, horizon, length):
        used = min(length, horizon - step)
        t = np.minimum(np.arange(step, step + length, dtype=np.float64), horizon - 1)
        sizes, weights = batches.sizes(t, horizon), experiment.weights(t, horizon)
        inputs: dict[str, Any] = {
            "weights": weights,
            "lr": schedule and np.array(schedule(t, horizon)),
        }
        if batches.sampling != "full":
            inputs["indices"] = stream.take_padded(sizes, batches.largest, monitor)
        if batches.smallest < batches.largest:
            inputs["sizes"] = sizes
        inputs, done = jax.device_put(inputs), 0
        marks = snapshots.steps[(snapshots.steps > step) & (snapshots.steps <= step + used)]
        for end in np.union1d(marks - step, [used]).tolist():
            before, carry = carry, advance(carry, data, inputs, done, end)
            if not np.isfinite(np.asarray(carry["x"])).all():
                while np.isfinite(np.asarray(before["x"])).all() and done < end:
                    before, done = advance(before, data, inputs, done, done + 1), done + 1
                return Breakdown.diverged(step + done)
            total_weight += 0 if weights is None else weights[done:end].sum()
            snapshots.put(step + end, carry["point"], carry["sum"], total_weight, carry["regret"])
            done = end
        monitor.advance(count * used)
    return None


def _data(experiment: Experiment) -> dict[str, Any]:
    """What is absent is left out of the compiled code."""
    problem, domain = experiment.problem, experiment.problem.domain
    return {
        "rows": problem.rows,
        "targets": problem.targets,
        "l2": problem.l2 or None,
        "radius": domain.radius if isinstance(domain, Ball) else None,
        "box": (domain.low, domain.high) if isinstance(domain, Box) else None,
        "optimal": optimal_losses(experiment) if experiment.metric == "average_regret" else None,
    }


def _projected(x: Any, data: dict[str, Any]) -> Any:
    """An overflow stays visible as NaN."""
    if data["radius"] is not None:
        norm = jnp.sqrt((x * x).sum())
        return x * jnp.where(jnp.isfinite(norm), jnp.minimum(1, data["radius"] / norm), jnp.nan)
    if data["box"] is not None:
        return jnp.where(jnp.isfinite(x), jnp.clip(x, *data["box"]), jnp.nan)
    return x


@lru_cache(maxsize=64)
def _compiled(rule: Rule, loss: Loss) -> tuple[Any, Any]:
    def begin(x: Any, key: Any, lr: Any, numbers: Any) -> dict[str, Any]:
        state = rule.begin(x, key, lr, numbers)
        return {"x": x, "point": x, "state": state, "sum": 0 * x, "regret": 0 * x.sum()}

    def step(own: dict[str, Any], indices: Any, data: Any, now: dict[str, Any]) -> dict[str, Any]:
        def drawn(values: Any) -> Any:
            return values if indices is None else values.at[indices].get(mode="promise_in_bounds")

        rows, x = drawn(data["rows"]), own["x"]
        shares: Any = 1 / len(rows)
        if "sizes" in now:
            shares = (jnp.arange(len(rows)) < now["sizes"]) / now["sizes"]
        f = batch_loss(loss, data["l2"], rows, drawn(data["targets"]), shares)
        own, point = dict(own), measured_point(x, own["state"])
        point = x if point is x else _projected(point, data)
        if now["weights"] is not None:
            own["sum"] += now["weights"] * point
        if data["optimal"] is not None:
            own["regret"] += f(point) - (shares * drawn(data["optimal"])).sum()
        value, gradient = jax.value_and_grad(f)(x)
        x, own["state"] = rule.step(x, own["state"], gradient, value, f, now["lr"], data["numbers"])
        return own | {"x": _projected(x, data)}

    def advance(carry: dict[str, Any], data: Any, inputs: Any, first: Any, end: Any) -> Any:
        def body(t: Any, carry: Any) -> Any:
            now = jax.tree.map(lambda values: values[t], inputs)
            return jax.vmap(step, (0, 0, None, None))(carry, now.pop("indices", None), data, now)

        carry = {name: value for name, value in carry.items() if name != "point"}
        carry = jax.lax.fori_loop(first, end, body, carry)
        point: Any = jax.vmap(lambda x, state: _projected(measured_point(x, state), data))
        return carry | {"point": point(carry["x"], carry["state"])}

    return jax.jit(jax.vmap(begin, (0, 0, None, None))), jax.jit(advance)
