"""The commands and their options. Each imports what it needs only when it runs."""

import json
import os
import sys
from pathlib import Path
from typing import Annotated

import typer

import sgdcheck
from sgdcheck.cli.outcome import Outputs, say
from sgdcheck.errors import InputError, StoppedError

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)

Out = Annotated[Path, typer.Option(metavar="DIR", help="Where runs are stored.")]
Seed = Annotated[
    int | None,
    typer.Option(min=0, max=2**64 - 1, metavar="N", help="Other samples, same problems."),
]
Jobs = Annotated[int | None, typer.Option(min=1, metavar="N", help="Cores to use; by default all.")]
Json = Annotated[bool, typer.Option("--json", help="Print the summary as JSON, and nothing else.")]
Junit = Annotated[Path | None, typer.Option(metavar="FILE", help="Write the checks as JUnit XML.")]
Markdown = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="Append a Markdown summary, as to $GITHUB_STEP_SUMMARY."),
]
Resume = Annotated[bool, typer.Option("--resume", help="Finish the last interrupted run.")]
Scheduler = Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask cluster.")]

RESULTS = Path("results")


def main() -> None:
    # A name in any script must not crash a console of a narrow encoding.
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        app()
    except InputError as error:
        say(f"error: {error}")
        sys.exit(2)
    except StoppedError as error:
        say(f"error: {error}. Finished work is kept; go on with --resume.")
        sys.exit(1)
    except OSError as error:
        say(f"error: {error.filename or 'output'}: {error.strerror}.")
        sys.exit(2)
    except SystemExit as stop:
        if stop.code == 130:
            # Python would wait for a thread that is compiling, or that is deep in the user's code.
            os._exit(130)
        raise


