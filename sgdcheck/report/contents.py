"""What the report shows, and in which order."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from matplotlib.figure import Figure

from sgdcheck.report import overviews
from sgdcheck.report.escaping import unique_stems
from sgdcheck.report.figures import experiment_figure
from sgdcheck.report.rows import STATUSES
from sgdcheck.results import ExperimentResult

# A larger sweep is drawn as a whole, and of its points only the first that need attention.
_MAX_POINT_FIGURES = 24


@dataclass
class Plot:
    title: str
    draw: Callable[[Any], Figure]
    subject: Any
    stem: str = ""


@dataclass(frozen=True)
class Contents:
    overview: Plot | None
    comparisons: list[Plot]
    sweeps: list[Plot]
    # Failures first.
    experiments: list[tuple[ExperimentResult, Plot | None]]

    @property
    def plots(self) -> list[Plot]:
        own = (plot for _, plot in self.experiments)
        return list(filter(None, [self.overview, *self.comparisons, *self.sweeps, *own]))


def contents_of(results: Sequence[ExperimentResult]) -> Contents:
    sweeps: dict[tuple[str, str], list[ExperimentResult]] = defaultdict(list)
    problems: dict[tuple[str, ...], list[ExperimentResult]] = defaultdict(list)
    for result in results:
        if result.sweep:
            sweeps[result.config, result.sweep.name].append(result)
        else:
            problems[result.problem_id, result.metric].append(result)
    undrawn: set[int] = set()
    for points in sweeps.values():
        if len(points) > _MAX_POINT_FIGURES:
            urgent = [point for point in points if point.status in ("fail", "inconclusive")]
            undrawn |= set(map(id, points)) - set(map(id, urgent[:_MAX_POINT_FIGURES]))
    compared = [
        group[first : first + overviews.MAX_OVERLAID]
        for group in problems.values()
        for first in range(0, len(group) - 1, overviews.MAX_OVERLAID)
    ]
    overview = Plot("overview", overviews.overview_figure, results)
    contents = Contents(
        overview if overviews.rate_claims(results) else None,
        [
            Plot(f"{group[0].name} and others", overviews.comparison_figure, group)
            for group in compared
        ],
        [
            Plot(f"{name} sweep", overviews.sweep_figure, points)
            for (_, name), points in sweeps.items()
        ],
        [
            (
                result,
                None if id(result) in undrawn else Plot(result.name, experiment_figure, result),
            )
            for result in sorted(results, key=lambda result: STATUSES.index(result.status))
        ],
    )
    for plot, stem in zip(
        contents.plots, unique_stems([p.title for p in contents.plots]), strict=True
    ):
        plot.stem = stem
    return contents
