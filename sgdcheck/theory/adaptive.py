"""Adaptive steps. Over the domain, |x_j − x*_j| ≤ D_j, E g_j² ≤ G_j² and |g_j| ≤ Γ_j."""

import numpy as np

from sgdcheck.arrays import Floats
from sgdcheck.theory import assumptions as a
from sgdcheck.theory.setting import Setting
from sgdcheck.theory.theorem import Assumption, Case, Theorem, gap_and_regret


def _adagrad(s: Setting, reaches2: Floats, moments2: Floats) -> Floats:
    squares = np.outer(moments2, s.T) + s.at("initial")
    outside = s.code.method.convention == "torch"
    roots = np.sqrt(squares) + s.at("eps") if outside else np.sqrt(squares + s.at("eps"))
    return np.asarray(((reaches2[:, np.newaxis] / (2 * s.lr) + s.lr) * roots).sum(axis=0) / s.T)


Theorem(
    "adagrad",
    "AdaGrad",
    [
        a.method("adagrad", "adagrad_norm"),
        a.UNBIASED,
        a.BOUNDED,
        a.CONSTANT_STEP,
        a.constant("eps"),
    ],
    [
        *gap_and_regret(
            Case(
                "gap",
                "Σ_j (D_j²/(2γ) + γ)·√(T·G_j² + ε)/T",
                r"\frac{1}{T}\sum_j \left(\frac{D_j^2}{2\gamma} + \gamma\right)"
                r"\sqrt{T G_j^2 + \epsilon}",
                lambda s: _adagrad(
                    s, s.bounds.coordinate_reach**2, s.bounds.coordinate_gradients[0] ** 2
                ),
                [a.method("adagrad"), a.BOX],
            ),
            a.AVERAGE,
        ),
        *gap_and_regret(
            Case(
                "gap",
                "(M/(2γ) + γ)·√(T·G² + ε)/T",
                r"\frac{1}{T}\left(\frac{M}{2\gamma} + \gamma\right)\sqrt{T G^2 + \epsilon}",
                lambda s: _adagrad(s, np.array([s.M]), np.array([s.G**2])),
                [a.method("adagrad_norm")],
            ),
            a.AVERAGE,
        ),
    ],
    "1/√T",
    "After Duchi, Hazan and Singer (2011) and Streeter and McMahan (2010)",
)


def _amsgrad(s: Setting) -> Floats:
    beta1, beta2 = s.at("beta1"), s.at("beta2")
    moments, largest = s.bounds.coordinate_gradients
    reaches2 = s.bounds.coordinate_reach**2
    distance = (reaches2 @ largest + reaches2.sum() * s.at("eps")) / (2 * s.lr * (1 - beta1))
    noise = 2 * s.lr * moments.sum() / np.sqrt((1 - beta2) * (1 - beta1**2 / beta2))
    return np.asarray((distance + noise) / np.sqrt(s.T))


Theorem(
    "amsgrad",
    "AMSGrad, without bias correction",
    [
        *(a.method("amsgrad"), a.TEXTBOOK, a.UNBIASED, a.BOX, a.ROOT_STEP),
        a.constant("beta1", "beta2", "eps"),
        Assumption("β₁² < β₂", lambda s: (s.at("beta1") ** 2 < s.at("beta2")).all()),
    ],
    gap_and_regret(
        Case(
            "gap",
            "Σ_j [D_j²(Γ_j + ε)/(2γ(1 − β₁)) + 2γG_j/√((1 − β₂)(1 − β₁²/β₂))]/√T",
            r"\frac{1}{\sqrt{T}}\sum_j \left[\frac{D_j^2(\Gamma_j + \epsilon)}{2\gamma(1-\beta_1)}"
            r" + \frac{2\gamma G_j}{\sqrt{(1-\beta_2)(1-\beta_1^2/\beta_2)}}\right]",
            _amsgrad,
        ),
        a.AVERAGE,
    ),
    "1/√T",
    "After Alacaoglu, Malitsky, Mertikopoulos and Cevher (2020)",
)
