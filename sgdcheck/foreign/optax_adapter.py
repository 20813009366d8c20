"""An optax transformation: one step of one replicate, and a generator of such steps."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Literal

import jax
import jax.numpy as jnp
import numpy as np
import optax
from numpy.lib.mixins import NDArrayOperatorsMixin

from sgdcheck.arrays import Floats, Operand
from sgdcheck.foreign.code import Foreign, Steps
from sgdcheck.foreign.oracle import Oracle
from sgdcheck.formula import Formula
from sgdcheck.problems.losses import Loss

# How the step size reaches the user's function. A traced number needs no compiling for each value.
Passing = Literal["none", "schedule", "traced", "fixed"]
_LR_NAMES = ("learning_rate", "max_learning_rate", "lr")


class Traced(NDArrayOperatorsMixin):
    """A JAX array behind NumPy's functions, so that losses and formulas run on it unchanged."""

    def __init__(self, array: Any) -> None:
        self.array = array

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> "Traced":
        return self.__array_function__(ufunc, (), inputs, options)

    def __array_function__(self, function: Any, types: Any, inputs: Any, options: Any) -> "Traced":
        arrays = (getattr(given, "array", given) for given in inputs)
        library = jax.scipy.special if function.__name__ == "expit" else jnp
        return Traced(getattr(library, function.__name__)(*arrays))


def on_jax(function: Callable[..., Operand], *arrays: Any) -> Any:
    return function(*map(Traced, arrays)).array


def batch_loss(loss: Loss, l2: Any, rows: Any, targets: Any, shares: Any) -> Callable[[Any], Any]:
    """f on a batch, with the loss's own derivative."""

    def part(function: Callable[..., Operand], margins: Any) -> Any:
        if loss.traceable:
            return on_jax(function, margins, targets)
        shape = jax.ShapeDtypeStruct(margins.shape, margins.dtype)

        def on_host(z: Any, b: Any) -> Any:
            return function(np.asarray(z), np.asarray(b))

        return jax.pure_callback(on_host, shape, margins, targets, vmap_method="broadcast_all")

    @jax.custom_jvp
    def total(margins: Any) -> Any:
        return (shares * part(loss.value, margins)).sum()

    total.defjvps(lambda dz, _, margins: (shares * part(loss.slope, margins) * dz).sum())
    return lambda x: total((rows * x).sum(axis=-1)) + (0 if l2 is None else l2 * (x * x).sum() / 2)


@dataclass(frozen=True)
class Rule:
    """Equal rules share compiled code. `numbers` holds the values of the formula's constants."""

    make: Any
    options: tuple[tuple[str, Any], ...]
    passing: Passing
    formula: Formula | None = None
    fixed: float | None = None

    def transformation(self, lr: Any, numbers: Any) -> Any:
        if hasattr(self.make, "update"):
            if self.passing != "none" or self.options:
                raise TypeError("it is a finished transformation, which takes no lr or options")
            return optax.with_extra_args_support(self.make)
        options = dict(self.options)
        if self.passing == "none":
            return optax.with_extra_args_support(self.make(**options))
        given = {"schedule": self._schedule(numbers), "traced": lr, "fixed": self.fixed}[
            self.passing
        ]
        parameters = inspect.signature(self.make).parameters
        name = next((name for name in _LR_NAMES if name in parameters), None)
        made = self.make(**options, **{name: given}) if name else self.make(given, **options)
        return optax.with_extra_args_support(made)

    def _schedule(self, numbers: Any) -> Callable[[Any], Any]:
        def schedule(count: Any) -> Any:
            assert self.formula is not None
            values = {**numbers, "t": jnp.asarray(count, jnp.float64)}
            value = self.formula.evaluate({name: Traced(v) for name, v in values.items()})
            return getattr(value, "array", value)

        return schedule

    def begin(self, x: Any, key: Any, lr: Any, numbers: Any) -> Any:
        """A random key in the state is made the replicate's own."""

        def own(leaf: Any) -> Any:
            leaf = jnp.asarray(leaf)
            raw = leaf.dtype == jnp.uint32 and leaf.shape == (2,)
            is_key = raw or jnp.issubdtype(leaf.dtype, jax.dtypes.prng_key)
            return jax.random.fold_in(leaf, key) if is_key else leaf

        state = jax.tree.map(own, self.transformation(lr, numbers).init(x))
        # A loop needs the state's types and shapes to stay the same from the first step on.
        later = jax.eval_shape(lambda: self.step(x, state, x, x.sum(), jnp.sum, lr, numbers)[1])
        return jax.tree.map(
            lambda now, then: jnp.broadcast_to(now, then.shape).astype(then.dtype), state, later
        )

    def step(
        self, x: Any, state: Any, gradient: Any, value: Any, f: Any, lr: Any, numbers: Any
    ) -> tuple[Any, Any]:
        transformation = self.transformation(lr, numbers)
        extras = {"value": value, "grad": gradient, "value_fn": f}
        updates, state = transformation.update(
            gradient, state, x, **_accepted(transformation, extras)
        )
        if jnp.shape(updates) != x.shape:
            raise ValueError(f"the update has the shape {jnp.shape(updates)}, not {x.shape}")
        return x + updates, state


