"""The optimizer under audit."""

import inspect
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from sgdcheck.config.document import parse_document
from sgdcheck.config.optimizer import Framework
from sgdcheck.errors import InputError
from sgdcheck.usercode import label_of


@dataclass(frozen=True)
class Subject:
    framework: Framework
    target: Any
    implements: str | Mapping[str, Any] | None
    options: Mapping[str, Any]

    def __post_init__(self) -> None:
        for name in {"lr", "learning_rate"} & set(self.options):
            raise InputError(
                "the audit chooses the step sizes", fix=f"Leave out the option '{name}'"
            )

    @property
    def label(self) -> str:
        return label_of(self.target)

    @classmethod
    def from_options(
        cls, targets: Mapping[Framework, str | None], implements: str | None, options: Sequence[str]
    ) -> "Subject":
        """From the command line, where values are YAML."""
        named = {framework: target for framework, target in targets.items() if target}
        if len(named) != 1:
            fix = "Give one of --python, --torch and --optax, such as --torch torch.optim.Adam"
            raise InputError("name exactly one optimizer", fix=fix)
        values = {}
        for option in options:
            key, _, text = option.partition("=")
            if not key.strip() or not text.strip():
                raise InputError(f"--option {option} has no value", fix="Write KEY=VALUE")
            values[key.strip()] = _value(text)
        ((framework, target),) = named.items()
        return cls(framework, target, implements and _value(implements), values)

    @classmethod
    def of(
        cls,
        optimizer: Any,
        framework: Framework | None,
        implements: str | Mapping[str, Any] | None,
        options: Mapping[str, Any] | None,
    ) -> "Subject":
        """From Python. Of a torch optimizer that is already made, its class and settings count."""
        options, torch = dict(options or {}), sys.modules.get("torch")
        if torch and isinstance(optimizer, torch.optim.Optimizer):
            optimizer, options = type(optimizer), _settings_of(optimizer, options)
        if framework is None and isinstance(optimizer, str):
            raise InputError("a name does not tell the framework", fix="Give framework='torch'")
        maker = getattr(optimizer, "func", optimizer)
        if framework is None:
            first = list(inspect.signature(maker).parameters)[:1] if callable(maker) else []
            is_torch = hasattr(maker, "step") or first == ["params"]
            framework = (
                "torch" if is_torch else "python" if inspect.isgeneratorfunction(maker) else "optax"
            )
        if implements and hasattr(optimizer, "update"):
            fix = "Pass the function that makes it from a learning rate"
            raise InputError("a finished transformation hides its step size", fix=fix)
        return cls(framework, optimizer, implements, options)


def _settings_of(optimizer: Any, given: dict[str, Any]) -> dict[str, Any]:
    """The arguments that make the same torch optimizer again."""
    _, *parameters = inspect.signature(type(optimizer)).parameters.values()
    group, options = optimizer.param_groups[0], dict(given)
    for parameter in parameters:
        name = parameter.name
        if parameter.kind == parameter.VAR_KEYWORD:
            options = {key: group[key] for key in optimizer.defaults if key != "lr"} | options
        elif parameter.kind != parameter.VAR_POSITIONAL and name not in ("lr", *options):
            if name not in group and not hasattr(optimizer, name):
                fix = "Give it in 'options', or pass the class"
                raise InputError(f"this optimizer does not tell its '{name}'", fix=fix)
            options[name] = group[name] if name in group else getattr(optimizer, name)
    return options


def _value(text: str) -> Any:
    """Python's (0.9, 0.99) and None are meant as YAML's [0.9, 0.99] and null."""
    text = text.strip()
    if text.startswith("(") and text.endswith(")"):
        text = f"[{text[1:-1]}]"
    try:
        return None if text == "None" else parse_document(text).data
    except InputError as error:
        raise InputError(f"'{text}' is {error.cause}", fix="Quote it for the shell") from None
