"""The report, in a real browser, and users' text in every output."""

import csv
import json
import shutil
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from playwright.sync_api import sync_playwright
from support import cli, write_config

import sgdcheck
from sgdcheck.report.escaping import printable, unique_stems
from sgdcheck.report.markdown import markdown_table

NAMES = [
    "<b>",
    "$x_",
    "$\\nope$",
    "[red]",
    "=1+1",
    "../x",
    "a|b&c",
    "</script><img src=//x>",
    "_日本",
]
BASE = {"problem": {"instance": "two_point"}, "optimizer": {"kind": "sgd", "lr": "1/(t+1)"}}
BASE |= {"steps": 100, "iterate": "last", "checks": [{"theorem": "sgd-strong-last"}]}


@pytest.fixture(scope="module")
def reported(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    experiments = [{"name": name, "description": name} for name in NAMES]
    experiments += [
        {"name": "<i>", "sweep": {"seed": list(range(30))}},
        {"name": "kinds", "checks": [], "sweep": {"optimizer.kind": ["sgd", "adam"]}},
        {
            "name": "diverges",
            "domain": {"kind": "free"},
            "optimizer": {"kind": "sgd", "lr": 1e9},
            "checks": [],
        },
        {"name": "one step", "steps": 1, "checks": [{"slope": -1}]},
        {
            "name": "at x*",
            "start": 0.5,
            "optimizer": {"kind": "gd", "lr": 1},
            "checks": [{"contraction": 0.5}],
        },
        {"name": "too slow", "checks": [{"rate": "1/T^3"}, {"contraction": 0.1}]},
    ]
    write_config(folder, json.dumps(BASE | {"experiments": experiments}))
    table = cli(
        "run", "config.yaml", "--junit", "junit.xml", "--markdown", "job.md", cwd=folder
    ).stdout
    made = cli("report", cwd=folder)
    assert (made.returncode, made.stderr) == (0, "")
    return folder, table


def test_the_page_in_a_browser(reported):
    chromium = next(
        filter(None, map(shutil.which, ("chromium", "google-chrome", "chromium-browser"))), None
    )
    if chromium is None:
        pytest.skip("needs Chromium on the PATH")
    requests, errors = [], []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=["--disable-quic"])
        page = browser.new_page()
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: errors.append(message.text))
        page.on("pageerror", lambda error: errors.append(str(error)))
        page.goto(address := (reported[0] / "results" / "report.html").as_uri())
        shown = page.locator("tbody a").all_inner_texts()
        assert set(shown[:2]) == {"diverges", "too slow"} and set(NAMES) <= set(shown)
        assert page.locator("b, i").count() == 0
        page.fill("#filter", "[red]")
        page.locator("tbody tr:visible a").click()
        formula = page.locator("details.experiment:visible .theorem img")
        formula.wait_for()
        assert formula.evaluate("image => image.decode().then(() => image.naturalWidth)") > 0
        browser.close()
    assert [url for url in requests if not url.startswith("data:")] == [address]
    assert errors == []


def test_names_stay_text_in_every_other_output(reported):
    folder, table = reported
    tables = folder / "results" / "tables"
    assert all(name in table for name in NAMES)
    cases = [case.get("name") for case in ElementTree.parse(folder / "junit.xml").iter("testcase")]
    assert all(f"{name}: theorem sgd-strong-last" in cases for name in NAMES)
    for path in (tables / "verdicts.csv", *folder.glob("results/2*/*.csv")):
        first = {row[0] for row in csv.reader(path.read_text("utf-8").splitlines())}
        assert "'=1+1" in first and "=1+1" not in first
    for path in (tables / "verdicts.md", folder / "job.md"):
        assert "<b>" not in MarkdownIt().enable("table").render(path.read_text("utf-8"))
    latex = (tables / "verdicts.tex").read_text("utf-8")
    assert all(
        text in latex for text in (r"\$x\_", "{[}red{]}", r"\textless{}b", r"\textbackslash{}nope")
    )
    assert {path.parent.name for path in folder.rglob("*.p[dn][fg]")} == {"figures"}


def test_the_latest_run_counts_and_a_damaged_one_is_named(tmp_path):
    out, paths = tmp_path / "results", {}
    for stem, name in (("a", "older"), ("b", "damaged"), ("a", "newer")):
        config = write_config(tmp_path, json.dumps(BASE | {"name": name}), f"{stem}.yaml")
        paths[name] = sgdcheck.run(config, out=out).folder
        if name == "older":
            sgdcheck.write_report(out)
            (out / "figures" / "mine.png").touch()
    (paths["damaged"] / "summary.json").write_text('{"format": 1, "verd')
    report = sgdcheck.write_report(out)
    assert len(report.left_out) == 1 and paths["damaged"].name in report.left_out[0]
    assert {path.name for path in out.glob("figures/*.png")} == {"newer.png", "mine.png"}


@given(st.text(min_size=1).map(str.strip).filter(bool))
def test_any_text_survives_markdown(text):
    tokens = MarkdownIt().enable(["table", "strikethrough"]).parse(markdown_table(["h"], [[text]]))
    cell = [token for token in tokens if token.type == "inline"][-1]
    assert [(child.type, child.content) for child in cell.children] == [("text", printable(text))]


@given(st.lists(st.text(max_size=5) | st.sampled_from(["A", "a", "con", "../a"]), max_size=8))
def test_file_names_are_distinct_and_plain(names):
    stems = unique_stems(names)
    assert len({stem.casefold() for stem in stems}) == len(names)
    assert all(stem and not set(stem) & set("/\\. ") for stem in stems)
