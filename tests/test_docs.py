"""The manual's examples run, and its lists are whole."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support import ROOT, cli

import sgdcheck
from docs.generate import theorems_page
from sgdcheck.config.schema import json_schema
from sgdcheck.experiment.iterates import ITERATES
from sgdcheck.formula import CONSTANTS
from sgdcheck.methods import METHODS
from sgdcheck.problems.instances import INSTANCES
from sgdcheck.problems.losses import LOSSES

PAGES = sorted((ROOT / "docs").glob("*.md"))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run(page, tmp_path):
    """A block that starts with a file's name is that file; configs and commands must succeed."""
    blocks = re.findall(r"```(\w+)\n(.*?)```", page.read_text("utf-8"), re.S)
    for _, text in blocks:
        if named := re.match(r"# (\w+\.\w+)\n", text):
            (tmp_path / named[1]).write_text(text, "utf-8")
    path = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    scripts = [text for language, text in blocks if language == "sh"]
    scripts += [f"python -m pytest -q {file.name}" for file in tmp_path.glob("test_*.py")]
    for script in scripts:
        subprocess.run(["bash", "-ec", script], cwd=tmp_path, env=os.environ | path, check=True)
    for language, text in blocks:
        if language == "yaml":
            (tmp_path / "config.yaml").write_text(text, "utf-8")
            done = cli("run", "config.yaml", cwd=tmp_path)
            assert done.returncode == 0, done.stdout + done.stderr
        elif language == "json":
            sgdcheck.Summary.model_validate_json(text)
    for target in re.findall(r"\]\(([^)#]+)", page.read_text("utf-8")):
        assert (page.parent / target).exists()


def test_the_readme_shows_real_output(tmp_path):
    shown = re.search(r"```text\n(.*?)```", (ROOT / "README.md").read_text("utf-8"), re.S)[1]
    environment = os.environ | {"COLUMNS": "80"}
    done = cli("run", "configs/averaged-sgd.yaml", "--out", tmp_path, cwd=ROOT, env=environment)
    assert (done.returncode, done.stdout) == (0, shown)


def test_the_page_of_theorems_is_current():
    assert (ROOT / "docs" / "theorems.md").read_text("utf-8") == theorems_page()


def test_every_word_of_a_config_is_documented():
    text = "".join(page.read_text("utf-8") for page in PAGES)
    keys = [key for section in json_schema()["$defs"].values() for key in section["properties"]]
    words = [*keys, *METHODS, *LOSSES, *INSTANCES, *ITERATES, *CONSTANTS]
    assert [word for word in words if f"`{word}`" not in text and f"{word}:" not in text] == []


@pytest.mark.parametrize(
    "stored", sorted((ROOT / "tests" / "stored").iterdir()), ids=lambda path: path.name
)
def test_runs_of_every_format_open(stored, tmp_path):
    shutil.copytree(stored, tmp_path / "results")
    report = sgdcheck.write_report(tmp_path / "results")
    assert report.left_out == [] and "sgd-averaged" in report.page.read_text("utf-8")