def _print_version(asked: bool) -> None:
    if asked:
        print(f"sgdcheck {sgdcheck.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Does this optimizer converge as fast as the theory says?

    Exit codes: 0 as expected; 1 a check failed or a run broke; 2 bad input; 3 inconclusive.
    """


@app.command()
def run(
    configs: Annotated[list[Path], typer.Argument(metavar="CONFIG...", help="Files or folders.")],
    out: Out = RESULTS,
    seed: Seed = None,
    jobs: Jobs = None,
    as_json: Json = False,
    junit: Junit = None,
    markdown: Markdown = None,
    resume: Resume = False,
    scheduler: Scheduler = None,
) -> None:
    """Run configs, print the verdicts and store the run."""
    outputs = Outputs(as_json, junit, markdown)
    with outputs.progress() as monitor:
        done = sgdcheck.run(
            configs,
            out=out,
            seed=seed,
            jobs=jobs,
            resume=resume,
            scheduler=scheduler,
            monitor=monitor,
        )
    raise typer.Exit(outputs.show(done))


@app.command()
def report(
    folder: Annotated[Path, typer.Argument(metavar="[DIR]", help="Holds stored runs.")] = RESULTS,
) -> None:
    """Write report.html, figures and tables from the latest stored run of each config."""
    written = sgdcheck.write_report(folder)
    for line in written.left_out:
        say(f"warning: {line}")
    print(written.page)


@app.command()
def init(
    example: Annotated[str, typer.Argument(help="One of the shipped configs.")] = "starter",
    show: Annotated[bool, typer.Option("--list", help="List the examples.")] = False,
) -> None:
    """Write a commented config to start from."""
    if show:
        from sgdcheck.api import examples

        for name, path in examples().items():
            print(f"{name:<24} {path.read_text('utf-8').splitlines()[0].lstrip('# ')}")
        return
    written = sgdcheck.init(example)
    print(f"wrote {', '.join(map(str, written))}; now try: sgdcheck run {written[0]}")


@app.command()
def theorems(
    name: Annotated[
        str | None, typer.Argument(metavar="[ID]", help="Show this one in full.")
    ] = None,
) -> None:
    """The catalogue: statement, assumptions and source."""
    from sgdcheck.cli.catalogue import print_catalogue, print_theorem

    if name is None:
        print_catalogue()
    else:
        print_theorem(name)


@app.command()
def schema() -> None:
    """Print the JSON Schema of configs, for editors."""
    from sgdcheck.config.schema import json_schema

    print(json.dumps(json_schema(), indent=1))


@app.command()
def audit(
    python: Annotated[str | None, typer.Option(metavar="TARGET", help="A generator.")] = None,
    torch: Annotated[str | None, typer.Option(metavar="TARGET", help="An optimizer class.")] = None,
    optax: Annotated[str | None, typer.Option(metavar="TARGET", help="An optax alias.")] = None,
    implements: Annotated[
        str | None, typer.Option(metavar="KIND", help="What it claims to be; or a YAML mapping.")
    ] = None,
    option: Annotated[
        list[str] | None, typer.Option(metavar="KEY=VALUE", help="An argument of the optimizer.")
    ] = None,
    write_config: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the battery as a config, and stop.")
    ] = None,
    out: Out = RESULTS,
    seed: Seed = None,
    jobs: Jobs = None,
    as_json: Json = False,
    junit: Junit = None,
    markdown: Markdown = None,
    resume: Resume = False,
    scheduler: Scheduler = None,
) -> None:
    """Run a ready battery on your optimizer, named as FILE.py:NAME or by an import path."""
    from sgdcheck.auditing.battery import write_battery
    from sgdcheck.auditing.subject import Subject

    subject = Subject.from_options(
        {"python": python, "torch": torch, "optax": optax}, implements, option or []
    )
    if write_config:
        write_battery(subject, write_config)
        print(f"wrote {write_config}")
        return
    outputs = Outputs(as_json, junit, markdown)
    with outputs.progress() as monitor:
        done = sgdcheck.audit(
            subject.target,
            framework=subject.framework,
            implements=subject.implements,
            options=subject.options,
            out=out,
            seed=seed,
            jobs=jobs,
            resume=resume,
            scheduler=scheduler,
            monitor=monitor,
        )
    raise typer.Exit(outputs.show(done, scorecard=True))


def _column(role: str) -> typer.models.OptionInfo:
    return typer.Option(metavar="COLUMN", help=f"The column of {role}.")  # type: ignore[no-any-return]


@app.command()
def fit(
    logs: Annotated[list[Path], typer.Argument(metavar="LOG...", help="Files or a folder.")],
    rate: Annotated[list[str] | None, typer.Option(metavar="FORMULA", help="As 1/sqrt(T).")] = None,
    slope: Annotated[list[float] | None, typer.Option(metavar="NUMBER", help="As -0.5.")] = None,
    bound: Annotated[list[str] | None, typer.Option(metavar="FORMULA", help="As 3/T.")] = None,
    f_star: Annotated[
        float | None, typer.Option(help="The minimum, if the log has losses.")
    ] = None,
    tolerance: Annotated[float, typer.Option(min=0, help="Of each claim.")] = 0.05,
    window: Annotated[
        tuple[float, float] | None, typer.Option(metavar="FIRST LAST", help="The steps to fit.")
    ] = None,
    until: Annotated[float | None, typer.Option(metavar="STEP", help="Ignore later steps.")] = None,
    step: Annotated[str | None, _column("steps (default: step)")] = None,
    seed: Annotated[str | None, _column("runs (default: seed; or each file is a run)")] = None,
    gap: Annotated[str | None, _column("values (default: gap; with --f-star, loss)")] = None,
    by: Annotated[list[str] | None, _column("labels that tell experiments apart")] = None,
    deterministic: Annotated[
        bool, typer.Option("--deterministic", help="The run has no randomness, so one is enough.")
    ] = False,
    out: Out = RESULTS,
    as_json: Json = False,
    junit: Junit = None,
    markdown: Markdown = None,
) -> None:
    """Judge curves that any program logged, as CSV, JSON Lines or Parquet."""
    outputs = Outputs(as_json, junit, markdown)
    done = sgdcheck.fit(
        logs,
        rate=rate or (),
        slope=slope or (),
        bound=bound or (),
        f_star=f_star,
        tolerance=tolerance,
        window=window,
        until=until,
        step=step,
        seed=seed,
        gap=gap,
        by=by or (),
        deterministic=deterministic,
        out=out,
    )
    raise typer.Exit(outputs.show(done))
