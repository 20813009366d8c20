"""Figures of several experiments: claimed against measured rates, comparisons and sweeps."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from sgdcheck.report import canvas
from sgdcheck.report.canvas import finite_range, label, log_axis, logs
from sgdcheck.report.figures import draw_curve, visible_logs
from sgdcheck.report.rows import claim_text, fit_text, quantity_text
from sgdcheck.results import CheckResult, ExperimentResult

MAX_OVERLAID = 12
_MAX_LISTED = 40
_MARKS = {
    "pass": ("o", canvas.BLUE, "as expected"),
    "inconclusive": ("s", canvas.ORANGE, "inconclusive"),
    "fail": ("X", canvas.VERMILION, "failed"),
}

Results = Sequence[ExperimentResult]


def rate_claims(results: Results) -> list[tuple[ExperimentResult, CheckResult]]:
    pairs = ((result, check) for result in results for check in result.checks)
    return [
        (r, c) for r, c in pairs if c.kind in ("rate", "slope") and c.fit and c.claimed is not None
    ]


def overview_figure(results: Results) -> Figure:
    """A row for each claim, with its name unless they are too many."""
    claims = rate_claims(results)
    listed = len(claims) <= _MAX_LISTED
    height = 1.2 + 0.22 * len(claims) if listed else 5
    figure = Figure((9, height))
    left = 0.47 if listed else 0.08
    axes = figure.add_axes((left, 0.5 / height, 0.97 - left, 1 - 0.85 / height))
    fits = [(c.fit.estimate, c.fit.low, c.fit.high) for _, c in claims if c.fit]
    # Linear convergence has a log-log slope so steep that it would squeeze all others.
    measured, low, high = np.array(fits, dtype=np.float64).clip(-4, 2).T
    claimed = np.array([check.claimed for _, check in claims], dtype=np.float64).clip(-4, 2)
    y, size = np.arange(1, len(claims) + 1), 5 if listed else 2.5
    marks = axes.plot(claimed, y, "|", color="black", markersize=2 * size, markeredgewidth=1.5)
    axes.set_ylim(len(claims) + 0.6, 0.4)
    if listed:
        names = [f"{label(r.name, 34)}: {label(claim_text(c), 24)}" for r, c in claims]
        controls = [" (must fail)" * (check.expected == "fail") for _, check in claims]
        axes.set_yticks(y, list(map(str.__add__, names, controls)), fontsize=8)
    else:
        axes.set_ylabel("claims, in the order of the configs")
    entries: list[tuple[Any, str]] = [(marks[0], "claimed")]
    for status, (marker, color, text) in _MARKS.items():
        if (own := np.array([check.status == status for _, check in claims])).any():
            axes.hlines(y[own], low[own], high[own], color=color)
            entries.append(
                (axes.plot(measured[own], y[own], marker, color=color, markersize=size)[0], text)
            )
    axes.set_xlabel(
        "measured log-log slope, with its interval" + ", cut at −4" * bool(low.min() <= -4)
    )
    canvas.legend(axes, entries, loc="lower left", bbox_to_anchor=(0, 1), ncols=4)
    return figure


def comparison_figure(results: Results) -> Figure:
    figure = Figure((9, 3.9))
    axes = figure.add_axes((0.075, 0.12, 0.56, 0.79))
    _overlay(axes, results, [result.name for result in results], (1.02, 1))
    axes.set_title(label(results[0].problem or results[0].config, 90), loc="left")
    return figure


def sweep_figure(points: Results) -> Figure:
    figure = Figure((9, 4.4))
    left, right = figure.add_axes((0.075, 0.3, 0.43, 0.62)), figure.add_axes((0.6, 0.3, 0.38, 0.62))
    names = [
        point.name[point.name.rfind(" [") + 2 : -1].replace("optimizer.", "") for point in points
    ]
    _overlay(left, points, names, (-0.1, -0.15), ncols=4)
    left.set_title(label(points[0].sweep.name if points[0].sweep else "", 90), loc="left")
    scaling = next((check for check in points[-1].checks if check.points), None)
    if scaling:
        _draw_scaling(right, scaling)
    else:
        _draw_final_values(right, points)
    right.set_ylabel("final value")
    return figure


def _overlay(
    axes: Axes, results: Results, names: list[str], anchor: tuple[float, float], ncols: int = 1
) -> None:
    low, high = finite_range(*map(visible_logs, results))
    # A run that diverges must not flatten the others.
    high = min(high, finite_range(*(visible_logs(result)[:1] for result in results))[1] + 4)
    entries = []
    for index, (result, name) in enumerate(zip(results, names, strict=True)):
        if len(results) <= MAX_OVERLAID:
            color, dashes = canvas.COLORS[index % 7], canvas.DASHES[index % 3]
            entries.append(
                (
                    draw_curve(axes, result, low, high, color=color, linestyle=dashes),
                    label(name, 34),
                )
            )
            continue
        shade = colormaps["viridis"](0.92 * index / (len(results) - 1))
        (line,) = axes.plot(logs(result.curve.T), visible_logs(result), color=shade, linewidth=0.7)
        if index in np.linspace(0, len(results) - 1, 8).round():
            entries.append((line, label(name, 34)))
    log_axis(axes.xaxis, *finite_range(*(logs(result.curve.T) for result in results)))
    log_axis(axes.yaxis, low, high)
    quantities = {quantity_text(result) for result in results}
    axes.set(xlabel="T", ylabel=quantities.pop() if len(quantities) == 1 else results[0].metric)
    canvas.legend(axes, entries, loc="upper left", bbox_to_anchor=anchor, ncols=ncols)


def _draw_scaling(axes: Axes, check: CheckResult) -> None:
    points = check.points or []
    x, y, low, high = logs([[p.formula, p.mean, p.low, p.high] for p in points]).T  # type: ignore[misc]
    axes.vlines(x, low, high, color=canvas.BLUE)
    axes.plot(x, y, "o", color=canvas.BLUE, markersize=4)
    if check.fit:
        ends = np.array(finite_range(x))
        (line,) = axes.plot(ends, ends + np.nanmean(y - x), "--", color=canvas.VERMILION)
        canvas.legend(
            axes, [(line, f"proportional; measured power {fit_text(check.fit)}")], loc="upper left"
        )
    log_axis(axes.xaxis, *finite_range(x))
    log_axis(axes.yaxis, *finite_range(y))
    axes.set_xlabel(label(check.claim, 50))


def _draw_final_values(axes: Axes, points: Results) -> None:
    """Against the key with the most values; the other keys tell the lines apart."""
    values = [point.sweep.values if point.sweep else {} for point in points]
    key = max(values[0], key=lambda key: len({str(each[key]) for each in values}))
    swept = [each[key] for each in values]
    if key == "optimizer.lr" and len({point.constants.get("lr0") for point in points}) > 1:
        swept = [point.constants["lr0"] for point in points]
    numeric = all(isinstance(value, int | float) and value > 0 for value in swept)
    words = list(dict.fromkeys(map(str, swept)))
    x = logs(swept) if numeric else np.array([words.index(str(value)) for value in swept])  # type: ignore[arg-type]
    y = np.array([visible_logs(point)[-1] for point in points])
    lines: dict[str, list[int]] = defaultdict(list)
    for index in x.argsort(kind="stable"):
        lines[", ".join(str(v) for k, v in values[index].items() if k != key)].append(index)
    entries = []
    for index, (name, own) in enumerate(lines.items()):
        style: dict[str, Any] = {
            "color": canvas.COLORS[index % 7],
            "linestyle": canvas.DASHES[index % 3],
        }
        entries.append(
            (axes.plot(x[own], y[own], marker="o", markersize=3, **style)[0], label(name, 24))
        )
    canvas.legend(axes, entries if 1 < len(entries) <= 7 else [], loc="best")
    if numeric:
        log_axis(axes.xaxis, *finite_range(x))
    else:
        shown = range(0, len(words), len(words) // 5 + 1)
        axes.set_xticks(shown, [label(words[at], 10) for at in shown], fontsize=8)
    log_axis(axes.yaxis, *finite_range(y))
    axes.set_xlabel(label(key, 50))
