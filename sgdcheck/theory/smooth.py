"""SGD and momentum on smooth losses. σ_n² is the variance of the batch's gradient at x*."""

import numpy as np

from sgdcheck.arrays import Floats
from sgdcheck.theory import assumptions as a
from sgdcheck.theory.exact_gradients import gd_factor
from sgdcheck.theory.setting import Setting, at_most, under
from sgdcheck.theory.theorem import Assumption, Case, Theorem

_FREE_SUM = (a.UNBIASED, a.FREE, a.SMOOTH)


def toward(floor: Floats | float, start: float, factor: Floats | float, steps: Floats) -> Floats:
    """From `start` towards `floor`, by this factor in each step."""
    left = np.maximum(factor, 0) ** steps
    return np.asarray(left * start + (1 - left) * floor)


def _with_gap(case: Case) -> list[Case]:
    """With no constraint, smoothness turns a squared distance into a gap."""
    latex = rf"\frac{{L}}{{2}}\left[{case.latex}\right]"
    return [case, Case("gap", f"L/2·[{case.text}]", latex, lambda s: s.L / 2 * case.bound(s))]


def _variance_floor(s: Setting) -> Floats:
    return (s.lr * s.sigma) ** 2 / (1 - gd_factor(s))


_RHO = r",\quad \rho = \max\{(1-\gamma\mu)^2, (1-\gamma L)^2\}"
Theorem(
    "sgd-constant-step",
    "SGD with a constant step: linear down to a floor",
    [
        *(a.SGD, a.UNBIASED, a.SMOOTH, a.STRONGLY_CONVEX, a.BOUNDED_VARIANCE, a.LAST),
        a.CONSTANT_STEP,
        a.step_limit("2/L", lambda s: 2 / s.L, strict=True),
    ],
    [
        Case(
            "gap",
            "Λ + ρᵀ(gap0 − Λ), with ρ = max{(1 − γμ)², (1 − γL)²} and Λ = γ²Lσ²/(2(1 − ρ))",
            r"\Lambda + \rho^T(\mathrm{gap}_0 - \Lambda),\quad "
            r"\Lambda = \frac{\gamma^2 L \sigma^2}{2(1-\rho)}" + _RHO,
            lambda s: toward(s.L / 2 * _variance_floor(s), s.gap0, gd_factor(s), s.T),
            [a.FREE],
        ),
        Case(
            "squared_distance",
            "ρᵀD² + (1 − ρᵀ)γ²σ²/(1 − ρ)",
            r"\rho^T D^2 + (1-\rho^T)\frac{\gamma^2\sigma^2}{1-\rho}" + _RHO,
            lambda s: toward(_variance_floor(s), s.D**2, gd_factor(s), s.T),
        ),
    ],
    "linear, to a floor",
    "After Bottou, Curtis and Nocedal (2018), with the sharp factor",
)

Theorem(
    "sgd-noise-floor",
    "SGD with a constant step, from the noise at x* alone",
    [
        *(a.SGD, *_FREE_SUM, a.STRONGLY_CONVEX, a.LAST, a.CONSTANT_STEP),
        a.step_limit("1/(2L_n)", lambda s: 1 / (2 * s.L_n)),
    ],
    _with_gap(
        Case(
            "squared_distance",
            "(1 − γμ)ᵀD² + (1 − (1 − γμ)ᵀ)·2γσ_n²/μ",
            r"(1-\gamma\mu)^T D^2 + \left(1 - (1-\gamma\mu)^T\right)\frac{2\gamma\sigma_n^2}{\mu}",
            lambda s: toward(2 * s.lr * s.batch_noise / s.mu, s.D**2, 1 - s.lr * s.mu, s.T),
        )
    ),
    "linear, to a floor",
    "After Gower et al. (2019)",
)


def _inverse_growth(s: Setting) -> Floats:
    """What 1/γ_t gains in a step: μ'/2. A wide base keeps the rounding error small."""
    return (1 / s.at("lr", 10**6) - 1 / s.lr) / 10**6


def _decreasing(s: Setting) -> Floats:
    mu, tau = 2 * _inverse_growth(s), 1 / (s.lr * _inverse_growth(s))
    above = (tau - 1) * (tau - 2) * s.D**2 + 8 * s.batch_noise * s.T / mu**2
    return above / ((s.T + tau - 1) * (s.T + tau - 2))


