"""Stored runs to report.html, figures and tables."""

import os
from dataclasses import dataclass
from pathlib import Path

from sgdcheck.errors import InputError
from sgdcheck.report import canvas, rows
from sgdcheck.report.contents import Plot, contents_of
from sgdcheck.report.page import page_html
from sgdcheck.report.tables import table_files
from sgdcheck.study.storage import latest_runs

# Processes take a second or so to start.
_PLOTS_WORTH_PROCESSES = 16
# Lists the figures of the last report, so that only those are ever removed.
_MANIFEST = ".written"


@dataclass(frozen=True)
class Report:
    page: Path
    # A line for each run that is damaged or unfinished.
    left_out: list[str]


def write_report(folder: str | Path = "results") -> Report:
    """From the latest stored run of each config in the folder."""
    folder = Path(folder)
    runs, left_out = latest_runs(folder)
    if not runs:
        cause = "\n".join(["no finished run is stored here.", *left_out])
        raise InputError(cause, fix="Store one with 'sgdcheck run CONFIG'", path=folder)
    contents = contents_of([result for run in runs for result in run.summary.experiments])
    images = _write_figures(contents.plots, folder / "figures")
    table = rows.failures_first(rows.all_rows(result for result, _ in contents.experiments))
    (folder / "tables").mkdir(exist_ok=True)
    for name, text in table_files(table).items():
        _replace(folder / "tables" / name, text.encode())
    _replace(page := folder / "report.html", page_html(contents, images, runs, left_out).encode())
    return Report(page, left_out)


def _write_figures(plots: list[Plot], folder: Path) -> dict[str, bytes]:
    folder.mkdir(exist_ok=True)
    if len(plots) < _PLOTS_WORTH_PROCESSES:
        images = [_write_figure(plot, folder) for plot in plots]
    else:
        from joblib import Parallel, delayed

        images = Parallel(n_jobs=-1)(
            delayed(_write_figure)(plot, folder.resolve()) for plot in plots
        )
    stems, manifest = [plot.stem for plot in plots], folder / _MANIFEST
    stale = set(manifest.read_text("utf-8").split() if manifest.exists() else ()) - set(stems)
    for file in list(folder.iterdir()):
        if file.stem in stale and file.suffix in (".png", ".pdf"):
            file.unlink(missing_ok=True)
    _replace(manifest, "\n".join(stems).encode())
    return dict(zip(stems, images, strict=True))


def _write_figure(plot: Plot, folder: Path) -> bytes:
    with canvas.styled():
        figure = plot.draw(plot.subject)
        _replace(folder / f"{plot.stem}.pdf", canvas.rendered(figure, "pdf"))
        _replace(folder / f"{plot.stem}.png", image := canvas.rendered(figure, "png"))
    return image


def _replace(path: Path, content: bytes) -> None:
    """A reader never sees half a file."""
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    draft.write_bytes(content)
    draft.replace(path)
