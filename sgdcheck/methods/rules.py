"""The update rules. Operations are elementwise, and k = t + 1 counts the steps from 1."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from sgdcheck.arrays import Floats, Operand
from sgdcheck.methods.method import Method, Step

if TYPE_CHECKING:
    from sgdcheck.problems.problem import Problem


class SGD(Method):
    """x ← x − γg"""

    kind = "sgd"
    framework_defaults = {"torch": {"lr": 1e-3}}
    linear = True

    def update(self, s: Step) -> None:
        s.x = s.x - s.lr * s.g


class GD(SGD):
    """x ← x − γ∇f(x)"""

    kind = "gd"
    batch = "full"


class Momentum(Method):
    """m ← βm + γg, x ← x − m. In torch and optax: m ← βm + g, x ← x − γm."""

    kind = "momentum"
    defaults = {"beta": 0.9}
    framework_defaults = SGD.framework_defaults
    buffers = ("m",)
    linear = True

    def update(self, s: Step) -> None:
        if self.convention == "textbook":
            s.m = s.beta * s.m + s.lr * s.g
            s.x = s.x - s.m
        else:
            s.m = s.beta * s.m + s.g
            s.x = s.x - s.lr * s.m


class NAG(Method):
    """y = x + β(x − x₋), x ← y − γg(y). In torch and optax: m ← βm + g, x ← x − γ(g + βm)."""

    kind = "nag"
    defaults = {"beta": 0.9}
    framework_defaults = SGD.framework_defaults
    buffers = ("m", "previous", "ahead")
    linear = True

    @property
    def gradients(self) -> Mapping[str, str]:
        return {"g": "ahead" if self.convention == "textbook" else "x"}

    def begin(self, s: Step, problem: "Problem") -> None:
        s.previous = s.x

    def look_ahead(self, s: Step) -> None:
        if self.convention == "textbook":
            s.ahead = s.x + s.beta * (s.x - s.previous)

    def update(self, s: Step) -> None:
        if self.convention == "textbook":
            s.previous, s.x = s.x, s.ahead - s.lr * s.g
        else:
            s.m = s.beta * s.m + s.g
            s.x = s.x - s.lr * (s.g + s.beta * s.m)


class FISTA(Method):
    """NAG with β = (λ − 1)/λ₊, where λ₊ = (1 + √(1 + 4λ²))/2."""

    kind = "fista"
    buffers = ("weight", "previous", "ahead")

    @property
    def gradients(self) -> Mapping[str, str]:
        return {"g": "ahead"}

    def begin(self, s: Step, problem: "Problem") -> None:
        s.previous = s.x

    def look_ahead(self, s: Step) -> None:
        following = 0.5 + np.sqrt(0.25 + s.weight * s.weight)
        s.ahead = s.x + (s.weight - 1) / following * (s.x - s.previous)
        s.weight = following

    def update(self, s: Step) -> None:
        s.previous, s.x = s.x, s.ahead - s.lr * s.g


class _Adaptive(Method):
    """A method that divides by the root of a sum of squares."""

    def coefficients(self, t: Floats, given: Mapping[str, Floats]) -> Mapping[str, Floats]:
        # At eps = 0, a coordinate that has seen no gradient stays put instead of taking 0/0.
        return {"eps": np.maximum(given["eps"], 1e-300)}

    def root(self, squares: Operand, eps: Operand) -> Operand:
        return np.sqrt(squares) + eps if self.convention == "torch" else np.sqrt(squares + eps)


class AdaGrad(_Adaptive):
    """v ← v + g², x ← x − γg/√(v + ε). In torch: √v + ε."""

    kind = "adagrad"
    defaults = {"eps": 1e-8, "initial": 0.0}
    framework_defaults = {
        "torch": {"lr": 1e-2, "eps": 1e-10},
        "optax": {"eps": 1e-7, "initial": 0.1},
    }
    buffers = ("v",)

    def begin(self, s: Step, problem: "Problem") -> None:
        s.v = s.v + s.initial

    def update(self, s: Step) -> None:
        s.v = s.v + s.g * s.g
        s.x = s.x - s.lr * s.g / self.root(s.v, s.eps)


class AdaGradNorm(_Adaptive):
    """v ← v + ‖g‖², x ← x − γg/√(v + ε)"""

    kind = "adagrad_norm"
    defaults = {"eps": 1e-8}
    buffers = ("v",)
    readings = ("grad_norm2",)

    def update(self, s: Step) -> None:
        s.v = s.v + s.grad_norm2
        s.x = s.x - s.lr * s.g / self.root(s.v, s.eps)


class RMSProp(_Adaptive):
    """v ← ρv + (1 − ρ)g², x ← x − γg/√(v + ε). In torch: √v + ε."""

    kind = "rmsprop"
    defaults = {"decay": 0.9, "eps": 1e-8}
    framework_defaults = {"torch": {"lr": 1e-2, "decay": 0.99}}
    buffers = ("v",)

    def update(self, s: Step) -> None:
        s.v = s.decay * s.v + (1 - s.decay) * s.g * s.g
        s.x = s.x - s.lr * s.g / self.root(s.v, s.eps)


class AdaDelta(_Adaptive):
    """v ← ρv + (1 − ρ)g², Δ = g√(u + ε)/√(v + ε), u ← ρu + (1 − ρ)Δ², x ← x − γΔ"""

    kind = "adadelta"
    defaults = {"lr": 1.0, "decay": 0.95, "eps": 1e-6}
    framework_defaults = {"torch": {"decay": 0.9}, "optax": {"decay": 0.9}}
    buffers = ("v", "u")

    def update(self, s: Step) -> None:
        s.v = s.decay * s.v + (1 - s.decay) * s.g * s.g
        delta = np.sqrt((s.u + s.eps) / (s.v + s.eps)) * s.g
        s.u = s.decay * s.u + (1 - s.decay) * delta * delta
        s.x = s.x - s.lr * delta


class Adam(_Adaptive):
    """m ← β₁m + (1 − β₁)g, v ← β₂v + (1 − β₂)g², x ← x − γm̂/(√v̂ + ε), with m̂ = m/(1 − β₁ᵏ)"""

    kind = "adam"
    defaults = {"lr": 1e-3, "beta1": 0.9, "beta2": 0.999, "eps": 1e-8}
    buffers: ClassVar[tuple[str, ...]] = ("m", "v")

    def coefficients(self, t: Floats, given: Mapping[str, Floats]) -> Mapping[str, Floats]:
        def unbias(beta: Floats) -> Floats:
            # The cap spares pow its slow underflow; 1 − e⁻⁴⁰ rounds to 1.
            return np.asarray(1 / (1 - np.exp(np.maximum((t + 1) * np.log(beta), -40))))

        with np.errstate(divide="ignore"):
            return {
                **super().coefficients(t, given),
                "unbias1": unbias(given["beta1"]),
                "unbias2": unbias(given["beta2"]),
            }

    def moments(self, s: Step) -> tuple[Operand, Operand]:
        return s.unbias1 * s.m, s.unbias2 * s.v

    def update(self, s: Step) -> None:
        s.m = s.beta1 * s.m + (1 - s.beta1) * s.g
        s.v = s.beta2 * s.v + (1 - s.beta2) * s.g * s.g
        first, second = self.moments(s)
        s.x = s.x - s.lr * first / (np.sqrt(second) + s.eps)


class AMSGrad(Adam):
    """Adam on the largest v so far, with no bias correction. torch corrects that maximum, and
    optax takes the maximum of the corrected v."""

    kind = "amsgrad"
    buffers = ("m", "v", "peak")

    def moments(self, s: Step) -> tuple[Operand, Operand]:
        s.peak = np.maximum(s.peak, s.unbias2 * s.v if self.convention == "optax" else s.v)
        if self.convention == "textbook":
            return s.m, s.peak
        return s.unbias1 * s.m, s.unbias2 * s.peak if self.convention == "torch" else s.peak


class SVRG(Method):
    """x ← x − γ(g(x) − g(y) + ∇f(y)). After each epoch, x and y become its mean iterate."""

    kind = "svrg"
    defaults = {"epoch": "2*N"}
    buffers = ("snapshot", "full", "visited")

    @property
    def gradients(self) -> Mapping[str, str]:
        return {"g": "x", "g_snapshot": "snapshot"}

    def begin(self, s: Step, problem: "Problem") -> None:
        s.snapshot, s.full = s.x, problem.gradient(s.x) + s.weight_decay * s.x

    def update(self, s: Step) -> None:
        s.visited = s.visited + (s.x - s.snapshot)
        s.x = s.x - s.lr * (s.g - s.g_snapshot + s.full)

    def end_epoch(self, s: Step, full_gradient: Callable[[Floats], Floats]) -> None:
        s.x = s.snapshot = s.snapshot + s.visited / s.epoch
        s.full, s.visited = full_gradient(s.x), np.zeros_like(s.x)


class SAGA(Method):
    """x ← x − γ(g − zᵢ + mean z), zᵢ ← g, from zᵢ = ∇fᵢ(x₀)"""

    kind = "saga"
    buffers = ("mean",)
    row_buffer = "stored"
    batch = 1

    def begin(self, s: Step, problem: "Problem") -> None:
        s.stored = problem.row_gradients(s.x) + s.weight_decay * s.x
        s.mean = s.stored.mean(axis=0)

    def coefficients(self, t: Floats, given: Mapping[str, Floats]) -> Mapping[str, Floats]:
        return {"share": 1 / given["samples"]}

    def update(self, s: Step) -> None:
        change = s.g - s.stored
        s.x = s.x - s.lr * (change + s.mean)
        s.mean, s.stored = s.mean + s.share * change, s.g


class Kaczmarz(Method):
    """x ← x − γg/‖aᵢ‖², with row i drawn in proportion to ‖aᵢ‖²"""

    kind = "kaczmarz"
    defaults = {"lr": 1.0}
    readings = ("row_norm2",)
    batch = 1
    sampling = "row_norm"
    linear = True

    def update(self, s: Step) -> None:
        s.x = s.x - s.lr / s.row_norm2 * s.g


class Polyak(Method):
    """x ← x − min{(loss − lower)/(c‖g‖²), γ}·g"""

    kind = "polyak"
    defaults = {"lr": 1.0, "c": 0.5, "lower": 0.0}
    readings = ("loss", "grad_norm2")

    def update(self, s: Step) -> None:
        step = (s.loss - s.lower) / np.maximum(s.c * s.grad_norm2, 1e-300)
        s.x = s.x - np.minimum(step, s.lr) * s.g
