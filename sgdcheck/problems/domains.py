"""The sets on which f is minimised. Points are the rows of an array, or a single vector."""

import math
from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np

from sgdcheck.arrays import Floats


@dataclass(frozen=True, eq=False)
class Domain:
    """All of Rᵈ."""

    kind: ClassVar[Literal["free", "ball", "box"]] = "free"

    @property
    def bounded(self) -> bool:
        return self.kind != "free"

    def describe(self) -> str:
        return "no constraint"

    def project(self, points: Floats) -> Floats:
        return points

    def violation(self, points: Floats) -> Floats:
        """The distance to the domain."""
        return np.asarray(np.linalg.norm(points - self.project(points), axis=-1))

    def center(self, dim: int) -> Floats:
        return np.zeros(dim)

    def reach(self, directions: Floats) -> Floats:
        """The largest a·(x − center) over the domain, for each direction a."""
        return np.where(directions.any(axis=-1), math.inf, 0.0)

    def half_widths(self, dim: int) -> Floats:
        """The reach along each coordinate."""
        return np.full(dim, math.inf)

    def farthest(self, point: Floats) -> float:
        """The largest distance from the point to one of the domain."""
        return math.inf


@dataclass(frozen=True, eq=False)
class Ball(Domain):
    kind = "ball"
    radius: float

    def describe(self) -> str:
        return f"ball of radius {self.radius:g}"

    def project(self, points: Floats) -> Floats:
        norms = np.sqrt(np.einsum("...i,...i", points, points))[..., np.newaxis]
        # An overflow must not come out as the centre.
        scale = self.radius / np.maximum(norms, self.radius) + 0 * norms
        return np.asarray(points * scale)

    def reach(self, directions: Floats) -> Floats:
        return np.asarray(self.radius * np.sqrt(np.einsum("...i,...i", directions, directions)))

    def half_widths(self, dim: int) -> Floats:
        return np.full(dim, self.radius)

    def farthest(self, point: Floats) -> float:
        return self.radius + float(np.linalg.norm(point))


@dataclass(frozen=True, eq=False)
class Box(Domain):
    kind = "box"
    low: Floats
    high: Floats

    def describe(self) -> str:
        if np.ptp(self.low) or np.ptp(self.high):
            return "box"
        return f"box [{self.low[0]:g}, {self.high[0]:g}]"

    def project(self, points: Floats) -> Floats:
        # An overflow must not come out as a corner.
        return np.minimum(np.maximum(points, self.low), self.high) + 0 * points

    def center(self, dim: int) -> Floats:
        return (self.low + self.high) / 2

    def reach(self, directions: Floats) -> Floats:
        return np.asarray(np.abs(directions) @ self.half_widths(len(self.low)))

    def half_widths(self, dim: int) -> Floats:
        return (self.high - self.low) / 2

    def farthest(self, point: Floats) -> float:
        return float(np.linalg.norm(np.maximum(self.high - point, point - self.low)))
