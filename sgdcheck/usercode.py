"""Python objects that a config names. Loading one runs its file."""

import hashlib
import inspect
import pkgutil
import sys
import sysconfig
import traceback
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

from sgdcheck.errors import InputError, suggest

_OWN_FOLDER = Path(__file__).parent
_INSTALLED = [Path(sysconfig.get_path(name)) for name in ("stdlib", "purelib", "platlib")]
_FRAMEWORKS = {"torch", "jax", "optax", "numpy", "numba"}
_EXTRAS = {"torch": "torch", "optax": "optax", "jax": "optax"}
_LOADED: dict[tuple[str, Path], tuple["UserCode", list[Path]]] = {}


@dataclass(frozen=True, eq=False)
class UserCode:
    label: str
    value: Any
    # Changes with the files that define it.
    fingerprint: str


def label_of(target: object) -> str:
    if isinstance(target, str):
        return target
    named = target if hasattr(target, "__qualname__") else type(target)
    return f"{named.__module__}.{named.__qualname__}"


def load(target: object, folder: Path) -> UserCode:
    """`target` is FILE.py:NAME, an import path, or the object itself."""
    if not isinstance(target, str):
        return UserCode(label_of(target), target, _digest(_defining_files(target)))
    key = (target, folder.resolve())
    if key not in _LOADED or _LOADED[key][0].fingerprint != _digest(_LOADED[key][1]):
        file, _, name = target.rpartition(":")
        if target.lower().endswith(".py"):
            raise InputError(f"'{target}' names no object", fix=f"Write {target}:NAME")
        path = folder / file if file.lower().endswith(".py") else None
        with _importing(path.parent if path else folder) as files, _reported(target):
            value = _from_file(path, name) if path else pkgutil.resolve_name(target)
        files += [path] if path else _defining_files(value)
        _LOADED[key] = UserCode(target, value, _digest(files)), files
    return _LOADED[key][0]


def _from_file(path: Path, name: str) -> Any:
    try:
        source = path.read_bytes()
    except OSError as error:
        fix = "Paths are relative to the config"
        raise InputError(f"cannot read {path}: {error.strerror}", fix=fix) from None
    module = ModuleType(f"sgdcheck_user_{path.stem}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module
    exec(compile(source, path, "exec"), vars(module))
    if not hasattr(module, name):
        public = [key for key, value in vars(module).items() if callable(value)]
        raise InputError(f"{path} defines no '{name}'", fix=suggest(name, public))
    return getattr(module, name)


@contextmanager
def _importing(folder: Path) -> Iterator[list[Path]]:
    """Lets code import its neighbours, then forgets them and lists their files.

    What cannot be imported by name is pickled by value, and so reaches workers without the files.
    """
    folder, before, files = folder.resolve(), set(sys.modules), list[Path]()
    if str(folder) not in sys.path:
        sys.path.append(str(folder))
    sys.path.insert(0, str(folder))
    try:
        # Standard output is kept for results.
        with redirect_stdout(sys.stderr):
            yield files
    finally:
        sys.path.remove(str(folder))
        for name in sorted(set(sys.modules) - before):
            file = vars(sys.modules[name]).get("__file__") if sys.modules[name] else None
            if isinstance(file, str) and file.endswith(".py") and not _is_installed(Path(file)):
                files.append(Path(file))
                if Path(file).resolve().is_relative_to(folder):
                    del sys.modules[name]


def _is_installed(file: Path) -> bool:
    if file.is_relative_to(_OWN_FOLDER / "examples"):
        return False
    return not file.exists() or any(map(file.is_relative_to, (*_INSTALLED, _OWN_FOLDER)))


@contextmanager
def _reported(target: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except ModuleNotFoundError as error:
        raise missing_module(error) from None
    except SyntaxError as error:
        path = Path(error.filename or target)
        raise InputError(f"not valid Python: {error.msg}", path=path, line=error.lineno) from None
    except (Exception, SystemExit) as error:
        fix = "Name it as FILE.py:NAME, or by an import path such as torch.optim.Adam"
        cause = f"cannot load '{target}': {describe_exception(error)}"
        raise InputError(cause, fix=None if _user_frames(error) else fix) from None


def missing_module(error: ModuleNotFoundError) -> InputError:
    fix = "Install it, or name a file as FILE.py:NAME"
    if extra := _EXTRAS.get(str(error.name)):
        fix = f"Install it with 'pip install {extra}'"
    return InputError(f"the module '{error.name}' is not installed", fix=fix)


def describe_exception(error: BaseException) -> str:
    """The message, then the user's own frames."""
    lines = [f"{type(error).__name__}: {' '.join(str(error).split())[:300]}"]
    for frame in _user_frames(error)[-5:]:
        lines.append(f"  {Path(frame.filename).name}:{frame.lineno} in {frame.name}: {frame.line}")
    return "\n".join(lines)


def _user_frames(error: BaseException) -> list[traceback.FrameSummary]:
    def is_users(file: Path) -> bool:
        if file.is_relative_to(_OWN_FOLDER):
            return file.is_relative_to(_OWN_FOLDER / "examples")
        if "site-packages" in file.parts:
            return file.parts[file.parts.index("site-packages") + 1] not in _FRAMEWORKS
        return not file.is_relative_to(_INSTALLED[0]) and not file.name.startswith("<frozen")

    frames = traceback.extract_tb(error.__traceback__)
    return [frame for frame in frames if is_users(Path(frame.filename))]


def _defining_files(value: object) -> list[Path]:
    files = []
    for owner in getattr(value, "__mro__", [getattr(value, "func", value)]):
        with suppress(TypeError, OSError):
            files.append(Path(inspect.getfile(owner)))
    # The rest of its package, unless that is a framework.
    package = str(getattr(value, "__module__", "")).partition(".")[0]
    if package not in _FRAMEWORKS:
        for folder in getattr(sys.modules.get(package), "__path__", ()):
            files += sorted(Path(folder).rglob("*.py"))
    return files


def _digest(files: Iterable[Path]) -> str:
    digest = hashlib.sha256()
    for file in files:
        with suppress(OSError):
            digest.update(file.read_bytes())
    return digest.hexdigest()[:16]
