"""The figures' common style. Axes hold logarithms, since Matplotlib's log axes are slow to draw."""

import io
import math
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from sgdcheck.arrays import Floats
from sgdcheck.report.escaping import printable, shorten
from sgdcheck.wording import number_text

# Okabe and Ito's palette, which the common kinds of colour blindness can tell apart.
BLUE, VERMILION, GREEN, PURPLE, ORANGE, SKY, BLACK = COLORS = (
    *("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000"),
)
DASHES = ("-", "--", "-.", ":")

_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
_STYLE = {
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.titley": 1.01,
    "grid.color": "#e6e6e6",
    "legend.frameon": False,
    "legend.fontsize": 8,
    "lines.linewidth": 1.5,
    # Names are the user's text, never mathematics.
    "text.parse_math": False,
    "pdf.fonttype": 42,
}


@contextmanager
def styled() -> Iterator[None]:
    with (
        matplotlib.style.context(["default", _STYLE]),
        warnings.catch_warnings(),
        np.errstate(all="ignore"),
    ):
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


def rendered(figure: Figure, kind: str) -> bytes:
    metadata = {"CreationDate": None} if kind == "pdf" else None
    figure.savefig(buffer := io.BytesIO(), format=kind, dpi=130, metadata=metadata)
    return buffer.getvalue()


def label(text: str, width: int = 60) -> str:
    return shorten(printable(text), width)


def logs(values: Sequence[float | None] | Floats) -> Floats:
    """NaN, which is not drawn, for what is undefined or not positive."""
    array = np.array(values, dtype=np.float64)
    return np.log10(np.where(array > 0, array, np.nan))


def finite_range(*arrays: Floats) -> tuple[float, float]:
    values = np.concatenate([[], *arrays])
    values = values[np.isfinite(values)]
    return (float(values.min()), float(values.max())) if len(values) else (0.0, 1.0)


def log_axis(axis: Axis, low: float, high: float) -> None:
    """Set the limits, with a margin, and label the ticks as the numbers they stand for."""
    margin = 0.04 * (high - low) or 0.3
    low, high = low - margin, high + margin
    getattr(axis.axes, f"set_{axis.axis_name}lim")(low, high)  # type: ignore[attr-defined]
    if high - low >= 2:
        powers = np.array(MaxNLocator(7, integer=True, steps=[1, 2, 5, 10]).tick_values(low, high))
        ticks = {
            power: f"10{f'{power:.0f}'.replace('-0', '0').translate(_SUPERSCRIPTS)}"
            for power in powers
        }
    elif high - low >= 0.7:
        decades = range(math.floor(low), math.ceil(high) + 1)
        ticks = {k + math.log10(m): number_text(m * 10.0**k) for k in decades for m in (1, 2, 5)}
    else:
        values = MaxNLocator(5).tick_values(10**low, 10**high)
        ticks = {math.log10(value): number_text(value, 6) for value in values if value > 0}
    shown = [tick for tick in ticks if low <= tick <= high]
    axis.set_ticks(shown, [ticks[tick] for tick in shown])


def legend(axes: Axes, entries: Sequence[tuple[Any, str]], **place: Any) -> None:
    if entries:
        axes.legend([artist for artist, _ in entries], [text for _, text in entries], **place)
