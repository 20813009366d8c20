"""The audit catches every planted fault, and raises no false alarm."""

import json

import faults
import optax
import pytest
import torch
from support import cli

import sgdcheck
from sgdcheck.auditing.battery import battery
from sgdcheck.auditing.subject import Subject
from sgdcheck.experiment.planning import plan_mapping
from sgdcheck.study.running import run_study


def planted(family, fault):
    code, implements, options, _ = faults.FAMILIES[family]
    return code, implements, options | {"fault": fault}


@pytest.mark.parametrize("family", faults.FAMILIES)
def test_the_correct_code_passes(family):
    code, implements, options = planted(family, None)
    sgdcheck.assert_sound(code, implements=implements, options=options, jobs=1)


@pytest.mark.parametrize(("family", "fault"), faults.FAULTS)
def test_a_planted_fault_is_caught(family, fault):
    code, implements, options = planted(family, fault)
    experiments = plan_mapping(battery(Subject.of(code, None, implements, options)))
    # One failure fails the audit, so the search starts with the short runs and stops there.
    compared = sorted((e for e in experiments if e.optimizer.implements), key=lambda e: e.steps)
    unused = dict.fromkeys(["out", "scheduler", "seed", "monitor"])
    runs = (run_study([each], jobs=1, resume=False, command="", **unused) for each in compared)
    assert any(run.summary.verdict == "fail" for run in runs)


def test_there_are_at_least_thirty_faults():
    assert len(faults.FAULTS) >= 30


def test_library_optimizers_pass():
    made = torch.optim.SGD([torch.zeros(3)], lr=1, momentum=0.9, nesterov=True)
    sgdcheck.assert_sound(made, implements="nag", jobs=1)
    sgdcheck.assert_sound(optax.amsgrad, implements="amsgrad")
    sgdcheck.assert_sound(optax.adam(0.01))


@pytest.mark.parametrize(
    ("code", "fault", "words"),
    [
        (faults.adadelta, "ε is missing above the line", "makes no progress"),
        (faults.Adam, "the bias correction divides by βᵗ", "diverged"),
        (faults.rmsprop, "it ascends", "ends above where it started"),
    ],
)
def test_what_is_broken_for_any_optimizer_needs_no_reference(code, fault, words):
    with pytest.raises(AssertionError, match=words):
        sgdcheck.assert_sound(code, options={"fault": fault}, jobs=1)


def test_an_instance_is_audited_with_its_own_settings():
    class Passing(torch.optim.SGD):
        def __init__(self, params, lr=0.01, **settings):
            super().__init__(params, lr, **settings)

    parameters = [torch.zeros(3)]
    for made in (
        Passing(parameters, maximize=True),
        faults.Adam(parameters, 1, "the bias correction divides by βᵗ"),
    ):
        assert sgdcheck.audit(made, jobs=1).summary.verdict == "fail"


def test_the_written_battery_gives_the_same_results(tmp_path):
    (tmp_path / "mine.py").write_text(
        "def sgd(x, oracle, scale):\n"
        "    for lr in oracle.step_sizes:\n"
        "        yield (x := oracle.project(x - scale[0] * lr * oracle.grad(x)))\n"
    )
    (tmp_path / "ci").mkdir()
    command = ["audit", "--python", "mine.py:sgd", "--implements", "{kind: sgd}"]
    command += ["--option", "scale=(1, 2e-3)"]
    assert cli(*command, "--write-config", "ci/audit.yaml", cwd=tmp_path).returncode == 0
    direct, written = (cli(*each, "--json", cwd=tmp_path) for each in (command, ["run", "ci"]))
    assert (direct.returncode, written.returncode) == (0, 0)
    curves = [
        [e["curve"] for e in json.loads(run.stdout)["experiments"]] for run in (direct, written)
    ]
    assert curves[0] == curves[1]
    card = cli(*command, "--resume", cwd=tmp_path).stdout
    assert "SGD gap" in card and "theorem sgd-averaged" in card