Theorem(
    "sgd-decreasing",
    "SGD with a decreasing step, from the noise at x* alone",
    [
        *(a.SGD, *_FREE_SUM, a.STRONGLY_CONVEX, a.LAST),
        Assumption(
            "the step size 2/(μ'(t + τ)), for some μ' ≤ μ",
            lambda s: (
                s.follows(
                    "lr", lambda t, lr: 1 / (1 / lr(0) + t * (1 / lr(10**6) - 1 / lr(0)) / 1e6)
                )
                and (_inverse_growth(s) > 0).all()
                and at_most(2 * _inverse_growth(s), s.mu)
            ),
            lambda s: f"lr is '{s.code.schedules['lr'].formula}' and μ = {s.mu:.6g}",
        ),
        a.step_limit("1/(2L_n) at first, so τ ≥ 4L_n/μ'", lambda s: 1 / (2 * s.L_n)),
    ],
    _with_gap(
        Case(
            "squared_distance",
            "((τ − 1)(τ − 2)D² + 8σ_n²T/μ'²)/((T + τ − 1)(T + τ − 2))",
            r"\frac{(\tau-1)(\tau-2) D^2 + 8\sigma_n^2 T/\mu'^2}{(T+\tau-1)(T+\tau-2)}",
            _decreasing,
        )
    ),
    "1/T",
    "After Gower et al. (2019)",
)

Theorem(
    "minibatch-convex",
    "Mini-batch SGD on a smooth convex function",
    [
        *(a.SGD, a.UNBIASED, a.SMOOTH, a.BOUNDED_VARIANCE, a.iterate("shifted_average")),
        a.CONSTANT_STEP,
        a.step_limit("1/L", lambda s: 1 / s.L, strict=True),
    ],
    [
        Case(
            "gap",
            "D²/(2γT) + γσ²/(2(1 − γL))",
            r"\frac{D^2}{2\gamma T} + \frac{\gamma\sigma^2}{2(1-\gamma L)}",
            lambda s: s.D**2 / (2 * s.lr * s.T) + s.lr * s.sigma**2 / (2 * (1 - s.lr * s.L)),
        )
    ],
    "1/T + 1/√(nT)",
    "After Lan (2012) and Dekel et al. (2012)",
)

Theorem(
    "sgd-interpolation",
    "SGD where one point minimises every row's loss",
    [
        *(a.SGD, *_FREE_SUM, a.STRONGLY_CONVEX, a.LAST, a.CONSTANT_STEP),
        Assumption(
            "no noise at x*",
            lambda s: s.sigma_star**2 <= s.L_max * s.problem.precision_floor("gap"),
            lambda s: f"sigma_star is {s.sigma_star:.3g}",
        ),
        a.step_limit("2/L_n", lambda s: 2 / s.L_n, strict=True),
    ],
    _with_gap(
        Case(
            "squared_distance",
            "(1 − γμ(2 − γL_n))ᵀD²",
            r"\left(1 - \gamma\mu(2 - \gamma L_n)\right)^T D^2",
            lambda s: toward(0.0, s.D**2, 1 - s.lr * s.mu * (2 - s.lr * s.L_n), s.T),
        )
    ),
    "linear",
    "After Needell, Srebro and Ward (2014) and Ma, Bassily and Belkin (2018)",
)

Theorem(
    "kaczmarz",
    "Randomized Kaczmarz",
    [
        *(a.method("kaczmarz"), a.QUADRATIC, a.NO_RIDGE, a.FREE, a.STRONGLY_CONVEX, a.LAST),
        Assumption("the step size 1", lambda s: s.follows("lr", lambda t, _: 1.0)),
    ],
    _with_gap(
        Case(
            "squared_distance",
            "ρᵀD² + (1 − ρᵀ)·2f*/μ, with ρ = 1 − Nμ/‖A‖_F²",
            r"\left(1 - \frac{N\mu}{\Vert A\Vert_F^2}\right)^T \left(D^2 - \frac{2f^*}{\mu}\right)"
            r" + \frac{2f^*}{\mu}",
            lambda s: toward(
                2 * s.problem.optimum.value / s.mu,
                s.D**2,
                1 - s.mu / s.problem.row_norms2.mean(),
                s.T,
            ),
        )
    ),
    "linear, to a floor",
    "After Strohmer and Vershynin (2009)",
)


