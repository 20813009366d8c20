"""Full gradients, with no constraint.

A step size and a momentum that are right for some L' ≥ L and μ' ≤ μ meet a theorem too, and the
bound then has those constants.
"""

import numpy as np

from sgdcheck.arrays import Floats
from sgdcheck.theory import assumptions as a
from sgdcheck.theory.setting import Setting, at_most
from sgdcheck.theory.theorem import Assumption, Case, Theorem

_SETTING = (a.EXACT_GRADIENT, a.FREE, a.SMOOTH, a.LAST, a.CONSTANT_STEP)
_UP_TO_1_OVER_L = a.step_limit("1/L", lambda s: 1 / s.L)


def gd_factor(s: Setting) -> Floats:
    return np.asarray(np.maximum((1 - s.lr * s.mu) ** 2, (1 - s.lr * s.L) ** 2))


Theorem(
    "gd-convex",
    "Gradient descent on a smooth convex function",
    [a.SGD, *_SETTING, _UP_TO_1_OVER_L],
    [
        Case(
            "gap",
            "L·D²/(4LγT + 2)",
            r"\frac{L D^2}{4 L \gamma T + 2}",
            lambda s: s.L * s.D**2 / (4 * s.L * s.lr * s.T + 2),
        )
    ],
    "1/T",
    "Drori and Teboulle (2014)",
)

_RHO = r",\quad \rho = \max\{(1-\gamma\mu)^2, (1-\gamma L)^2\}"
Theorem(
    "gd-strong",
    "Gradient descent on a strongly convex function",
    [a.SGD, *_SETTING, a.STRONGLY_CONVEX, a.step_limit("2/L", lambda s: 2 / s.L, strict=True)],
    [
        Case(
            "gap",
            "ρᵀ·gap0, with ρ = max{(1 − γμ)², (1 − γL)²}",
            r"\rho^T\,\mathrm{gap}_0" + _RHO,
            lambda s: gd_factor(s) ** s.T * s.gap0,
        ),
        Case(
            "squared_distance",
            "ρᵀ·D²",
            r"\rho^T D^2" + _RHO,
            lambda s: gd_factor(s) ** s.T * s.D**2,
        ),
    ],
    "linear",
    "Taylor, Hendrickx and Glineur (2018)",
)


def _fista_weights(steps: Floats) -> Floats:
    """λ_T. Far out it gains just over 1/2 a step, which is a safe value to continue with."""
    weights = [0.0]
    for _ in range(int(min(steps.max(), 100_000))):
        weights.append(0.5 + (0.25 + weights[-1] ** 2) ** 0.5)
    known = np.minimum(steps, len(weights) - 1)
    return np.asarray(np.array(weights)[known.astype(int)] + (steps - known) / 2)


Theorem(
    "nesterov-convex",
    "Nesterov's method on a smooth convex function",
    [a.method("fista", "nag"), a.TEXTBOOK, *_SETTING, _UP_TO_1_OVER_L],
    [
        Case(
            "gap",
            "2D²/(γ(T + 1)²)",
            r"\frac{2 D^2}{\gamma (T+1)^2}",
            lambda s: 2 * s.D**2 / (s.lr * (s.T + 1) ** 2),
            [
                Assumption(
                    "the momentum (t − 1)/(t + 2), written 'beta: growing'",
                    lambda s: s.follows("beta", lambda t, _: np.maximum(t - 1, 0) / (t + 2)),
                )
            ],
        ),
        Case(
            "gap",
            "D²/(2γλ_T²), with FISTA's weights λ",
            r"\frac{D^2}{2\gamma\lambda_T^2}",
            lambda s: s.D**2 / (2 * s.lr * _fista_weights(s.T) ** 2),
            [a.method("fista")],
        ),
    ],
    "1/T²",
    "Beck and Teboulle (2009)",
)


def _inverse_root_kappa(s: Setting) -> Floats:
    return (1 - s.at("beta")) / (1 + s.at("beta"))


Theorem(
    "nesterov-strong",
    "Nesterov's method on a strongly convex function",
    [
        *(a.method("nag"), a.TEXTBOOK, *_SETTING, a.STRONGLY_CONVEX, _UP_TO_1_OVER_L),
        a.constant("beta"),
        Assumption(
            "β = (√κ − 1)/(√κ + 1) for some κ ≥ 1/(γμ)",
            lambda s: at_most(_inverse_root_kappa(s) ** 2, s.lr * s.mu),
        ),
    ],
    [
        Case(
            "gap",
            "(1 − 1/√κ)ᵀ·(gap0 + D²/(2γκ))",
            r"(1 - 1/\sqrt{\kappa})^T \left(\mathrm{gap}_0 + \frac{D^2}{2\gamma\kappa}\right)",
            lambda s: (
                (1 - (root := _inverse_root_kappa(s))) ** s.T
                * (s.gap0 + root**2 / s.lr * s.D**2 / 2)
            ),
        )
    ],
    "linear",
    "d'Aspremont, Scieur and Taylor (2021)",
)


def _heavy_ball_factor(s: Setting) -> Floats:
    return np.asarray((1 + (1 + np.sqrt(s.at("beta"))) * s.T) ** 2 * s.at("beta") ** s.T)


_POLYNOMIAL = r"\left(1 + (1+\sqrt{\beta})\,T\right)^2 \beta^T"
Theorem(
    "heavy-ball-quadratic",
    "Heavy ball on a quadratic",
    [
        *(a.method("momentum"), a.QUADRATIC, *_SETTING, a.STRONGLY_CONVEX, a.constant("beta")),
        Assumption(
            "(1 − √β)² ≤ γμ and γL ≤ (1 + √β)², as with Polyak's γ and β",
            lambda s: (
                at_most((1 - (root := np.sqrt(s.at("beta")))) ** 2, s.lr * s.mu)
                and at_most(s.lr * s.L, (1 + root) ** 2)
            ),
        ),
    ],
    [
        Case(
            "gap",
            "(1 + (1 + √β)T)²·βᵀ·gap0",
            _POLYNOMIAL + r"\,\mathrm{gap}_0",
            lambda s: _heavy_ball_factor(s) * s.gap0,
        ),
        Case(
            "squared_distance",
            "(1 + (1 + √β)T)²·βᵀ·D²",
            _POLYNOMIAL + " D^2",
            lambda s: _heavy_ball_factor(s) * s.D**2,
        ),
    ],
    "linear",
    "After Polyak (1964)",
)