def _accepted(transformation: Any, extras: dict[str, Any]) -> dict[str, Any]:
    parameters = inspect.signature(transformation.update).parameters
    if any(parameter.kind == parameter.VAR_KEYWORD for parameter in parameters.values()):
        return extras
    return {name: value for name, value in extras.items() if name in parameters}


def measured_point(x: Any, state: Any) -> Any:
    found = _schedule_free(state)
    return optax.contrib.schedule_free_eval_params(found[0], x) if found else x


def _schedule_free(state: Any) -> list[Any]:
    def is_one(part: Any) -> bool:
        return isinstance(part, optax.contrib.ScheduleFreeState)

    return list(filter(is_one, jax.tree.leaves(state, is_leaf=is_one)))


def _frozen(value: Any) -> Any:
    if isinstance(value, dict):
        return _FrozenDict({name: _frozen(item) for name, item in value.items()})
    return tuple(map(_frozen, value)) if isinstance(value, list) else value


class _FrozenDict(dict[str, Any]):
    def __hash__(self) -> int:  # type: ignore[override]
        return hash(tuple(self.items()))


def construct(foreign: Foreign, has_lr: bool) -> None:
    if hasattr(make := foreign.code.value, "update"):
        Rule(make, tuple(foreign.options.items()), "fixed" if has_lr else "none").transformation(
            0, {}
        )
    else:
        names = [name for name in _LR_NAMES if name in inspect.signature(make).parameters]
        lr = dict.fromkeys(names[:has_lr], 0.01)
        inspect.signature(make).bind(*[0.01] * (has_lr and not names), **lr, **foreign.options)


def rule_of(foreign: Foreign, oracle: Oracle) -> tuple[Rule, dict[str, float]]:
    """With the first way of passing the step size that the user's function accepts."""
    schedule, horizon = oracle.step_sizes.schedule, oracle.step_sizes.horizon
    given = foreign.code.value, tuple(_frozen(dict(foreign.options)).items())
    if schedule is None:
        return Rule(*given, "none"), {}
    numbers = {**schedule.constants, "horizon": float(horizon)}
    rules = [Rule(*given, "schedule", schedule.formula), Rule(*given, "traced")]
    if not schedule.uses_t:
        rules = [rules[1], Rule(*given, "fixed", fixed=schedule.first(horizon)), rules[0]]
    return next((rule for rule in rules if _traces(rule, tuple(numbers))), rules[0]), numbers


@lru_cache(maxsize=256)
def _traces(rule: Rule, names: tuple[str, ...]) -> bool:
    try:
        jax.eval_shape(rule.begin, np.ones(2), np.uint32(0), 0.1, dict.fromkeys(names, 1.0))
    except Exception:
        return False
    return True


@lru_cache(maxsize=64)
def _compiled_step(rule: Rule, loss: Loss) -> Any:
    def step(x: Any, state: Any, gradient: Any, batch: Any, lr: Any, numbers: Any) -> Any:
        l2, rows, targets = batch
        f = batch_loss(loss, l2, rows, targets, 1 / len(rows))
        x, state = rule.step(x, state, gradient, f(x), f, lr, numbers)
        return x, state, measured_point(x, state)

    return jax.jit(step)


def steps(foreign: Foreign, x: Floats, oracle: Oracle) -> Steps:
    """One replicate, a step at a time, which is how it is compared with a reference."""
    with jax.enable_x64(True):
        rule, numbers = rule_of(foreign, oracle)
        key = np.uint32(oracle.key % 2**32)
        state = rule.begin(jnp.asarray(x), key, oracle.step_sizes[0], numbers)
    step, schedule_free = _compiled_step(rule, oracle.problem.loss), _schedule_free(state)
    for lr in oracle.step_sizes:
        gradient = oracle.grad(x)
        batch = oracle.problem.l2, oracle.rows, oracle.targets
        with jax.enable_x64(True):
            moved, state, measured = step(x, state, gradient, batch, lr, numbers)
        x = oracle.project(np.array(moved))
        if schedule_free:
            yield oracle.project(np.array(measured))
        elif (sent := (yield x)) is not None:
            x = sent
