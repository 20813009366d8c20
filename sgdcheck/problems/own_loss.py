"""The user's own loss: compiled, and tested numerically before it is trusted."""

import inspect
import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numba
import numpy as np

from sgdcheck import usercode
from sgdcheck.arrays import Floats, Operand
from sgdcheck.config.problem import LossSettings
from sgdcheck.errors import InputError, at_key
from sgdcheck.problems.losses import Loss

_SIGNATURE = "float64(float64, float64)"
# Margins at which the loss is tested: densely near 0 and near each target, and far out.
_OFFSETS = np.sinh(np.linspace(-5.3, 5.3, 1201) + 1e-3 / math.pi) / 2
_TESTED_TARGETS = 24


@lru_cache(maxsize=32)
def _compiled(function: Callable[..., float]) -> tuple[Any, Any]:
    """As a C function for the engine, and as a ufunc."""
    plain = getattr(function, "py_func", function)
    return numba.cfunc(_SIGNATURE, error_model="numpy")(plain), numba.vectorize([_SIGNATURE])(plain)


@dataclass(frozen=True)
class OwnLoss(Loss):
    traceable = False

    settings: LossSettings
    fingerprint: str
    functions: tuple[Callable[..., float], ...] = field(repr=False)
    has_kink: bool = False

    @property
    def name(self) -> str:
        return self.settings.value

    @property
    def kinked(self) -> bool:
        return self.has_kink

    @property
    def smoothness(self) -> float:
        return self.settings.smoothness or math.inf

    def value(self, z: Operand, b: Operand) -> Operand:
        return _compiled(self.functions[0])[1](z, b)

    def slope(self, z: Operand, b: Operand) -> Operand:
        return _compiled(self.functions[1])[1](z, b)

    def max_slope(self, b: Floats) -> Floats:
        return np.full_like(b, self.settings.max_slope or math.inf)

    def least_curvature(self, low: Floats, high: Floats, b: Floats) -> Floats:
        return np.full_like(b, self.settings.strong_convexity)

    def addresses(self) -> tuple[int, int]:
        return _compiled(self.functions[0])[0].address, _compiled(self.functions[1])[0].address


def load_loss(settings: LossSettings, targets: Floats, folder: Path) -> OwnLoss:
    codes = []
    for key in ("value", "derivative"):
        with at_key("problem", "loss", key):
            codes.append(code := usercode.load(getattr(settings, key), folder))
            _compile(code)
    fingerprint = "".join(code.fingerprint for code in codes)
    loss = OwnLoss(settings, fingerprint, tuple(code.value for code in codes))
    b = np.unique(np.quantile(targets, np.linspace(0, 1, _TESTED_TARGETS), method="nearest"))
    b = np.concatenate([b, b])[:, np.newaxis]
    around = np.where(np.arange(len(b))[:, np.newaxis] < len(b) // 2, b, 0)
    z = around + _OFFSETS * np.maximum(np.abs(b) / 10, 1)
    with np.errstate(all="ignore"):
        _examine(loss, z, np.broadcast_to(b, z.shape))
        return replace(loss, has_kink=_has_kink(loss, z, b))


def _compile(code: usercode.UserCode) -> None:
    fix = "It must take two numbers and give one, using only arithmetic, math and NumPy"
    try:
        inspect.signature(code.value).bind(0.0, 0.0)
        _compiled(code.value)
    except Exception as error:
        lines = [line for line in str(error).splitlines() if line.strip()]
        why = next((line for line in lines if "nopython" not in line), type(error).__name__)
        why = "".join(part.partition("m")[2] for part in f"m{why}".split("\x1b"))
        raise InputError(f"Numba cannot compile {code.label}: {why[:200]}", fix=fix) from None


def _examine(loss: OwnLoss, z: Floats, b: Floats) -> None:
    """For a convex function, each secant's slope lies between the derivatives at its two ends."""
    values, slopes, settings = loss.value(z, b), loss.slope(z, b), loss.settings

    def require(holds: np.ndarray, key: str, cause: str, fix: str) -> None:
        wrong = np.argwhere(~holds)
        if len(wrong):
            at = tuple(wrong[np.abs(z[tuple(wrong.T)]).argmin()])
            place = f"near z = {z[at]:.3g}, b = {b[at]:.3g}"
            raise InputError(f"{cause} {place}", fix=fix, key=("problem", "loss", key))

    # Far out a loss may overflow, which the comparisons below pass over.
    require(~np.isnan(values), "value", "the loss is NaN", "Define it for every z")
    require(
        ~np.isnan(slopes) | np.isinf(values),
        "derivative",
        "the derivative is NaN",
        "Define it for every z",
    )
    steps = np.diff(z)
    secants, bends = np.diff(values) / steps, np.diff(slopes) / steps
    noise = 1e-9 * np.abs(secants) + 1e-13 * (1 + np.abs(values[:, 1:])) / steps
    convex = ~(np.diff(secants) < -2 * (noise[:, 1:] + noise[:, :-1]))
    require(convex, "value", "the loss is not convex", "sgdcheck's verdicts need a convex loss")
    outside = (secants < slopes[:, :-1] - noise) | (secants > slopes[:, 1:] + noise)
    fix = "It must be the derivative of 'value' in z"
    require(~outside, "derivative", "the derivative does not match the loss", fix)
    noise = 1e-6 * np.abs(bends) + 1e-13 * (1 + np.abs(slopes[:, 1:])) / steps
    too_curved, too_flat = (
        bends > loss.smoothness + noise,
        bends < settings.strong_convexity - noise,
    )
    require(~too_curved, "smoothness", "the second derivative is above 'smoothness'", "Raise it")
    cause = "the second derivative is under 'strong_convexity'"
    require(~too_flat, "strong_convexity", cause, "Lower it")
    too_steep = np.abs(slopes) > loss.max_slope(b) * (1 + 1e-12)
    require(~too_steep, "max_slope", "the derivative is larger than 'max_slope'", "Raise it")


def _has_kink(loss: OwnLoss, z: Floats, b: Floats) -> bool:
    """Whether the derivative still jumps in an interval that has been halved many times."""
    low, high = z[:, :-1], z[:, 1:]
    for _ in range(32):
        middle = (low + high) / 2
        ends = [loss.slope(point, b) for point in (low, middle, high)]
        left = ends[1] - ends[0] > ends[2] - ends[1]
        low, high = np.where(left, low, middle), np.where(left, middle, high)
    return bool((ends[2] - ends[0] > 1e-5 * (1 + np.abs(ends[1]))).any())
