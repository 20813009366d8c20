"""Configs as people write them: each slip gets its file, line and cause."""

import math

import jsonschema
import pytest
from hypothesis import given
from hypothesis import strategies as st
from ruamel.yaml import YAML
from support import ROOT, plan_one, write_config

from sgdcheck import InputError, formula
from sgdcheck.config.schema import json_schema
from sgdcheck.experiment.checkpoints import log_spaced
from sgdcheck.experiment.planning import plan_files, plan_mapping

GOOD = """\
steps: 1e3
problem:
  kind: least_squares
  samples: 100
domain: {kind: ball, radius: 5}
optimizer:
  kind: sgd
  lr: 0.5/sqrt(t+1)
checks:
  - theorem: sgd-averaged
  - rate: 1/sqrt(T)
"""


def refused(tmp_path, text):
    with pytest.raises(InputError) as caught:
        plan_files([write_config(tmp_path, text)])
    assert caught.value.path.name == "config.yaml"
    return caught.value


@pytest.mark.parametrize(
    ("old", "new", "line", "words"),
    [
        ("samples", "sampels", 4, "Did you mean 'samples'"),
        ("steps", "stepz", 1, "Did you mean 'steps'"),
        ("  samples: 100", "  samples: 100\n  samples: 7", 5, "duplicate key"),
        ("  samples: 100", "  samples: 100\n  Samples: 7", 5, "duplicate key"),
        ("samples: 100", "samples: -100", 4, "greater than 0"),
        ("samples: 100", "samples: 10.5", 4, "whole number"),
        ("samples: 100", "samples: 1e11", 2, "too large for memory"),
        ("samples: 100", "data: nowhere.csv", 4, "no file"),
        ("1e3", "100,000", 1, "100_000"),
        ("1e3", "true", 1, "finite number"),
        ("sqrt(t+1)", "sqrt(t+1", 8, "brackets"),
        ("sqrt(t+1)", "sqrt(t)", 8, "write t+1"),
        ("sqrt(t+1)", "sqrt(T)", 8, "a claim uses 'T'"),
        ("1/sqrt(T)", "1/sqrt(t)", 11, "a claim uses 'T'"),
        ("1/sqrt(T)", "-0.5", 11, "use 'slope'"),
        ("0.5/sqrt(t+1)", "9^9^9^9", 8, "overflows"),
        ("0.5/sqrt(t+1)", "__import__('os')", 8, "not a formula"),
        ("0.5/sqrt(t+1)", "0.1 - t/100", 8, "at least 0"),
        ("0.5/sqrt(t+1)", "0.1", 10, "γ/√(t+1)"),
        ("{kind: ball, radius: 5}", "", 10, "a bounded domain"),
        ("radius: 5", "radius: 0,5", 5, "comma"),
        ("radius: 5}", "radius: 5}\nstart: 9", 6, "outside the domain"),
        ("radius: 5}", "radius: 5}\nstart: [1, 2]", 6, "20 dimensions"),
        ("kind: sgd", "kind: sdg", 7, "Did you mean 'sgd'"),
        ("kind: sgd", "kind: sgd\n  beta: 0.9", 8, "has no 'beta'"),
        ("kind: sgd", "kind: momentum\n  beta: 1", 8, "under 1"),
        ("kind: sgd", "kind: sgd\n  batch: 101", 8, "more rows"),
        ("kind: sgd", "kind: gd\n  batch: 5", 8, "takes 100 rows"),
        ("  kind: sgd", "\tkind: sgd", 7, "tab"),
        ("  - rate", "    rate", 11, "own dash"),
        ("rate: 1/sqrt(T)", "scaling: lr0", 11, "needs a sweep"),
        ("rate: 1/sqrt(T)", "matches: reference", 11, "implements"),
        ("rate: 1/sqrt(T)", "{slope: -1, window: [1e5, 1e6]}", 11, "fewer than three"),
        ("rate: 1/sqrt(T)", "contraction: 1.5", 11, "under 1"),
        ("steps: 1e3", "steps: 1e3\nsweep:\n  optimizer.batch:\n    - 1\n    - -2", 5, "positive"),
        ("steps: 1e3", "steps: 1e3\nsweep: {optimizer.bach: [1]}", 2, "Did you mean 'batch'"),
        ("steps: 1e3", "steps: !!python/name:os.system ''", 1, "tag"),
        ("steps: 1e3\n", "", 1, "'steps' is missing"),
    ],
)
def test_a_slip_is_located(tmp_path, old, new, line, words):
    error = refused(tmp_path, GOOD.replace(old, new))
    assert (error.line, words in str(error)) == (line, True), str(error)


