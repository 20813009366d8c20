"""The commands, through real processes."""

import json
import os
import shutil
import subprocess
import sys
from xml.etree import ElementTree

import pandas as pd
import pytest
from support import ROOT, cli, write_config

import sgdcheck
from sgdcheck.theory import CATALOGUE

BASE = """\
steps: 1000
problem: {instance: two_point}
optimizer: {kind: sgd, lr: 1/(t+1)}
iterate: last
replicates: 64
"""


def strict(text):
    return json.loads(text, parse_constant=lambda word: pytest.fail(f"{word} is not JSON"))


@pytest.mark.parametrize(
    ("extra", "code", "word"),
    [
        ("checks: [bound: 9/T]", 0, "pass"),
        ("checks: [bound: 9/T, bound: 0.01/T, slope: -1]", 1, "fail"),
        ("checks: [bound: 9/T, slope: -1]", 3, "inconclusive"),
        ("", 0, "measured"),
        ("domain: {kind: free}\nsweep: {optimizer.lr: [5]}", 1, "fail"),
    ],
)
def test_exit_codes_and_outputs(tmp_path, extra, code, word):
    write_config(tmp_path, BASE + extra)
    table = cli("run", "config.yaml", "--junit", "ci/j.xml", "--markdown", "s.md", cwd=tmp_path)
    assert table.returncode == code
    assert table.stdout.splitlines()[-1].startswith(f"{word}:")
    assert max(map(len, table.stdout.splitlines())) <= 80
    assert f"sgdcheck: {word}" in (tmp_path / "s.md").read_text()
    assert ElementTree.parse(tmp_path / "ci/j.xml").getroot().get("failures") == str(int(code == 1))
    printed = cli("run", "config.yaml", "--json", "--out", "other", cwd=tmp_path)
    (folder,) = (tmp_path / "other").iterdir()
    summary = strict(printed.stdout)
    assert summary == strict((folder / "summary.json").read_text())
    assert (summary["format"], summary["verdict"]) == (1, "pass" if code == 0 else word)


def test_a_stored_run_is_plain_and_reproduces_itself(tmp_path):
    run = sgdcheck.run(write_config(tmp_path, BASE + "checks: [bound: 9/T]"), out=tmp_path, seed=7)
    names = {"summary.json", "run.json", "config.json", "curves.csv", "checks.csv"}
    assert {path.name for path in run.folder.iterdir()} == names
    curves = pd.read_csv(run.folder / "curves.csv", engine="pyarrow")
    assert curves["mean"].tolist() == run.summary.experiments[0].curve.mean
    assert pd.read_csv(run.folder / "checks.csv").verdict.tolist() == ["pass"]
    origin = json.loads((run.folder / "run.json").read_text())
    assert origin["command"].endswith("--seed 7") and "numba" in origin["versions"]
    again = sgdcheck.run(run.folder / "config.json").summary.experiments[0]
    assert again.curve == run.summary.experiments[0].curve


@pytest.mark.parametrize(
    "arguments",
    [
        ["run", "missing.yaml"],
        ["run", "."],
        ["report"],
        ["init", "nothing"],
        ["theorems", "nothing"],
        ["audit"],
        ["fit", "missing.csv"],
    ],
)
def test_bad_input_exits_with_2(tmp_path, arguments):
    done = cli(*arguments, cwd=tmp_path)
    assert (done.returncode, done.stdout, done.stderr[:7]) == (2, "", "error: ")
    assert not list(tmp_path.iterdir())


def test_init_never_overwrites(tmp_path):
    (tmp_path / "adam_no_root.py").write_text("mine")
    assert cli("init", "adam-no-root", cwd=tmp_path).returncode == 2
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_the_catalogue_and_the_version():
    assert all(name in cli("theorems").stdout for name in list(CATALOGUE)[::9])
    assert "a bounded domain" in cli("theorems", "SGD-averaged").stdout
    assert cli("--version").stdout == f"sgdcheck {sgdcheck.__version__}\n"


@pytest.mark.parametrize("arguments", [["--help"], ["run", "config.yaml"]])
def test_help_and_config_errors_import_nothing_heavy(tmp_path, arguments):
    write_config(tmp_path, BASE + "checks: [theorem: gd-convex]")
    imports = cli(
        *arguments, cwd=tmp_path, env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}
    ).stderr
    assert "typer" in imports
    assert not [name for name in ("numba", "pandas", "matplotlib") if name in imports]


def test_the_cache_serves_the_next_run_and_never_outlives_an_edit(tmp_path):
    package = shutil.copytree(
        ROOT / "sgdcheck", tmp_path / "sgdcheck", ignore=lambda *_: ["__pycache__"]
    )
    write_config(tmp_path, BASE)
    first, second = (cli("run", "config.yaml", "--json", cwd=tmp_path) for _ in range(2))
    assert "compiling" in first.stderr and "compiling" not in second.stderr
    rules = package / "methods" / "rules.py"
    rules.write_text(rules.read_text().replace("s.x - s.lr * s.g\n", "s.x - s.lr * s.g / 2\n", 1))
    assert cli("run", "config.yaml", "--json", cwd=tmp_path).stdout != first.stdout


def test_it_runs_where_no_cache_can_be_written(tmp_path):
    package = shutil.copytree(
        ROOT / "sgdcheck", tmp_path / "sgdcheck", ignore=lambda *_: ["__pycache__"]
    )
    # A file in the folder's place stops even root.
    (blocker := package / "engine" / "__pycache__").touch()
    write_config(tmp_path, BASE + "checks: [bound: 9/T]")
    nowhere = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"), str(blocker))
    assert cli("run", "config.yaml", cwd=tmp_path, env=os.environ | nowhere).returncode == 0


def test_the_wheel_works_in_an_empty_folder(tmp_path):
    site, empty = tmp_path / "site", tmp_path / "empty"
    install = ["install", "-q", "--no-deps", "--no-build-isolation", "--target", site, ROOT]
    subprocess.run([sys.executable, "-m", "pip", *install], check=True, capture_output=True)
    empty.mkdir()
    environment = os.environ | {"PYTHONPATH": str(site)}
    for arguments in (["init"], ["run", "starter.yaml"], ["report"]):
        assert cli(*arguments, cwd=empty, env=environment).returncode == 0
    assert (site / "sgdcheck" / "examples" / "adam_no_root.py").exists()
    assert list((site / "sgdcheck" / "engine" / "__pycache__").glob("*.nbi"))
    assert (empty / "results" / "figures" / "starter.pdf").exists()
