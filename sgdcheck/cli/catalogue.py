"""`sgdcheck theorems`."""

from rich.table import Table
from rich.text import Text

from sgdcheck.cli.table import console
from sgdcheck.config.fields import fold
from sgdcheck.errors import InputError, suggest
from sgdcheck.theory import CATALOGUE


def print_catalogue() -> None:
    table = Table("id", "about", "rate", box=None, pad_edge=False)
    table.columns[0].no_wrap = True
    for theorem in CATALOGUE.values():
        table.add_row(Text(theorem.id, "bold"), theorem.title, theorem.rate)
    console().print(table)
    console().print("\n'sgdcheck theorems ID' shows a statement with its assumptions.")


def print_theorem(name: str) -> None:
    theorem = next((each for each in CATALOGUE.values() if fold(each.id) == fold(name)), None)
    if theorem is None:
        raise InputError(f"there is no theorem '{name}'", fix=suggest(name, CATALOGUE))
    lines = ["", "Assumes a convex f, and", *(f"  - {each.text}" for each in theorem.assumptions)]
    for case in theorem.cases:
        further = "".join(f"; {each.text}" for each in case.assumptions)
        lines += ["", f"With the metric '{case.metric}'{further}:", f"  {case.statement}"]
    lines += ["", "γ is the first step size.", f"Rate: {theorem.rate}", f"Source: {theorem.source}"]
    console().print(Text(f"{theorem.id}: {theorem.title}", "bold"))
    console().print("\n".join(lines))