def test_lines_of_defaults_and_of_entries(tmp_path):
    text = "steps: 10\nproblem: {kind: logistic}\nexperiments:\n  - optimizer: {kind: adam}\n"
    assert refused(tmp_path, text + "  - optimizer: {kind: adan}\n").line == 5
    assert refused(tmp_path, text.replace("logistic", "logit")).line == 2
    assert refused(tmp_path, text + "  - name: other\n").line == 5


def test_an_infinite_constant_says_why(tmp_path):
    text = "steps: 10\nproblem: {kind: least_squares}\noptimizer: {kind: sgd, lr: 1/G}"
    assert "unbounded without a domain" in str(refused(tmp_path, text))


@pytest.mark.parametrize(
    "text",
    [
        "a0: &a0 [1]\n" + "".join(f"a{i + 1}: &a{i + 1} [{f'*a{i},' * 9}]\n" for i in range(12)),
        "a0: &a0 {x: 1}\n"
        + "".join(f"a{i + 1}: &a{i + 1} {{<<: [{f'*a{i},' * 9}]}}\n" for i in range(12)),
        "a: &a [*a]",
        "a: " + "[" * 50_000,
        "#" * 2_000_000,
        GOOD + "sweep: {seed: &s [" + "1," * 200 + "], steps: *s, start: *s}",
    ],
    ids=["aliases", "merges", "cycle", "nesting", "size", "sweep"],
)
def test_input_past_a_limit_is_refused(tmp_path, text):
    assert "limit" in str(refused(tmp_path, text))


@pytest.mark.parametrize(
    "change",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace("kind: least_squares", "Kind: Least-Squares").replace(
            "sgd", "SGD"
        ),
        lambda text: text.replace("1e3", "1_000"),
        lambda text: text.replace("1e3", "'1000'").replace("sqrt(t+1)", "(t + 1)^0.5"),
        lambda text: "---\n\n" + text.replace("sqrt(t+1)", "(t+1)**0.5") + "\n\n...\n",
    ],
)
def test_other_spellings_mean_the_same(tmp_path, change):
    (clean,) = plan_files([write_config(tmp_path, GOOD)])
    (other,) = plan_files([write_config(tmp_path, change(GOOD))])
    assert other.problem.fingerprint == clean.problem.fingerprint
    assert other.claims[0].reference == pytest.approx(clean.claims[0].reference)


def test_a_sweep_is_a_product_on_one_problem():
    points = plan_mapping(
        {
            "name": "grid",
            "steps": 10,
            "problem": {"kind": "least_squares"},
            "optimizer": {"kind": "sgd"},
            "sweep": {"optimizer.lr": [0.1, "1/L"], "optimizer.batch": [1, 4, 16]},
        }
    )
    assert [point.constants["n"] for point in points] == [1, 4, 16] * 2
    assert points[-1].name == "grid [optimizer.lr=1/L, optimizer.batch=16]"
    assert len({id(point.problem) for point in points}) == 1


def test_the_seed_leaves_the_problem_alone():
    settings = {"steps": 10, "problem": {"kind": "logistic"}, "optimizer": {"kind": "adam"}}
    assert (
        plan_one(**settings).problem.fingerprint == plan_one(**settings, seed=5).problem.fingerprint
    )


def test_the_schema_takes_the_shipped_configs_and_refuses_a_slip():
    schema, yaml = json_schema(), YAML(typ="safe")
    for path in (ROOT / "configs").glob("*.yaml"):
        jsonschema.validate(yaml.load(path), schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(yaml.load(GOOD.replace("lr:", "rl:")), schema)


EXPRESSIONS = st.recursive(
    st.sampled_from(["T", "2", "0.5", "1e-1"]),
    lambda inner: (
        st.builds("({}{}{})".format, inner, st.sampled_from("+*/"), inner)
        | st.builds("{}({})".format, st.sampled_from(["sqrt", "exp(-1)*"]), inner)
        | st.builds("max({}, {})**-0.5".format, inner, inner)
    ),
)


@given(EXPRESSIONS)
def test_formulas_mean_what_python_means(text):
    wanted = eval(text, {"T": 3.0, "sqrt": math.sqrt, "exp": math.exp})
    found = formula.parse(text.replace("**", "^"), ("T",)).evaluate({"T": 3})
    assert found == pytest.approx(wanted, rel=1e-12)


@given(st.text("Tt0123.e+-*/^(), sqrtmin'[]:", max_size=12))
def test_any_text_is_a_formula_or_an_input_error(text):
    try:
        assert formula.parse(text, ("T",)).names <= {"T", "n"}
    except InputError as error:
        assert error.cause


@given(st.integers(1, 10**12), st.integers(1, 500))
def test_checkpoints_rise_to_the_last_step(steps, epoch):
    found = log_spaced(steps, epoch=epoch)
    assert found[-1] == steps and found[0] == 1 and (found[1:] > found[:-1]).all()
    assert all(step % epoch == 0 for step in found[:-1] if step > epoch)
