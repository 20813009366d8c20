"""From a config's `problem`, `domain` and `start` to a Problem."""

from pathlib import Path

import numpy as np

from sgdcheck.arrays import Floats
from sgdcheck.config.problem import DomainSettings, ProblemSettings
from sgdcheck.errors import InputError, at_key
from sgdcheck.problems.domains import Ball, Box, Domain
from sgdcheck.problems.instances import INSTANCES
from sgdcheck.problems.limits import check_size
from sgdcheck.problems.losses import LOSSES, Loss
from sgdcheck.problems.problem import Problem
from sgdcheck.problems.synthetic import SPECTRA, synthetic_rows
from sgdcheck.results import DataNote

Vector = float | tuple[float, ...] | Floats

_MAX_MAGNITUDE = 1e30


def build_problem(
    settings: ProblemSettings, domain: DomainSettings | None, start: Vector | None, folder: Path
) -> Problem:
    """The optimum is certified before this returns."""
    guess, data, default_domain = None, None, Domain()
    if settings.instance:
        instance = INSTANCES[settings.instance]()
        rows, targets = _split(instance.table)
        loss, l2, default_domain = instance.loss, instance.l2, instance.domain
        start = instance.start if start is None else start
        if instance.minimiser is not None:
            guess = _vector(instance.minimiser, rows.shape[1], "x*")
    else:
        with at_key("problem"):
            kind = LOSSES[settings.kind] if settings.kind else settings.loss
            rows, targets, data = _rows(settings, bool(kind and kind.two_class), folder)
            loss, l2 = _loss(settings, targets, folder), settings.l2
            _check_magnitude("the data", rows, targets, np.array(l2))
            rows = _prepared(rows, settings)
    samples, dim = rows.shape
    with at_key("domain"):
        region = default_domain if domain is None else _domain(domain, dim)
    with at_key("start"):
        first = _start(start, region, dim)
    parts = [settings.instance, loss.name, settings.data, f"{samples:,} × {dim:,}"]
    parts += [f"l2 {l2:g}" if l2 else None, region.describe()]
    description = ", ".join(filter(None, parts))
    problem = Problem(rows, targets, loss, l2, region, first, description, data, guess)
    with at_key("problem"):
        _ = problem.optimum
    return problem


def _loss(settings: ProblemSettings, targets: Floats, folder: Path) -> Loss:
    if settings.loss:
        from sgdcheck.problems.own_loss import load_loss

        with at_key("problem", "loss"):
            return load_loss(settings.loss, targets, folder)
    assert settings.kind is not None
    return LOSSES[settings.kind](**settings.model_dump(include={"tau", "delta"}, exclude_none=True))


def _rows(
    settings: ProblemSettings, two_class: bool, folder: Path
) -> tuple[Floats, Floats, DataNote | None]:
    if settings.data:
        from sgdcheck.problems.data import read_rows

        with at_key("problem", "data"):
            return read_rows(settings, two_class, folder)
    if settings.rows:
        rows, targets = _split(np.array(settings.rows))
        check_size(*rows.shape)
        with at_key("problem", "rows"):
            return rows, _signs(targets) if two_class else targets, None
    samples, dim = settings.samples, settings.dim
    check_size(samples, dim)
    eigenvalues = SPECTRA[settings.spectrum](min(samples, dim), settings.condition)
    noise = (1.0 if two_class else 0.5) if settings.noise is None else settings.noise
    return *synthetic_rows(samples, dim, eigenvalues, noise, two_class, settings.seed), None


def _split(table: Floats | list[list[float]]) -> tuple[Floats, Floats]:
    table = np.asarray(table, dtype=np.float64)
    return table[:, :-1].copy(), table[:, -1].copy()


def _signs(labels: Floats) -> Floats:
    classes = np.unique(labels)
    if set(classes) <= {-1, 1}:
        return labels
    if len(classes) != 2:
        cause = f"this loss needs two classes, but the last column has {len(classes)}"
        raise InputError(cause, fix="End each row with its label, such as -1 or 1")
    return np.where(labels == classes[1], 1.0, -1.0)


def _prepared(rows: Floats, settings: ProblemSettings) -> Floats:
    if settings.standardize:
        # A constant column has no scale; centring would leave only its rounding error.
        varies = rows.min(axis=0) < rows.max(axis=0)
        rows -= np.where(varies, rows.mean(axis=0), rows[0])
        rows /= np.where(varies, np.sqrt(np.einsum("ij,ij->j", rows, rows) / len(rows)), 1)
    return np.column_stack([rows, np.ones(len(rows))]) if settings.intercept else rows


def _domain(settings: DomainSettings, dim: int) -> Domain:
    if settings.radius is not None:
        _check_magnitude("the radius", np.array(settings.radius))
        return Ball(settings.radius)
    if settings.low is None or settings.high is None:
        return Domain()
    low, high = _vector(settings.low, dim, "low"), _vector(settings.high, dim, "high")
    if (low > high).any():
        raise InputError("the box is empty: 'low' is above 'high'", fix="Swap them")
    return Box(low, high)


def _start(given: Vector | None, domain: Domain, dim: int) -> Floats:
    start = _vector(0.0 if given is None else given, dim, "start")
    if domain.violation(start) > 1e-12 * np.linalg.norm(start):
        raise InputError(
            f"the start is outside the domain ({domain.describe()})",
            fix="Give a 'start' inside it; a single number sets every coordinate",
            key=("domain",) if given is None else (),
        )
    return domain.project(start)


def _vector(given: Vector, dim: int, name: str) -> Floats:
    vector = np.array(given, dtype=np.float64)
    if vector.ndim and len(vector) != dim:
        cause = f"'{name}' has {len(vector)} values, but the problem has {dim} dimensions"
        raise InputError(cause, fix=f"Give one number, or {dim}")
    _check_magnitude(f"'{name}'", vector)
    return np.broadcast_to(vector, dim).copy()


def _check_magnitude(what: str, *arrays: Floats) -> None:
    if not all(max(-array.min(), array.max()) <= _MAX_MAGNITUDE for array in arrays):
        cause = f"{what} has a value beyond the limit of {_MAX_MAGNITUDE:g}"
        raise InputError(cause, fix="Rescale the problem")
