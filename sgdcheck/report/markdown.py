"""A summary as Markdown, for the page of a GitHub job."""

from collections.abc import Iterable, Sequence

from sgdcheck.report.escaping import markdown_text, shorten
from sgdcheck.report.rows import Row, all_rows, failures_first, tally
from sgdcheck.results import Summary

_HEADINGS = ("Verdict", "Experiment", "Quantity", "Claim", "Measured slope", "Slack", "Reason")
_MARKS = {"fail": "❌", "inconclusive": "❔", "pass": "✅", "measured": "📏"}
# GitHub drops a job summary of over 1 MiB.
_MAX_BYTES = 900_000
_MAX_CELL = 400
_MAX_UNFOLDED = 20


def markdown_summary(summary: Summary) -> str:
    """Failures first; a long list of rows that need no attention is folded."""
    rows = failures_first(all_rows(summary.experiments))
    only_measured = all(row.status == "measured" for row in rows)
    parts = [f"### sgdcheck: {'measured' if only_measured else summary.verdict}", f"{tally(rows)}."]
    shown = _fitting(rows)
    urgent = [row for row in shown if row.status in ("fail", "inconclusive")]
    rest = shown[len(urgent) :]
    if len(rest) <= _MAX_UNFOLDED:
        parts.append(_table(shown))
    else:
        if urgent:
            parts.append(_table(urgent))
        parts += [f"<details><summary>{tally(rest)}</summary>", _table(rest), "</details>"]
    if len(shown) < len(rows):
        parts.append(f"Left out for size: {tally(rows[len(shown) :])}.")
    return "\n\n".join(parts) + "\n"


def markdown_table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join([_line(headings), "|---" * len(headings) + "|", *map(_line, rows)])


def _line(cells: Sequence[str]) -> str:
    return f"| {' | '.join(map(markdown_text, cells))} |"


def _cells(row: Row) -> list[str]:
    verdict = f"{_MARKS[row.status]} {row.verdict}"
    cells = (verdict, row.experiment, row.quantity, row.claim, row.measured, row.slack, row.reason)
    return [shorten(cell, _MAX_CELL) for cell in cells]


def _table(rows: list[Row]) -> str:
    return markdown_table(_HEADINGS, map(_cells, rows))


def _fitting(rows: list[Row]) -> list[Row]:
    size = 0
    for count, row in enumerate(rows):
        size += len(_line(_cells(row)).encode()) + 1
        if size > _MAX_BYTES:
            return rows[:count]
    return rows
