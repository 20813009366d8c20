"""Random rows whose second-moment matrix has exactly the spectrum asked for."""

from collections.abc import Callable

import numpy as np

from sgdcheck.arrays import Floats

# From the number of eigenvalues and the condition number to eigenvalues from 1 downwards.
SPECTRA: dict[str, Callable[[int, float], Floats]] = {
    "geometric": lambda count, condition: np.geomspace(1, 1 / condition, count),
    "linear": lambda count, condition: np.linspace(1, 1 / condition, count),
    "power": lambda count, condition: (
        np.arange(1.0, count + 1) ** -(np.log(condition) / np.log(max(count, 2)))
    ),
}


def synthetic_rows(
    samples: int, dim: int, eigenvalues: Floats, noise: float, two_class: bool, seed: int
) -> tuple[Floats, Floats]:
    """Rows, and targets from a planted unit vector plus noise."""
    random = np.random.default_rng(seed)
    rows = _orthonormal(random, samples, len(eigenvalues))
    rows *= np.sqrt(samples * eigenvalues)
    rows = rows @ _orthonormal(random, dim, len(eigenvalues)).T
    planted = random.standard_normal(dim)
    planted /= np.linalg.norm(planted)
    if two_class:
        # At noise 1 the labels follow the logistic model.
        return rows, np.where(rows @ planted + noise * random.logistic(size=samples) > 0, 1.0, -1.0)
    return rows, rows @ planted + noise * random.standard_normal(samples)


def _orthonormal(random: np.random.Generator, length: int, count: int) -> Floats:
    columns = random.standard_normal((length, count))
    if length < 2 * count:
        basis, triangle = np.linalg.qr(columns)
        return np.asarray(basis * np.sign(np.diag(triangle)))
    # The same factor as above, in less time and memory: a tall Gaussian matrix is well conditioned.
    return columns @ np.linalg.inv(np.linalg.cholesky(columns.T @ columns)).T
