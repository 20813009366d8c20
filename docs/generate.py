"""Remakes what the docs take from the program: `python docs/generate.py`.

That is the reference summary in results/, the figures, the README's sample output and the page of
theorems.
"""

import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import sgdcheck
from sgdcheck.theory import CATALOGUE

ROOT = Path(__file__).parents[1]
FIGURES = {
    "tight-least-squares": "tight-least-squares",
    "floor-at-a-large-step": "floor",
    "strict-convexity": "strict-convexity",
    "Adam-s-regret-and-others": "adam-regret",
    "Adam-without-the-root-and-others": "adam-no-root",
}
INTRODUCTION = """\
# Theorems

`theorem: ID` in a config checks the curve against one of these bounds. sgdcheck first verifies
every assumption, and one that does not hold is a config error. `sgdcheck theorems ID` prints the
same as this page, which `python docs/generate.py` makes from the catalogue.

Steps count from t = 0, x is the measured [iterate](config.md#iterates-and-metrics) after T steps,
and γ is the first step size. The other letters are [constants](config.md#formulas), and:

| Symbol | Meaning |
|---|---|
| σ_n² | the variance of the batch's gradient at x* |
| μ_c | a strong-convexity constant of every f_i; beyond one dimension, the ridge weight |
| D_j, G_j, Γ_j | bounds on \\|x_j − x*_j\\|, on the root mean square of g_j, and on \\|g_j\\| |
| R(T) | the regret: the sum of each step's batch loss at x_t less that at x* |

The sources give credit for the results. They were not checked against the papers, and where a
source begins with "After", the form here is a derivation whose constants may differ from the
published ones. Every bound is tested on drawn problems. RMSProp, AdaDelta and Adam have no entry,
because with fixed decay parameters [they need not converge](false-claims.md#adams-regret).
"""


def theorems_page():
    def cell(text):
        return text.replace("*", r"\*")

    lines = [INTRODUCTION, "| ID | Assumes | Bound | Rate | Source |", "|---|---|---|---|---|"]
    for theorem in CATALOGUE.values():
        bounds = [
            case.statement + "".join(f"; needs {each.text}" for each in case.assumptions)
            for case in theorem.cases
        ]
        assumes = "; ".join(each.text for each in theorem.assumptions)
        cells = f"`{theorem.id}`<br>{theorem.title}", assumes, "<br><br>".join(bounds)
        lines.append(f"| {' | '.join(map(cell, (*cells, theorem.rate, theorem.source)))} |")
    return "\n".join(lines) + "\n"


def command(*arguments):
    words = [sys.executable, "-m", "sgdcheck", *map(str, arguments)]
    return subprocess.run(words, cwd=ROOT, check=True, capture_output=True, text=True).stdout


def main(scratch):
    (ROOT / "docs" / "theorems.md").write_text(theorems_page(), encoding="utf-8")
    output = command("run", "configs/averaged-sgd.yaml", "--out", scratch / "readme")
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    readme = re.sub(
        r"```text\n.*?```", lambda _: f"```text\n{output}```", readme, count=1, flags=re.S
    )
    (ROOT / "README.md").write_text(readme, encoding="utf-8")
    command("run", "configs", "--out", scratch)
    sgdcheck.write_report(scratch)
    for folder in (ROOT / "docs" / "figures", ROOT / "results" / "reference"):
        folder.mkdir(exist_ok=True)
    shutil.copy(scratch / "tables" / "verdicts.md", ROOT / "results" / "reference")
    for drawn, name in FIGURES.items():
        shutil.copy(scratch / "figures" / f"{drawn}.png", ROOT / "docs" / "figures" / f"{name}.png")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        main(Path(name))
