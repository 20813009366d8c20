"""What the commands do, for Python programs. Bad input raises InputError."""

import shlex
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, TypeAlias

from sgdcheck.engine.monitor import Monitor
from sgdcheck.errors import InputError, suggest
from sgdcheck.experiment.planning import plan_files, plan_mapping
from sgdcheck.study.running import Run, run_study

PathLike: TypeAlias = str | Path


def run(
    config: PathLike | Iterable[PathLike] | Mapping[str, Any],
    *,
    out: PathLike | None = None,
    seed: int | None = None,
    jobs: int | None = None,
    resume: bool = False,
    scheduler: str | None = None,
    monitor: Monitor | None = None,
) -> Run:
    """Run config files, folders of them, or a config given as a mapping.

    The run is stored only if `out` names a folder.
    """
    if isinstance(config, Mapping):
        experiments, command = plan_mapping(config, seed), "sgdcheck run config.json"
    else:
        paths = paths_of(config)
        experiments, command = (
            plan_files(paths, seed),
            shlex.join(["sgdcheck", "run", *map(str, paths)]),
        )
    return run_study(
        experiments,
        out=None if out is None else Path(out),
        jobs=jobs,
        resume=resume,
        scheduler=scheduler,
        command=command,
        seed=seed,
        monitor=monitor,
    )


def paths_of(given: PathLike | Iterable[PathLike]) -> list[Path]:
    paths = [Path(path) for path in ([given] if isinstance(given, str | Path) else given)]
    if not paths:
        raise InputError("no file is named")
    return paths


def examples() -> dict[str, Path]:
    """The shipped configs. A wheel holds them inside the package, and a clone beside it."""
    package = Path(__file__).parent
    beside = package.parent / "configs"
    folder = package / "examples" if (package / "examples" / "starter.yaml").exists() else beside
    return {path.stem: path for path in sorted(folder.glob("*.yaml"))}


def init(example: str = "starter", folder: PathLike = ".") -> list[Path]:
    """Copy an example, and the Python file that goes with it. Nothing is overwritten."""
    name = Path(example).stem.lower()
    if name not in (shipped := examples()):
        raise InputError(f"there is no example '{example}'", fix=suggest(name, shipped))
    code = shipped[name].with_name(f"{name.replace('-', '_')}.py")
    sources = [shipped[name], *[code] * code.exists()]
    targets = [Path(folder) / source.name for source in sources]
    for target in targets:
        if target.exists():
            raise InputError("this file exists already", fix="Move it away first", path=target)
    for source, target in zip(sources, targets, strict=True):
        target.write_bytes(source.read_bytes())
    return targets
