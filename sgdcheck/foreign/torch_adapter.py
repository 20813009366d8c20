"""A torch optimizer as a generator of iterates."""

import inspect
from functools import lru_cache
from typing import Any

import torch

from sgdcheck.arrays import Floats
from sgdcheck.foreign.code import Foreign, Steps
from sgdcheck.foreign.oracle import Oracle


def construct(foreign: Foreign, has_lr: bool) -> tuple[torch.Tensor, Any]:
    return _optimizer(foreign, torch.ones(2, dtype=torch.float64), 0.01 if has_lr else None)


def _optimizer(foreign: Foreign, start: torch.Tensor, lr: float | None) -> tuple[torch.Tensor, Any]:
    parameter = torch.nn.Parameter(start)
    # YAML has no tuples, and some optimizers insist on them.
    options = {k: tuple(v) if isinstance(v, list) else v for k, v in foreign.options.items()}
    if "lr" in options and lr is not None:
        raise TypeError("'lr' is given twice")
    optimizer = foreign.code.value([parameter], **options, **({} if lr is None else {"lr": lr}))
    if not hasattr(optimizer, "step"):
        raise TypeError(f"it gives a {type(optimizer).__name__}, which has no step()")
    if _is_schedule_free(optimizer):
        optimizer.train()
    return parameter, optimizer


def _is_schedule_free(optimizer: Any) -> bool:
    return hasattr(optimizer, "train") and hasattr(optimizer, "eval")


@lru_cache(maxsize=64)
def _needs_closure(foreign: Foreign, has_lr: bool) -> bool:
    parameter, optimizer = construct(foreign, has_lr)
    parameter.grad = torch.ones_like(parameter)
    try:
        optimizer.step()
    except Exception:
        return bool(inspect.signature(optimizer.step).parameters)
    return False


def steps(foreign: Foreign, x: Floats, oracle: Oracle) -> Steps:
    schedule = oracle.step_sizes.schedule
    needs_closure = _needs_closure(foreign, schedule is not None)
    # Some optimizers keep a ratio to their first step size, or refuse 0.
    first = next((lr for lr in oracle.step_sizes if lr), 0.0) if schedule else None
    parameter, optimizer = _optimizer(foreign, torch.tensor(x), first)
    schedule_free, bounded = _is_schedule_free(optimizer), oracle.problem.domain.bounded

    def point() -> Floats:
        # Asked anew each time, since an optimizer may replace the parameter's data.
        return parameter.data.numpy()

    def closure() -> torch.Tensor:
        parameter.grad = torch.from_numpy(oracle.grad(point()))
        return torch.tensor(oracle.loss(point()), dtype=torch.float64)

    for lr in oracle.step_sizes:
        if schedule and schedule.uses_t:
            for group in optimizer.param_groups:
                group["lr"] = lr
        parameter.grad = torch.from_numpy(oracle.grad(point()))
        if needs_closure:
            optimizer.step(closure)
        else:
            optimizer.step()
        x = point()
        if bounded:
            x[...] = oracle.project(x)
        if schedule_free:
            optimizer.eval()
            measured = oracle.project(point().copy())
            optimizer.train()
            yield measured
        elif (sent := (yield x)) is not None:
            x[...] = sent
