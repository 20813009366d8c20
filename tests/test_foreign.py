"""The user's own optimizer sees the built-ins' samples, however it is driven."""

import sys

import faults
import numpy as np
import optax
import pytest
import torch
from support import cli, plan_one, refusal, run_one, simulated, write_config

from sgdcheck.engine.monitor import Monitor
from sgdcheck.foreign.simulation import stacks
from sgdcheck.study.units import Unit, perform

BASE = {"problem": {"kind": "logistic", "samples": 60, "dim": 4, "l2": 0.01}, "steps": 150}
LR = {"lr": "0.3/sqrt(t+1)"}


def values(optimizer, count=6, **rest):
    runs = simulated(plan_one(**BASE | rest, optimizer=LR | optimizer), count)
    assert runs.breakdown is None
    return runs.values


@pytest.mark.parametrize(
    "rest",
    [
        {"iterate": "suffix", "domain": {"kind": "ball", "radius": 0.3}},
        {"iterate": "shifted_average", "domain": {"kind": "box", "low": -0.1, "high": 0.2}},
        {"metric": "average_regret"},
        {"iterate": "step_weighted", "steps": 2500},
    ],
)
@pytest.mark.parametrize(
    "shared", [{}, {"batch": "1 + t/40"}, {"batch": "full", "lr": "1/sqrt(horizon)"}]
)
@pytest.mark.parametrize(
    ("own", "builtin"),
    [
        ({"python": faults.momentum}, {"kind": "momentum"}),
        ({"torch": "torch.optim.Adam"}, {"kind": "adam"}),
        ({"optax": "optax.adagrad"}, {"kind": "adagrad", "convention": "optax"}),
    ],
)
def test_equals_its_builtin_twin(own, builtin, shared, rest):
    found, wanted = (values(code | shared, **rest) for code in (own, builtin))
    np.testing.assert_allclose(found, wanted, rtol=1e-6, atol=1e-14)


class Clipped(torch.optim.SGD):
    def __init__(self, params, lr, start=0):
        super().__init__(params, lr)
        self.wait = start

    def step(self):
        self.wait -= 1
        if self.wait < 0:
            torch.nn.utils.clip_grad_norm_(self.param_groups[0]["params"], 0.5)
        super().step()


def normalised(x, oracle, start=0):
    for t, lr in enumerate(oracle.step_sizes):
        g = oracle.grad(x)
        x = x - lr * g / (1 if t < start else max(np.abs(g).max(), 0.5))
        yield x


def noisy(x, oracle):
    for lr in oracle.step_sizes:
        x = x - lr * (oracle.grad(x) + np.random.standard_normal(x.shape))
        yield x


def optax_clipped(learning_rate):
    return optax.chain(optax.clip_by_global_norm(0.5), optax.sgd(learning_rate))


@pytest.mark.parametrize(
    "optimizer",
    [
        {"torch": "torch.optim.Adafactor"},
        {"torch": "torch.optim.LBFGS", "lr": 0.05, "batch": 30, "options": {"max_iter": 2}},
        {"torch": Clipped},
        {"torch": Clipped, "options": {"start": 120}},
        {"python": normalised},
        {"python": normalised, "options": {"start": 120}},
        {"python": noisy},
        {"optax": optax_clipped},
        {"optax": "optax.contrib.prodigy"},
        {"optax": "optax.noisy_sgd", "options": {"key": 0}},
    ],
)
def test_a_coupled_optimizer_gets_the_numbers_of_single_runs(optimizer):
    experiment = plan_one(**BASE, optimizer=LR | optimizer)
    units = [Unit(0, "replicates", replicate, replicate + 1) for replicate in range(5)]
    alone = np.vstack([perform(experiment, unit, Monitor()).values for unit in units])
    assert np.isfinite(alone).all()
    np.testing.assert_allclose(simulated(experiment, 5).values, alone, rtol=1e-9)


def test_elementwise_optimizers_are_stacked_and_others_are_not():
    codes = [{"python": faults.momentum}, {"torch": "torch.optim.Adam"}, {"torch": Clipped}]
    assert [stacks(plan_one(**BASE, optimizer=LR | code)) for code in codes] == [True, True, False]


@pytest.mark.parametrize(
    "code", [{"python": noisy}, {"optax": "optax.noisy_sgd", "options": {"key": 0}}]
)
def test_randomness_of_its_own_is_not_taken_for_determinism(code):
    result = run_one(**BASE, optimizer=LR | code | {"batch": "full"}, replicates=16)
    assert (result.mode, result.replicates) == ("sampled", 16)


class ScheduleFree(torch.optim.SGD):
    """Trains at x, and is evaluated at x + 1."""

    def train(self):
        if getattr(self, "evaluating", False):
            self.param_groups[0]["params"][0].data -= 1

    def eval(self):
        self.evaluating = True
        self.param_groups[0]["params"][0].data += 1


def test_a_schedule_free_optimizer_is_measured_after_eval():
    problem = {"kind": "least_squares", "rows": [[1, 3]]}
    found = values({"torch": ScheduleFree, "lr": 0.5}, problem=problem, iterate="last")
    assert found[0, -1] == pytest.approx(0.5)


