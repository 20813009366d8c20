"""Verdicts in a terminal. Users' text goes in as Text, so that it is never read as markup."""

from collections.abc import Sequence

from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from sgdcheck.report import rows
from sgdcheck.report.escaping import printable, printable_lines
from sgdcheck.results import ExperimentResult, Summary

_STYLES = {"pass": "green", "fail": "bold red", "inconclusive": "yellow", "measured": "cyan"}
_HEADINGS = {"claim": 30, "measured slope": 22, "slack": 7, "verdict": 15}


def console() -> Console:
    return Console(highlight=False, markup=False, emoji=False)


def print_verdicts(summary: Summary) -> None:
    _print_experiments(console(), summary.experiments)
    _print_tally(summary, summary.experiments)


def print_scorecard(summary: Summary) -> None:
    from sgdcheck.auditing.battery import BASELINE
    from sgdcheck.auditing.scorecard import HEADINGS, scorecard

    card, out = scorecard(summary), console()
    table = Table(*HEADINGS, box=None, pad_edge=False, padding=(0, 1, 0, 0))
    for row in card.rows:
        table.add_row(*map(Text, row[:-1]), Text(row[-1], _STYLES.get(row[-1], "bold red")))
    out.print(table, "")
    for note in card.notes:
        out.print(Text(printable_lines(note)))
    if card.further:
        out.print(end="\n" * bool(card.notes))
        _print_experiments(out, card.further)
    _print_tally(
        summary,
        [
            each
            for each in summary.experiments
            if each.checks and not each.name.startswith(BASELINE)
        ],
    )


def _print_experiments(out: Console, experiments: Sequence[ExperimentResult]) -> None:
    out.print(_line([Text(heading, "bold") for heading in _HEADINGS]))
    several = len({experiment.config for experiment in experiments}) > 1
    config, data = None, None
    for experiment in experiments:
        if several and experiment.config != config:
            config = experiment.config
            out.print(Text(f"\n{printable(config)}", "underline"))
        if experiment.data and experiment.data != data:
            out.print(Text(printable(f"read {rows.data_text(data := experiment.data)}"), "dim"))
        about = f"  ({rows.quantity_text(experiment)}; {rows.replicates_text(experiment)})"
        out.print(Text.assemble((printable(experiment.name), "bold"), (about, "dim")))
        for note in experiment.notes:
            out.print(Padding.indent(Text(printable(f"note: {note}")), 2))
        for row in rows.experiment_rows(experiment):
            cells = [Text(printable(cell)) for cell in (row.claim or "-", row.measured, row.slack)]
            out.print(_line([*cells, Text(row.verdict, _STYLES[row.status])]))
            reason = Text(printable_lines(row.reason), "" if row.status == "fail" else "dim")
            out.print(Padding.indent(reason, 4))


def _line(cells: list[Text]) -> Text:
    """Columns of fixed width. After a cell that is too wide the row goes on below, uncut."""
    lines, column = [Text()], 2
    for cell, width in zip(cells, _HEADINGS.values(), strict=True):
        if cell and lines[-1].cell_len >= column:
            lines.append(Text())
        lines[-1].append(" " * (column - lines[-1].cell_len) * bool(cell)).append(cell)
        column += width + 1
    return Text("\n").join(lines)


def _print_tally(summary: Summary, experiments: Sequence[ExperimentResult]) -> None:
    every = rows.all_rows(experiments)
    verdict = "measured" if all(row.status == "measured" for row in every) else summary.verdict
    console().print(Text.assemble("\n", (verdict, _STYLES[verdict]), f": {rows.tally(every)}"))
