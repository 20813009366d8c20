"""A loaded optimizer of the user's, with its options."""

import importlib
import inspect
from collections.abc import Generator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from sgdcheck import usercode
from sgdcheck.arrays import Floats
from sgdcheck.config.optimizer import Framework, RuleSettings
from sgdcheck.errors import InputError, at_key
from sgdcheck.usercode import UserCode

if TYPE_CHECKING:
    from sgdcheck.foreign.oracle import Oracle

# Sending a point makes an adapter go on from there.
Steps: TypeAlias = Generator[Floats, Floats | None, None]


@dataclass(frozen=True, eq=False)
class Foreign:
    framework: Framework
    code: UserCode
    options: Mapping[str, Any]

    def steps(self, x: Floats, oracle: "Oracle") -> Steps:
        if self.framework == "python":
            iterates: Steps = self.code.value(x, oracle, **self.options)
        else:
            iterates = _adapter(self.framework).steps(self, x, oracle)
        return iterates


def load_foreign(
    settings: RuleSettings, has_lr: bool, folder: Path, key: tuple[str, ...]
) -> Foreign:
    framework = settings.framework
    assert framework is not None
    with at_key(*key, framework):
        adapter = _adapter(framework) if framework != "python" else None
        code = usercode.load(getattr(settings, framework), folder)
    foreign = Foreign(framework, code, settings.options)
    try:
        if adapter:
            adapter.construct(foreign, has_lr)
        else:
            inspect.signature(code.value).bind("x", "oracle", **settings.options)
    except (TypeError, ValueError) as error:
        cause = f"cannot make an optimizer from {code.label}: {usercode.describe_exception(error)}"
        fix = "Check 'options', and give the step size as 'lr' beside them"
        place = (*key, "options" if settings.options else framework)
        raise InputError(cause, fix=fix, key=place) from None
    except Exception:
        # A fault in the code and not in the config: the run reports it as its verdict.
        pass
    return foreign


def _adapter(framework: Framework) -> Any:
    try:
        return importlib.import_module(f"sgdcheck.foreign.{framework}_adapter")
    except ModuleNotFoundError as error:
        raise usercode.missing_module(error) from None
