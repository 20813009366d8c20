"""The verdict table as CSV, Markdown and LaTeX."""

from collections.abc import Sequence

from sgdcheck.report.escaping import csv_cell, csv_text, latex_text
from sgdcheck.report.markdown import markdown_table
from sgdcheck.report.rows import Row

_HEADINGS = ("Experiment", "Quantity", "Claim", "Measured slope", "Slack", "Verdict", "Reason")
# A page is too narrow for the reasons.
_LATEX_COLUMNS = 6


def table_files(rows: Sequence[Row]) -> dict[str, str]:
    cells = [row[: len(_HEADINGS)] for row in rows]
    return {
        "verdicts.csv": csv_text(_HEADINGS, (list(map(csv_cell, row)) for row in cells)),
        "verdicts.md": markdown_table(_HEADINGS, cells) + "\n",
        "verdicts.tex": _latex(cells),
    }


def _latex(rows: Sequence[Sequence[str]]) -> str:
    def line(cells: Sequence[str]) -> str:
        return " & ".join(map(latex_text, cells[:_LATEX_COLUMNS])) + r" \\"

    head = [r"% Needs \usepackage{booktabs,longtable}.", r"\begin{longtable}{llllrl}", r"\toprule"]
    head += [line(_HEADINGS), r"\midrule", r"\endhead"]
    return "\n".join([*head, *map(line, rows), r"\bottomrule", r"\end{longtable}", ""])
