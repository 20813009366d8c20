"""What a method is: an update rule, and the facts about it that the rest of the program needs."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from types import SimpleNamespace
from typing import TYPE_CHECKING, ClassVar, Literal, TypeAlias

from sgdcheck.arrays import Floats

if TYPE_CHECKING:
    from sgdcheck.problems.problem import Problem

Convention: TypeAlias = Literal["textbook", "torch", "optax"]
Defaults: TypeAlias = Mapping[str, float | str]

METHODS: dict[str, type["Method"]] = {}


class Step(SimpleNamespace):
    """What a rule reads and assigns: `x`, its buffers, gradients, readings and coefficients.

    The same rule runs on NumPy arrays and, traced once, on the compiled engine's vectors.
    """


@dataclass(frozen=True)
class Method:
    """Subclass this, with a `kind` and an `update`, to add a method."""

    convention: Convention = "textbook"

    kind: ClassVar[str]
    # Hyperparameters with their textbook defaults, and where a framework's differ.
    defaults: ClassVar[Defaults] = {}
    framework_defaults: ClassVar[Mapping[Convention, Defaults]] = {}
    # Vectors like x that last from step to step; zero at first unless `begin` fills them.
    buffers: ClassVar[tuple[str, ...]] = ()
    # One more such vector for each row of the data; the rule sees the sampled row's.
    row_buffer: ClassVar[str | None] = None
    # Numbers for each replicate that the rule reads: "loss" and "grad_norm2" of the batch, and
    # "row_norm2" of the sampled row.
    readings: ClassVar[tuple[str, ...]] = ()
    # Set where the method allows no choice.
    batch: ClassVar[Literal[1, "full"] | None] = None
    sampling: ClassVar[Literal["row_norm"] | None] = None
    # Linear in x, buffers and gradient, so that least squares has an exact expectation.
    linear: ClassVar[bool] = False

    def __init_subclass__(cls) -> None:
        if "kind" in vars(cls):
            METHODS[cls.kind] = cls

    @property
    def hyperparameters(self) -> Defaults:
        return {**self.defaults, **self.framework_defaults.get(self.convention, {})}

    @property
    def gradients(self) -> Mapping[str, str]:
        """Each batch gradient that the rule reads, and the point at which it is taken."""
        return {"g": "x"}

    def coefficients(self, t: Floats, given: Mapping[str, Floats]) -> Mapping[str, Floats]:
        """Further numbers for steps `t`, from `lr` and the hyperparameters at those steps."""
        return {}

    def begin(self, s: Step, problem: "Problem") -> None:
        """Fill the buffers that do not start at zero. `s.x` is the start."""

    def look_ahead(self, s: Step) -> None:
        """Set the buffers at which gradients are taken, before this step's are."""

    def update(self, s: Step) -> None:
        """Take one step. The engine projects `s.x` afterwards."""
        raise NotImplementedError

    def end_epoch(self, s: Step, full_gradient: Callable[[Floats], Floats]) -> None:
        """Runs in NumPy after every `epoch` steps, for a method with that hyperparameter."""
