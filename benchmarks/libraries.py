"""Audits of every optimizer in torch.optim and optax: `python -m benchmarks.libraries`."""

import inspect
import warnings

import optax
import torch
from joblib import Parallel, delayed

import sgdcheck
from benchmarks.common import print_heading, print_row

TWINS = [
    *(
        (f"torch.optim.{name}", name.lower(), {})
        for name in ("SGD", "Adagrad", "RMSprop", "Adadelta", "Adam")
    ),
    ("torch.optim.SGD", "momentum", {"momentum": 0.9}),
    ("torch.optim.SGD", "nag", {"momentum": 0.9, "nesterov": True}),
    ("torch.optim.Adam", "amsgrad", {"amsgrad": True}),
    *(
        (f"optax.{name}", name, {})
        for name in ("sgd", "adagrad", "rmsprop", "adadelta", "adam", "amsgrad")
    ),
    ("optax.sgd", "momentum", {"momentum": 0.9}),
    ("optax.sgd", "nag", {"momentum": 0.9, "nesterov": True}),
]
# Muon takes only matrices, and SparseAdam only sparse gradients.
NOT_DENSE_VECTORS = ("Optimizer", "Muon", "SparseAdam")


def subjects():
    for name, value in vars(torch.optim).items():
        if inspect.isclass(value) and name not in NOT_DENSE_VECTORS:
            yield f"torch.optim.{name}", None, {}
    for name, value in vars(optax).items():
        if getattr(getattr(value, "func", value), "__module__", "") == "optax._src.alias":
            yield f"optax.{name}", None, {"key": 0} if name == "noisy_sgd" else {}
    yield from TWINS


def outcome(target, implements, options):
    framework = target.partition(".")[0]
    try:
        with warnings.catch_warnings(action="ignore"):
            sgdcheck.assert_sound(
                target, framework=framework, implements=implements, options=options, jobs=1
            )
    except (AssertionError, sgdcheck.InputError) as finding:
        return str(finding).replace("\n", "; ")
    return "pass"


if __name__ == "__main__":
    print_heading("optimizer", "implements", "outcome")
    every = list(subjects())
    outcomes = Parallel(-1, return_as="generator")(delayed(outcome)(*each) for each in every)
    for (target, implements, _), found in zip(every, outcomes, strict=True):
        print_row(target, implements or "", found)
