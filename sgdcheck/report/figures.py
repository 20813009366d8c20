"""The figure of one experiment: its curve with the claims, and its local slope."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from sgdcheck.arrays import Floats
from sgdcheck.report import canvas
from sgdcheck.report.canvas import finite_range, label, log_axis, logs
from sgdcheck.report.rows import claim_text, fit_digits, fit_text, quantity_text, replicates_text
from sgdcheck.results import CheckResult, ExperimentResult, Fit

_CLAIM_COLORS = (canvas.VERMILION, canvas.GREEN, canvas.PURPLE, canvas.ORANGE)
_MAX_CLAIMS = 4


def experiment_figure(result: ExperimentResult) -> Figure:
    figure = Figure((9, 3.9))
    left, right = (
        figure.add_axes((0.075, 0.25, 0.53, 0.66)),
        figure.add_axes((0.69, 0.25, 0.29, 0.66)),
    )
    x, y = logs(result.curve.T), visible_logs(result)
    claims = [check for check in result.checks if _drawn(check)][:_MAX_CLAIMS]
    fitted = next((check for check in claims if check.fit), None)
    fit = fitted.fit if fitted else result.slope
    lines = [_claim_line(check, result, y) for check in claims]
    low, high = _vertical_range(y, lines)
    entries = [
        (
            draw_curve(left, result, low, high, color=canvas.BLUE),
            f"mean ({replicates_text(result)})",
        )
    ]
    for check, line, color, dashes in zip(
        claims, lines, _CLAIM_COLORS, canvas.DASHES[1:] * 2, strict=False
    ):
        entries.append((left.plot(x, line, dashes, color=color)[0], label(claim_text(check), 44)))
        right.plot(x[1:] - np.diff(x) / 2, np.diff(line) / np.diff(x), dashes, color=color)
    if fit:
        entries.append(_draw_fit(left, right, result, fit, fitted))
    _draw_local_slope(right, x, y, claims)
    if not np.isfinite(y).any():
        left.text(
            0.5, 0.5, "no value above the precision floor", ha="center", transform=left.transAxes
        )
    for axes in (left, right):
        log_axis(axes.xaxis, *finite_range(x))
        axes.set_xlabel("T")
    log_axis(left.yaxis, low, high)
    left.set_ylabel(quantity_text(result))
    left.set_title(label(result.name, 90), loc="left")
    canvas.legend(left, entries, loc="upper left", bbox_to_anchor=(-0.08, -0.17), ncols=3)
    return figure


def visible_logs(result: ExperimentResult) -> Floats:
    """Rounding error is drawn at the precision floor."""
    mean = np.array(result.curve.mean, dtype=np.float64)
    floor = result.precision_floor or 0
    return logs(np.where(mean > floor, mean, np.where(np.abs(mean) <= floor, floor, np.nan)))


def draw_curve(axes: Axes, result: ExperimentResult, low: float, high: float, **style: Any) -> Any:
    x, y = logs(result.curve.T), visible_logs(result)
    if result.mode in ("sampled", "logged") and any(result.curve.high):
        under = np.nan_to_num(logs(result.curve.low), nan=low - 1)
        over = np.where(np.isfinite(y), np.minimum(logs(result.curve.high), high + 1), np.nan)
        axes.fill_between(x, under, over, color=style["color"], alpha=0.18, linewidth=0)
    return axes.plot(x, y, **style)[0]


def _drawn(check: CheckResult) -> bool:
    return bool(check.reference or (check.fit and check.kind in ("slope", "contraction")))


def _inside(result: ExperimentResult, fit: Fit) -> np.ndarray:
    steps = np.array(result.curve.T)
    return (steps >= fit.window[0]) & (steps <= fit.window[1])


def _through_window(result: ExperimentResult, fit: Fit, shape: Floats, y: Floats) -> Floats:
    return np.asarray(shape + np.nanmean((y - shape)[_inside(result, fit)]))


def _shape(result: ExperimentResult, check: CheckResult | None, number: float | None) -> Floats:
    if check and check.kind == "contraction":
        return np.asarray(np.array(result.curve.T) * logs([number]))
    return (number or 0) * logs(result.curve.T)


def _claim_line(check: CheckResult, result: ExperimentResult, y: Floats) -> Floats:
    """A claim about a rate has no constant, so it starts where the curve enters the window."""
    shape = logs(check.reference) if check.reference else _shape(result, check, check.claimed)
    if check.kind not in ("rate", "slope", "contraction"):
        return shape
    if check.fit is None:
        return shape * np.nan
    inside = _inside(result, check.fit)
    return np.where(inside, shape + (y - shape)[inside][0], np.nan)


def _vertical_range(y: Floats, lines: list[Floats]) -> tuple[float, float]:
    low, high = finite_range(y)
    lowest, highest = finite_range(y, *lines)
    return max(lowest, low - 1), min(highest, high + 6)


def _draw_fit(
    left: Axes, right: Axes, result: ExperimentResult, fit: Fit, check: CheckResult | None
) -> tuple[Any, str]:
    inside = _inside(result, fit)
    line = _through_window(result, fit, _shape(result, check, fit.estimate), visible_logs(result))
    for axes in (left, right):
        axes.axvspan(*logs(fit.window), color="#000000", alpha=0.05, linewidth=0)
    name = "factor" if check and check.kind == "contraction" else "slope"
    text = f"fit in the window: {name} {fit_text(fit, fit_digits(check) if check else 2)}"
    return left.plot(logs(result.curve.T)[inside], line[inside], color="black", linewidth=0.8)[
        0
    ], text


def _draw_local_slope(axes: Axes, x: Floats, y: Floats, claims: list[CheckResult]) -> None:
    """Over four intervals, as neighbouring checkpoints are too noisy."""
    span = 4 if len(x) > 8 else 1
    slopes = (y[span:] - y[:-span]) / (x[span:] - x[:-span])
    axes.plot((x[span:] + x[:-span]) / 2, slopes, color=canvas.BLUE)
    claimed = [check.claimed for check in claims if check.claimed and check.kind != "contraction"]
    low, high = finite_range(slopes, np.array([0.0, *claimed]))
    axes.set_ylim(max(low, -30) - 0.15, min(high, 30) + 0.15)
    axes.set_ylabel("local slope")
