"""Where a run's outcome goes: the terminal, JSON, JUnit and Markdown."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from sgdcheck.engine.monitor import Monitor
from sgdcheck.errors import InputError
from sgdcheck.report.escaping import printable_lines

if TYPE_CHECKING:
    from sgdcheck.study.running import Run


def say(message: str) -> None:
    print(printable_lines(message), file=sys.stderr, flush=True)


@dataclass(frozen=True)
class Outputs:
    as_json: bool
    junit: Path | None
    markdown: Path | None

    def __post_init__(self) -> None:
        for path in filter(None, (self.junit, self.markdown)):
            if path.is_dir():
                raise InputError("this is a folder", fix="Name a file", path=path)
            path.parent.mkdir(parents=True, exist_ok=True)

    @contextmanager
    def progress(self) -> Iterator[Monitor]:
        from sgdcheck.cli.progress import Progress

        try:
            # Whatever the user's code prints must not end up among the results.
            with Progress(say) as monitor, redirect_stdout(sys.stderr):
                yield monitor
        except KeyboardInterrupt:
            say("interrupted. Finished work is kept; go on with --resume.")
            raise SystemExit(130) from None

    def show(self, run: "Run", scorecard: bool = False) -> int:
        """Gives the exit code."""
        from sgdcheck.report.junit import junit_xml
        from sgdcheck.report.markdown import markdown_summary

        if self.as_json:
            sys.stdout.buffer.write(run.summary.model_dump_json().encode() + b"\n")
            sys.stdout.flush()
        else:
            from sgdcheck.cli.table import print_scorecard, print_verdicts

            (print_scorecard if scorecard else print_verdicts)(run.summary)
        say(f"stored in {run.folder}")
        if self.junit:
            self.junit.write_text(junit_xml(run.summary), encoding="utf-8")
        if self.markdown:
            with self.markdown.open("a", encoding="utf-8") as file:
                file.write(markdown_summary(run.summary))
        return run.summary.exit_code