def test_a_wrapped_schedule_free_transformation_is_measured_alike():
    def wrapped(learning_rate):
        return optax.chain(optax.identity(), optax.contrib.schedule_free_sgd(learning_rate))

    codes = (wrapped, optax.contrib.schedule_free_sgd)
    np.testing.assert_allclose(*(values({"optax": code, "lr": 0.1}) for code in codes))


def verdict_on(body, **rest):
    namespace = {"np": np}
    exec(f"def own(x, oracle):\n for t, lr in enumerate(oracle.step_sizes):\n  {body}", namespace)
    checks = [{"bound": 1e9, "expect": "fail"}]
    return run_one(
        **BASE | rest, optimizer=LR | {"python": namespace["own"]}, checks=checks
    ).checks[0]


@pytest.mark.parametrize(
    ("body", "wanted", "words"),
    [
        ("yield x + (t == 70)", "fail", "left the domain at step 71"),
        ("yield x * (np.nan if t == 70 else 1)", "fail", "diverged at step 71"),
        ("yield x[..., :2]", "error", "the shape (2,), not (4,)"),
        ("yield 0.0", "error", "the shape ()"),
        ("yield None", "error", "NoneType"),
        ("yield x * 1j", "error", "real numbers"),
        ("return x", "error", "must yield"),
        ("yield from [x] * (t < 9)", "error", "stopped yielding after 9 steps"),
        ("yield x + 0 // (5 - t)", "error", "at step 6, ZeroDivisionError"),
        ("yield exit(0)", "error", "SystemExit"),
    ],
)
def test_misbehaviour_has_a_reason(body, wanted, words):
    check = verdict_on(body, domain={"kind": "ball", "radius": 1})
    assert (check.verdict, words in check.reason) == (wanted, True), check.reason


def test_an_exception_shows_only_the_users_frames(tmp_path):
    (tmp_path / "helper.py").write_text("def scale(t):\n    return [1, 1][t]\n")
    (tmp_path / "mine.py").write_text(
        "from helper import scale\nprint('loaded')\n"
        "def own(x, oracle):\n    for t in range(9):\n"
        "        print(t)\n        yield x * scale(t)\n"
    )
    text = "steps: 9\nproblem: {kind: logistic}\noptimizer: {python: 'mine.py:own'}"
    done = cli("run", write_config(tmp_path, text), "--json", "--out", tmp_path)
    assert done.returncode == 1
    assert done.stdout.startswith("{") and "helper.py:2 in scale" in done.stdout
    assert "mine.py:6 in own" in done.stdout and "stepping.py" not in done.stdout


def test_the_first_difference_and_the_matching_convention_are_named():
    optimizer = {"torch": "torch.optim.SGD", "options": {"momentum": 0.9}} | LR
    optimizer["implements"] = {"kind": "momentum", "convention": "textbook"}
    check = run_one(**BASE, optimizer=optimizer, checks=[{"matches": "reference"}]).checks[0]
    assert check.verdict == "fail"
    assert "at step 2 by" in check.reason and "matches 'convention: torch'" in check.reason


@pytest.mark.parametrize(
    ("code", "implements"),
    [
        ({"torch": "torch.optim.Adam", "options": {"fused": True}}, "adam"),
        ({"torch": "torch.optim.Adam"}, {"optax": "optax.adam"}),
        ({"optax": "optax.adam"}, {"torch": "torch.optim.Adam"}),
        (
            {"torch": "torch.optim.ASGD", "options": {"foreach": True}},
            {"torch": "torch.optim.ASGD"},
        ),
    ],
)
def test_correct_copies_match_where_free_runs_would_drift(code, implements):
    optimizer = code | {"lr": 0.5, "batch": "full", "implements": implements}
    result = run_one(
        **BASE | {"steps": 3000}, optimizer=optimizer, checks=[{"matches": "reference"}]
    )
    assert result.status == "pass", result.checks[0].reason


def test_a_summed_batch_fails_against_the_expectation():
    optimizer = {"python": faults.sgd, "lr": 0.01, "batch": 2, "implements": "sgd"}
    settings = {"problem": {"kind": "least_squares", "dim": 5}, "steps": 100}
    for fault, wanted in ((None, "pass"), ("the batch is summed", "fail")):
        own = optimizer | {"options": {"fault": fault}}
        assert (
            run_one(**settings, optimizer=own, checks=[{"matches": "expectation"}]).status == wanted
        )


def test_mistakes_in_naming_code(tmp_path, monkeypatch):
    (file := tmp_path / "mine.py").write_text("def heavy_ball(x, oracle):\n    yield x\n")
    assert "Did you mean 'heavy_ball'" in refusal(**BASE, optimizer={"python": f"{file}:heavyball"})
    assert "cannot read" in refusal(**BASE, optimizer={"python": "nowhere.py:f"})
    assert "momentun" in refusal(
        **BASE, optimizer={"torch": torch.optim.SGD, "options": {"momentun": 1}}
    )
    assert "learning_rate" in refusal(**BASE, optimizer={"optax": "optax.adam"})
    file.write_text("def heavy_ball(x, oracle)\n")
    assert "mine.py:1: not valid Python" in refusal(
        **BASE, optimizer={"python": f"{file}:heavy_ball"}
    )
    monkeypatch.setitem(sys.modules, "torch", None)
    monkeypatch.delitem(sys.modules, "sgdcheck.foreign.torch_adapter")
    assert "pip install torch" in refusal(**BASE, optimizer={"torch": "torch.optim.Adam"})
