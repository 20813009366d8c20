"""Projected SGD with a bounded second moment. None of these needs smoothness."""

import numpy as np

from sgdcheck.arrays import Floats
from sgdcheck.theory import assumptions as a
from sgdcheck.theory.setting import Setting
from sgdcheck.theory.theorem import Assumption, Case, Theorem, gap_and_regret

_SETTING = (a.SGD, a.UNBIASED)
# The first step size stands for 1/μ, so a step for any smaller μ is covered too.
_STRONG = (
    *_SETTING,
    a.STRONGLY_CONVEX,
    a.BOUNDED_GRADIENTS,
    Assumption(
        "a first step size γ ≥ 1/μ",
        lambda s: (s.lr * s.mu >= 1 - 1e-9).all(),
        lambda s: f"γ = {s.lr.min():.6g} and 1/μ = {1 / s.mu:.6g}",
    ),
)
_HARMONIC_STEP = a.step_rule("the step size γ/(t+1)", lambda t: 1 / (t + 1))

Theorem(
    "subgradient",
    "Stochastic subgradients with any step sizes",
    [*_SETTING, a.BOUNDED_GRADIENTS, a.iterate("step_weighted")],
    [
        Case(
            "gap",
            "(D² + G²·Σγ_t²)/(2·Σγ_t)",
            r"\frac{D^2 + G^2 \sum \gamma_t^2}{2 \sum \gamma_t}",
            lambda s: (s.D**2 + s.G**2 * s.step_sums(2)) / (2 * s.step_sums(1)),
        )
    ],
    "ln T/√T for γ_t ∝ 1/√t",
    "After Nemirovski, Juditsky, Lan and Shapiro (2009)",
)

Theorem(
    "sgd-averaged",
    "Projected, averaged SGD",
    [*_SETTING, a.BOUNDED, a.ROOT_STEP],
    gap_and_regret(
        Case(
            "gap",
            "(M/(2γ) + γ(C² + σ²))/√T",
            r"\left(\frac{M}{2\gamma} + \gamma\,(C^2 + \sigma^2)\right)\frac{1}{\sqrt{T}}",
            lambda s: (s.M / (2 * s.lr) + s.lr * (s.C**2 + s.sigma**2)) / np.sqrt(s.T),
        ),
        a.AVERAGE,
    ),
    "1/√T",
    "The classical analysis of projected SGD",
)

Theorem(
    "sgd-fixed-horizon",
    "Averaged SGD with a constant step",
    [*_SETTING, a.BOUNDED_GRADIENTS, a.CONSTANT_STEP],
    gap_and_regret(
        Case(
            "gap",
            "D²/(2γT) + γG²/2",
            r"\frac{D^2}{2\gamma T} + \frac{\gamma G^2}{2}",
            lambda s: s.D**2 / (2 * s.lr * s.T) + s.lr * s.G**2 / 2,
        ),
        a.AVERAGE,
    ),
    "1/√T for γ ∝ 1/√horizon",
    "After Nesterov (2003)",
)


def _last_iterate(s: Setting) -> Floats:
    domain = s.problem.domain
    diameter = s.used["B"] = 2 * domain.farthest(s.bounds.center)
    scale = diameter**2 / (2 * s.lr) + s.lr * s.G**2
    return np.asarray(scale * (2 + np.log(s.T + 1)) / np.sqrt(s.T + 1))


Theorem(
    "sgd-last",
    "The last iterate of projected SGD",
    [*_SETTING, a.BOUNDED, a.ROOT_STEP, a.LAST],
    [
        Case(
            "gap",
            "(B²/(2γ) + γG²)·(2 + ln(T + 1))/√(T + 1), with B the domain's diameter",
            r"\left(\frac{B^2}{2\gamma} + \gamma G^2\right)\frac{2 + \ln(T+1)}{\sqrt{T+1}}",
            _last_iterate,
        )
    ],
    "ln T/√T",
    "After Shamir and Zhang (2013)",
)

Theorem(
    "sgd-strong-last",
    "The last iterate of SGD on a strongly convex function",
    [*_STRONG, _HARMONIC_STEP, a.LAST],
    [
        Case(
            "squared_distance",
            "γ²G²/T",
            r"\frac{\gamma^2 G^2}{T}",
            lambda s: (s.lr * s.G) ** 2 / s.T,
        ),
        Case(
            "gap",
            "Lγ²G²/(2T)",
            r"\frac{L \gamma^2 G^2}{2T}",
            lambda s: s.L * (s.lr * s.G) ** 2 / (2 * s.T),
            [
                a.SMOOTH,
                Assumption(
                    "∇f(x*) = 0",
                    lambda s: np.linalg.norm(s.problem.optimum.gradient) <= 1e-12 * s.G,
                ),
            ],
        ),
    ],
    "1/T",
    "After Rakhlin, Shamir and Sridharan (2012)",
)


def _harmonic(count: Floats) -> Floats:
    from scipy.special import digamma

    return digamma(count + 1) + np.euler_gamma


def _suffix(s: Setting) -> Floats:
    skipped = s.T // 2
    sums = (skipped > 0) + _harmonic(s.T) - _harmonic(skipped)
    return np.asarray(s.lr * s.G**2 * sums / (2 * (s.T - skipped)))


Theorem(
    "sgd-strong-suffix",
    "Suffix and plain averaging on a strongly convex function",
    [*_STRONG, _HARMONIC_STEP],
    [
        Case(
            "gap",
            "γG²(1 + H_T − H_k)/(2(T − k)), with k = ⌊T/2⌋ and harmonic numbers H",
            r"\frac{\gamma G^2 (1 + H_T - H_k)}{2(T-k)},\quad k = \lfloor T/2 \rfloor",
            _suffix,
            [a.iterate("suffix")],
        ),
        *gap_and_regret(
            Case(
                "gap",
                "γG²·H_T/(2T)",
                r"\frac{\gamma G^2 H_T}{2T}",
                lambda s: s.lr * s.G**2 * _harmonic(s.T) / (2 * s.T),
            ),
            a.AVERAGE,
        ),
    ],
    "1/T; ln T/T for the plain mean",
    "After Rakhlin, Shamir and Sridharan (2012)",
)

Theorem(
    "sgd-strong-weighted",
    "Weighted averaging on a strongly convex function",
    [
        *_STRONG,
        a.step_rule("the step size 2γ/(t+2)", lambda t: 2 / (t + 2)),
        a.iterate("linear_weighted"),
    ],
    [
        Case(
            "gap",
            "2γG²/(T + 1)",
            r"\frac{2 \gamma G^2}{T+1}",
            lambda s: 2 * s.lr * s.G**2 / (s.T + 1),
        )
    ],
    "1/T",
    "Lacoste-Julien, Schmidt and Bach (2012)",
)