def _relative_moment(s: Setting, name: str, weights: Floats) -> float:
    """The least c with mean(weight·aaᵀ) ⪯ c·mean(aaᵀ)."""
    moment = s.problem.moment(weights, s.problem.spectrum.whitening)
    value = s.used[name] = float(np.linalg.eigvalsh(moment)[-1])
    return value


def _averaged_least_squares(s: Setting) -> Floats:
    residuals = s.problem.optimum.margins - s.problem.targets
    noise = np.sqrt(_relative_moment(s, "s²", residuals**2) * s.d)
    damping = 1 - np.sqrt(s.lr * _relative_moment(s, "R²", s.problem.row_norms2))
    return np.asarray((noise / damping + s.D / np.sqrt(s.lr)) ** 2 / (2 * s.T))


Theorem(
    "averaged-least-squares",
    "Averaged SGD with a constant step on least squares",
    [
        *(a.SGD, a.QUADRATIC, a.NO_RIDGE, a.UNBIASED, a.ONE_ROW, a.FREE, a.STRONGLY_CONVEX),
        *(a.AVERAGE, a.CONSTANT_STEP),
        a.step_limit(
            "1/R², where E‖a‖²aaᵀ ⪯ R²·E aaᵀ",
            lambda s: 1 / _relative_moment(s, "R²", s.problem.row_norms2),
            strict=True,
        ),
    ],
    [
        Case(
            "gap",
            "(s√d/(1 − √(γR²)) + D/√γ)²/(2T), where E r²aaᵀ ⪯ s²·E aaᵀ for the residuals r",
            r"\frac{1}{2T}\left(\frac{s\sqrt{d}}{1-\sqrt{\gamma R^2}}"
            r" + \frac{D}{\sqrt{\gamma}}\right)^2",
            _averaged_least_squares,
        )
    ],
    "1/T, free of μ",
    "Bach and Moulines (2013)",
)

Theorem(
    "momentum-last",
    "The last iterate of SGD with growing momentum",
    [
        *(a.method("momentum"), *_FREE_SUM, a.LAST),
        a.step_rule("the step size 2η/(t+3)", lambda t: 3 / (t + 3)),
        Assumption(
            "the momentum t/(t+3), which is t/(t+2) in torch and optax",
            lambda s: s.follows(
                "beta", lambda t, _: t / (t + 2 + (s.code.method.convention == "textbook"))
            ),
        ),
        Assumption("η ≤ 1/(4L_n)", lambda s: at_most(6 * s.lr * s.L_n, 1)),
    ],
    [
        Case(
            "gap",
            "D²/(η(T + 1)) + 2ησ_n²",
            r"\frac{D^2}{\eta(T+1)} + 2\eta\sigma_n^2",
            lambda s: s.D**2 / (1.5 * s.lr * (s.T + 1)) + 3 * s.lr * s.batch_noise,
        )
    ],
    "1/√T for η ∝ 1/√horizon",
    "After Garrigos and Gower's handbook of convergence theorems",
)


def _constant_momentum(s: Setting) -> Floats:
    beta = s.at("beta")
    eta = s.lr / (1 - beta)
    transient = (s.D**2 / (2 * eta) + beta * s.gap0 / (1 - beta)) / s.T
    return (transient + eta * s.batch_noise) / (1 - 2 * eta * s.L_n)


Theorem(
    "momentum-constant",
    "Averaged SGD with constant momentum",
    [
        *(a.method("momentum", "sgd", "gd"), *_FREE_SUM, a.AVERAGE, a.CONSTANT_STEP),
        a.constant("beta"),
        Assumption("η = γ/(1 − β) < 1/(2L_n)", lambda s: under(2 * s.lr * s.L_n, 1 - s.at("beta"))),
    ],
    [
        Case(
            "gap",
            "(D²/(2ηT) + β·gap0/((1 − β)T) + ησ_n²)/(1 − 2ηL_n)",
            r"\frac{1}{1 - 2\eta L_n}\left(\frac{D^2}{2\eta T}"
            r" + \frac{\beta\,\mathrm{gap}_0}{(1-\beta)T} + \eta\sigma_n^2\right)",
            _constant_momentum,
        )
    ],
    "1/T, to a floor",
    "From the averaging form of the heavy ball",
)
