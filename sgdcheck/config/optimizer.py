"""The `optimizer` section."""

import json
from collections.abc import Collection
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import BeforeValidator, ConfigDict, PlainSerializer, model_validator

from sgdcheck.config.fields import (
    Code,
    InvalidError,
    NonNegative,
    OneOf,
    ScheduleFormula,
    Section,
    fold,
)
from sgdcheck.methods import METHODS, Convention

Framework = Literal["python", "torch", "optax"]
FRAMEWORKS: tuple[Framework, ...] = get_args(Framework)
SAMPLINGS = ("subset", "replacement", "reshuffle")
GROWING_MOMENTUM = "max(t-1, 0)/(t+2)"


def _hyperparameter_names() -> list[str]:
    return sorted({name for method in METHODS.values() for name in method.defaults} - {"lr"})


def _list_hyperparameters(schema: dict[str, Any]) -> None:
    for name in _hyperparameter_names():
        kinds = ", ".join(kind for kind, method in METHODS.items() if name in method.defaults)
        schema["properties"][name] = {"type": ["number", "string"], "description": f"Of {kinds}."}
    schema["additionalProperties"] = False


def _plain(options: dict[str, Any]) -> Any:
    return json.loads(json.dumps(options, default=repr))


def _growing(given: Any) -> Any:
    return GROWING_MOMENTUM if isinstance(given, str) and fold(given) == "growing" else given


class RuleSettings(Section):
    """A built-in method with its hyperparameters, or the user's own code with its options."""

    model_config = ConfigDict(extra="allow", json_schema_extra=_list_hyperparameters)
    __pydantic_extra__: dict[str, Annotated[ScheduleFormula, BeforeValidator(_growing)]]

    kind: Annotated[str, OneOf("method", lambda: METHODS)] | None = None
    """A built-in method."""
    convention: Annotated[Convention, OneOf("convention", lambda: get_args(Convention))] | None = (
        None
    )
    """Whose version of the method, and whose defaults."""
    weight_decay: NonNegative = 0.0
    """Adds weight_decay·x to every gradient, but nothing to f."""
    python: Code | None = None
    """A generator function, as FILE.py:NAME or an import path."""
    torch: Code | None = None
    """A torch optimizer, as FILE.py:NAME or an import path."""
    optax: Code | None = None
    """A function that makes an optax transformation, as FILE.py:NAME or an import path."""
    options: Annotated[dict[str, Any], PlainSerializer(_plain)] = {}
    """Keyword arguments for the user's own optimizer."""

    @classmethod
    def known_keys(cls) -> Collection[str]:
        return [*cls.model_fields, *_hyperparameter_names()]

    @property
    def framework(self) -> Framework | None:
        return next((name for name in FRAMEWORKS if getattr(self, name) is not None), None)

    @property
    def hyperparameters(self) -> dict[str, ScheduleFormula]:
        return self.__pydantic_extra__

    @model_validator(mode="after")
    def _one_rule(self) -> Self:
        named = [key for key in ("kind", *FRAMEWORKS) if getattr(self, key) is not None]
        if len(named) != 1:
            fix = "Give exactly one of kind, python, torch and optax"
            cause = f"{' and '.join(named)} exclude each other" if named else "no method is named"
            raise InvalidError(cause, fix, *named[1:2])
        if self.kind is None:
            changed = [key for key in ("convention", "weight_decay") if getattr(self, key)]
            for key in (*changed, *self.hyperparameters):
                fix = "Put it under 'options' for your own code, or under 'implements'"
                raise InvalidError(f"'{key}' is for built-in methods", fix, key)
            return self
        if self.options:
            fix = "Write a built-in method's hyperparameters beside 'kind'"
            raise InvalidError("'options' is for your own optimizer", fix, "options")
        own = [name for name in METHODS[self.kind].defaults if name != "lr"]
        for key in self.hyperparameters:
            if key not in own:
                fix = f"It takes {', '.join(own)}" if own else "Remove it"
                raise InvalidError(f"{self.kind} has no '{key}'", fix, key)
        return self


def _kind_alone(given: Any) -> Any:
    return {"kind": given} if isinstance(given, str) else given


def _full(given: Any) -> Any:
    return "N" if isinstance(given, str) and fold(given) == "full" else given


class OptimizerSettings(RuleSettings):
    """The method, its step sizes and its samples."""

    lr: ScheduleFormula | None = None
    """The step size: a formula in t (from 0), horizon and the constants."""
    batch: Annotated[ScheduleFormula, BeforeValidator(_full)] | None = None
    """Rows in each step: a number (default 1), a formula in t, or 'full'."""
    sampling: Annotated[str, OneOf("sampling", lambda: SAMPLINGS)] | None = None
    """How a batch is drawn (default: subset)."""
    implements: (
        Annotated[
            RuleSettings, BeforeValidator(_kind_alone, json_schema_input_type=RuleSettings | str)
        ]
        | None
    ) = None
    """What the user's own optimizer claims to be."""

    @model_validator(mode="after")
    def _implements_needs_own_code(self) -> Self:
        if self.implements is not None and self.kind is not None:
            fix = "Remove it, or name your code with python, torch or optax in place of kind"
            raise InvalidError("'implements' is for your own optimizer", fix, "implements")
        return self
