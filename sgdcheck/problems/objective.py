"""f(x) = mean of loss(a·x, b) over the rows, plus l2·‖x‖²/2, on a domain."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sgdcheck.arrays import Floats
from sgdcheck.problems.domains import Domain
from sgdcheck.problems.losses import LeastSquares, Loss

EPSILON = float(np.finfo(np.float64).eps)


def triangular_factor(*blocks: Floats) -> Floats:
    """R of the QR factorisation of the blocks, one above the other."""
    return np.asarray(np.linalg.qr(np.vstack(blocks), mode="r"))


@dataclass(frozen=True)
class Spectrum:
    """Of the second-moment matrix AᵀA/N."""

    # FᵀF is that matrix.
    factor: Floats
    largest: float
    # Rounded down, and 0 where the columns are dependent.
    smallest: float
    # P, with one column for each unit of rank, such that AP/√N has orthonormal columns.
    whitening: Floats
    # Orthonormal columns that span the rows; None where that is the whole space.
    row_space: Floats | None


@dataclass(frozen=True, eq=False)
class Objective:
    rows: Floats
    targets: Floats
    loss: Loss
    l2: float
    domain: Domain

    @property
    def samples(self) -> int:
        return len(self.rows)

    @property
    def dim(self) -> int:
        return int(self.rows.shape[1])

    @property
    def quadratic(self) -> bool:
        return isinstance(self.loss, LeastSquares)

    def blocks(self) -> Iterator[slice]:
        """Runs of rows, so that no temporary array is as large as the data."""
        length = max(2**19 // self.dim, 4 * self.dim)
        return (slice(first, first + length) for first in range(0, self.samples, length))

    def value(self, x: Floats) -> float:
        return float(np.mean(self.loss.value(self.rows @ x, self.targets)) + self.l2 * (x @ x) / 2)

    def gradient(self, points: Floats) -> Floats:
        total = np.zeros_like(points)
        for block in self.blocks():
            rows = self.rows[block]
            total += self.loss.slope(points @ rows.T, self.targets[block]) @ rows
        return total / self.samples + self.l2 * points

    def row_gradients(self, x: Floats) -> Floats:
        slopes: Floats = self.loss.slope(self.rows @ x, self.targets)
        return slopes[:, np.newaxis] * self.rows + self.l2 * x

    def moment(self, weights: Floats, basis: Floats | None = None) -> Floats:
        """The mean of weight·aaᵀ, with the rows taken in the basis if one is given."""
        size = self.dim if basis is None else basis.shape[1]
        total = np.zeros((size, size))
        for block in self.blocks():
            rows = self.rows[block] if basis is None else self.rows[block] @ basis
            scaled = rows * np.sqrt(weights[block, np.newaxis])
            total += scaled.T @ scaled
        return total / self.samples

    @cached_property
    def row_norms2(self) -> Floats:
        return np.asarray(np.einsum("ij,ij->i", self.rows, self.rows))

    @cached_property
    def spectrum(self) -> Spectrum:
        second_moment = self.moment(np.ones(self.samples))
        eigenvalues = np.linalg.eigvalsh(second_moment)
        largest = float(eigenvalues[-1])
        if eigenvalues[0] > 1e-4 * largest:
            factor = np.asarray(np.linalg.cholesky(second_moment).T, dtype=np.float64)
            smallest = float(eigenvalues[0]) - 8 * EPSILON * largest
            return Spectrum(
                factor, largest, smallest, np.asarray(np.linalg.inv(factor), np.float64), None
            )
        return self._careful_spectrum(largest, np.sqrt(np.diag(second_moment)))

    def _careful_spectrum(self, largest: float, scales: Floats) -> Spectrum:
        """AᵀA squares the condition number; a QR factor does not."""
        factor: Floats = np.zeros((0, self.dim))
        for block in self.blocks():
            factor = triangular_factor(factor, self.rows[block])
        factor /= np.sqrt(self.samples)
        # The rank must not depend on the columns' units.
        scales = np.where(scales > 0, scales, 1)
        _, singular, directions = np.linalg.svd(factor / scales, full_matrices=False)
        kept = singular > singular[0] * EPSILON * 50 * np.sqrt(max(self.dim, self.samples))
        singular, directions = singular[kept], directions[kept]
        whitening = (directions / scales).T / singular
        if len(singular) == self.dim:
            rounding = 8 * EPSILON * singular[0] / singular[-1]
            smallest = float((1 - rounding) / np.linalg.norm(whitening, 2) ** 2)
            return Spectrum(factor, largest, smallest, whitening, None)
        row_space = np.linalg.qr((directions * scales).T)[0]
        return Spectrum(factor, largest, 0.0, whitening, row_space)
