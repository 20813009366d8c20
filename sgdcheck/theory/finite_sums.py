"""Variance reduction, reshuffling and Polyak steps. Every f_i is μ_c-strongly convex."""

import numpy as np

from sgdcheck.arrays import Floats
from sgdcheck.theory import assumptions as a
from sgdcheck.theory.setting import Setting
from sgdcheck.theory.smooth import toward
from sgdcheck.theory.theorem import Assumption, Case, Theorem

_SETTING = (a.ONE_ROW, a.FREE, a.SMOOTH, a.CONSTANT_STEP)


def _mu_c(s: Setting) -> float:
    value = s.used["mu_c"] = s.bounds.row_strong_convexity
    return value


_EACH_STRONG = Assumption(
    "that every f_i is strongly convex", lambda s: _mu_c(s) > 0, lambda s: "there is no ridge term"
)


def _svrg_factor(s: Setting) -> Floats:
    twice = 2 * s.lr * s.L_max
    return (1 / (s.mu * s.lr * s.experiment.epoch) + twice) / (1 - twice)


Theorem(
    "svrg",
    "SVRG, at the end of each epoch of m steps",
    [
        *(a.method("svrg"), a.UNBIASED, *_SETTING, a.STRONGLY_CONVEX, a.LAST),
        a.step_limit("1/(2L_max)", lambda s: 1 / (2 * s.L_max), strict=True),
        Assumption(
            "an epoch long enough for ρ < 1",
            lambda s: (_svrg_factor(s) < 1).all(),
            lambda s: f"ρ = {_svrg_factor(s).max():.3g}",
        ),
    ],
    [
        Case(
            "gap",
            "ρ^(T/m)·gap0, with ρ = (1/(μγm) + 2γL_max)/(1 − 2γL_max)",
            r"\rho^{T/m}\,\mathrm{gap}_0,\quad "
            r"\rho = \frac{1/(\mu\gamma m) + 2\gamma L_{\max}}{1 - 2\gamma L_{\max}}",
            lambda s: s.at_epoch_ends(_svrg_factor(s) ** (s.T / s.experiment.epoch) * s.gap0),
        )
    ],
    "linear",
    "Johnson and Zhang (2013)",
)


def _saga(s: Setting) -> Floats:
    problem = s.problem
    drift = problem.row_gradients(problem.start) - problem.row_gradients(problem.optimum.x)
    factor = 1 - np.minimum(s.lr * s.mu, 1 / (2 * s.N))
    return np.asarray(factor**s.T * (s.D**2 + 4 * s.lr**2 * np.sum(drift**2)))


Theorem(
    "saga",
    "SAGA",
    [a.method("saga"), a.UNBIASED, *_SETTING, a.STRONGLY_CONVEX, a.LAST],
    [
        Case(
            "squared_distance",
            "(1 − min{γμ, 1/(2N)})ᵀ·(D² + 4γ²·Σ‖∇f_i(x_0) − ∇f_i(x*)‖²)",
            r"\left(1 - \min\{\gamma\mu, \frac{1}{2N}\}\right)^T \left(D^2 + 4\gamma^2 \sum_i"
            r" \Vert\nabla f_i(x_0) - \nabla f_i(x^*)\Vert^2\right)",
            _saga,
            [a.step_limit("1/(6L_max)", lambda s: 1 / (6 * s.L_max))],
        ),
        Case(
            "squared_distance",
            "(1 − γμ_c)ᵀ·(D² + 2γN·gap0)",
            r"(1 - \gamma\mu_c)^T (D^2 + 2\gamma N\,\mathrm{gap}_0)",
            lambda s: (1 - s.lr * _mu_c(s)) ** s.T * (s.D**2 + 2 * s.lr * s.N * s.gap0),
            [
                _EACH_STRONG,
                a.step_limit("1/(2(μ_c·N + L_max))", lambda s: 0.5 / (_mu_c(s) * s.N + s.L_max)),
            ],
        ),
    ],
    "linear",
    "Defazio, Bach and Lacoste-Julien (2014); after Gorbunov, Hanzely and Richtárik (2020)",
)


