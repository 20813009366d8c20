"""A document as a list of validated experiments: defaults applied and sweeps expanded."""

import itertools
import json
import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

from pydantic import ValidationError

from sgdcheck.config.document import Document
from sgdcheck.config.experiment import ExperimentSettings
from sgdcheck.config.fields import InvalidError, Section, fold
from sgdcheck.errors import InputError, Key, suggest
from sgdcheck.results import SweepPoint

MAX_EXPERIMENTS = 10_000

_Section = TypeVar("_Section", bound=Section)
_CAUSES = {
    "missing": "is missing",
    "model_type": "must be a mapping, such as {key: value}",
    "dict_type": "must be a mapping, such as {key: value}",
    "tuple_type": "must be a list, with a dash before each item or in [...]",
}


@dataclass(frozen=True)
class Origin:
    """Where the keys of one experiment were written."""

    document: Document
    keys: Mapping[Key, Key] = field(default_factory=dict)

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """Give an error from inside the file and the line of its key."""
        try:
            yield
        except InputError as error:
            if error.path is None:
                error.path, error.line = self.document.path, self._line(error.key)
            raise

    def _line(self, key: Key) -> int | None:
        key = tuple(fold(part) if isinstance(part, str) else part for part in key)
        for length in range(len(key), -1, -1):
            if key[:length] in self.keys:
                return self.document.line((*self.keys[key[:length]], *key[length:]))
        return self.document.line(key)


@dataclass(frozen=True)
class Entry:
    name: str
    settings: ExperimentSettings
    origin: Origin
    sweep: SweepPoint | None


def read_entries(document: Document, seed: int | None = None) -> list[Entry]:
    entries: dict[str, Entry] = {}
    for name, given, origin in _with_defaults(document):
        with origin.blamed():
            axes = _axes(given.pop("sweep", None), room=MAX_EXPERIMENTS - len(entries))
        if seed is not None:
            given["seed"] = seed
        for entry in _points(name, given, axes, origin):
            if entries.setdefault(entry.name, entry) is not entry:
                with origin.blamed():
                    fix = "Give each its own name, and list each value of a sweep once"
                    key = ("sweep",) if axes else ("name",)
                    raise InputError(f"two experiments are named '{entry.name}'", fix=fix, key=key)
    return list(entries.values())


def _with_defaults(document: Document) -> Iterator[tuple[str, dict[str, Any], Origin]]:
    stem = document.path.stem if document.path else "experiment"
    with Origin(document).blamed():
        defaults = _folded(document.data, ())
        if "experiments" not in defaults:
            yield stem, defaults, Origin(document)
            return
        listed = defaults.pop("experiments")
        if not isinstance(listed, list) or not listed:
            fix = "Start each one with a dash"
            raise InputError("'experiments' lists no experiment", fix=fix, key=("experiments",))
        stem = str(defaults.pop("name", stem))
        for index, given in enumerate(listed):
            place = ("experiments", index)
            own = _folded(given, place)
            keys: dict[Key, Key] = {(key,): (key,) for key in defaults if key not in own}
            name = f"{stem}-{index + 1}" if len(listed) > 1 else stem
            yield name, defaults | own, Origin(document, {(): place, **keys})


def _folded(given: Any, place: Key) -> dict[str, Any]:
    if not isinstance(given, Mapping):
        fix = "Write lines such as 'steps: 1000'; 'sgdcheck init' writes an example"
        raise InputError("expected an experiment's keys and values", fix=fix, key=place)
    known = [*ExperimentSettings.known_keys(), "sweep", *(() if place else ("experiments",))]
    folded: dict[str, Any] = {}
    for key, value in given.items():
        name = fold(str(key))
        if name not in known:
            raise InputError(f"unknown key '{key}'", fix=suggest(name, known), key=(*place, key))
        if name in folded:
            raise InputError(f"duplicate key '{key}'", fix="Keep one", key=(*place, key))
        folded[name] = value
    return folded


def _axes(sweep: Any, room: int) -> dict[str, list[Any]]:
    fix = "Write it as sweep: {optimizer.batch: [1, 4, 16]}"
    if not isinstance(sweep, Mapping | None):
        raise InputError("a sweep maps keys to lists of values", fix=fix, key=("sweep",))
    axes = dict(sweep or {})
    for path, values in axes.items():
        if not isinstance(values, list | tuple) or not values:
            raise InputError(f"'{path}' needs a list of values", fix=fix, key=("sweep", path))
    if math.prod(map(len, axes.values())) > room:
        cause = f"more experiments than the limit of {MAX_EXPERIMENTS:,} in one config"
        raise InputError(cause, fix="Split the config", key=("sweep",))
    return axes


def _points(
    name: str, given: dict[str, Any], axes: dict[str, list[Any]], origin: Origin
) -> Iterator[Entry]:
    sweep_place = origin.keys.get(("sweep",), (*origin.keys.get((), ()), "sweep"))
    for choice in itertools.product(*map(enumerate, axes.values())):
        point, keys, values = given, dict(origin.keys), {}
        for path, (index, value) in zip(axes, choice, strict=True):
            point, values[path] = _assigned(point, path.split("."), value), value
            keys[tuple(map(fold, path.split(".")))] = (*sweep_place, path, index)
        here = replace(origin, keys=keys)
        with here.blamed():
            settings = validated(point, ExperimentSettings)
        base = settings.name or name
        if not axes:
            yield Entry(base, settings, here, None)
            continue
        label = ", ".join(f"{path}={_shown(value)}" for path, value in values.items())
        yield Entry(f"{base} [{label}]", settings, here, SweepPoint(name=base, values=values))


def _assigned(mapping: Any, path: list[str], value: Any) -> Any:
    if not path:
        return value
    copy = dict(mapping) if isinstance(mapping, Mapping) else {}
    key = next((key for key in copy if fold(str(key)) == fold(path[0])), path[0])
    copy[key] = _assigned(copy.get(key), path[1:], value)
    return copy


def _shown(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, default=str).replace('"', "")


def validated(given: Mapping[str, Any], section: type[_Section]) -> _Section:
    try:
        return section.model_validate(given)
    except ValidationError as failure:
        # A misspelt key also leaves one missing, and the misspelling is the better hint.
        error = min(failure.errors(), key=lambda error: error["type"] == "missing")
    key = tuple(error["loc"])
    name = next((part for part in reversed(key) if isinstance(part, str)), "the experiment")
    cause = error.get("ctx", {}).get("error")
    if isinstance(cause, InvalidError):
        named = cause.cause if cause.key or not key else f"{name}: {cause.cause}"
        raise InputError(named, fix=cause.fix, key=(*key, *cause.key))
    if error["type"] == "missing" and isinstance(key[-1], int):
        raise InputError(f"'{name}' has too few values", key=key)
    if error["type"] in _CAUSES:
        fix = "Add it" if error["type"] == "missing" else None
        raise InputError(f"'{name}' {_CAUSES[error['type']]}", fix=fix, key=key)
    message = error["msg"].removeprefix("Input ")
    raise InputError(f"'{name}' {message}, not {str(error['input'])[:40]}", key=key)