def _shuffling_noise(s: Setting) -> Floats:
    return s.lr**2 * s.L_max * s.N * s.sigma_star**2


Theorem(
    "reshuffling",
    "SGD with random reshuffling, at the end of each epoch",
    [a.SGD, a.sampling("the sampling 'reshuffle'", "reshuffle"), *_SETTING],
    [
        Case(
            "squared_distance",
            "(1 − γμ_c)ᵀD² + γ²L_max·Nσ*²/(2μ_c)",
            r"(1-\gamma\mu_c)^T D^2 + \frac{\gamma^2 L_{\max} N \sigma_*^2}{2\mu_c}",
            lambda s: s.at_epoch_ends(
                toward(0.0, s.D**2, 1 - s.lr * _mu_c(s), s.T) + _shuffling_noise(s) / (2 * _mu_c(s))
            ),
            [a.LAST, _EACH_STRONG, a.step_limit("1/L_max", lambda s: 1 / s.L_max)],
        ),
        Case(
            "gap",
            "D²/(2γT) + γ²L_max·Nσ*²/4",
            r"\frac{D^2}{2\gamma T} + \frac{\gamma^2 L_{\max} N \sigma_*^2}{4}",
            lambda s: s.at_epoch_ends(s.D**2 / (2 * s.lr * s.T) + _shuffling_noise(s) / 4),
            [
                a.iterate("epoch_average"),
                a.step_limit("1/(√2·L_max·N)", lambda s: 1 / (2**0.5 * s.L_max * s.N)),
            ],
        ),
    ],
    "linear or 1/T, to a floor of order γ²",
    "After Mishchenko, Khaled and Richtárik (2020)",
)


def _least_step(s: Setting) -> Floats:
    return np.asarray(np.minimum(1 / (2 * s.at("c") * s.L_max), s.lr))


def _misfit(s: Setting) -> Floats:
    return s.problem.optimum.value - s.at("lower")


_ALPHA = r",\quad \alpha = \min\{\frac{1}{2cL_{\max}}, \gamma\}"
Theorem(
    "polyak-step",
    "SGD with the Polyak step, capped at γ",
    [
        *(a.method("polyak"), a.UNBIASED, *_SETTING, a.constant("c", "lower")),
        Assumption(
            "a loss that is never negative, and ℓ = 'lower' ≤ 0",
            lambda s: s.problem.loss.nonnegative and (s.at("lower") <= 0).all(),
        ),
    ],
    [
        Case(
            "squared_distance",
            "(1 − μα)ᵀD² + 2γ(f* − ℓ)/(μα), with α = min{1/(2c·L_max), γ}",
            r"(1-\mu\alpha)^T D^2 + \frac{2\gamma(f^* - \ell)}{\mu\alpha}" + _ALPHA,
            lambda s: (
                toward(0.0, s.D**2, 1 - (rate := s.mu * _least_step(s)), s.T)
                + 2 * s.lr * _misfit(s) / rate
            ),
            [a.LAST, a.STRONGLY_CONVEX, Assumption("c ≥ 1/2", lambda s: (s.at("c") >= 0.5).all())],
        ),
        Case(
            "gap",
            "D²/(αT) + (2γ/α − 1)(f* − ℓ), with α = min{1/(2c·L_max), γ}",
            r"\frac{D^2}{\alpha T} + \left(\frac{2\gamma}{\alpha} - 1\right)(f^* - \ell)" + _ALPHA,
            lambda s: (
                s.D**2 / (_least_step(s) * s.T) + (2 * s.lr / _least_step(s) - 1) * _misfit(s)
            ),
            [a.AVERAGE, Assumption("c = 1", lambda s: (s.at("c") == 1).all())],
        ),
    ],
    "linear or 1/T, to a floor",
    "After Loizou, Vaswani, Laradji and Lacoste-Julien (2021)",
)
