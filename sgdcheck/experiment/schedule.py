"""Numbers that change from step to step."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from sgdcheck.arrays import Floats
from sgdcheck.formula import Formula


@dataclass(frozen=True)
class Schedule:
    """A formula in `t` and `horizon`, with the values of its constants."""

    formula: Formula
    constants: Mapping[str, float]

    def __call__(self, t: Floats, horizon: int) -> Floats:
        values = self.formula.evaluate({**self.constants, "t": t, "horizon": horizon})
        return np.broadcast_to(values, np.shape(t))

    def first(self, horizon: int) -> float:
        return float(self.formula.evaluate({**self.constants, "t": 0, "horizon": horizon}))

    @property
    def uses_t(self) -> bool:
        return "t" in self.formula.names

    @property
    def uses_horizon(self) -> bool:
        return "horizon" in self.formula.names


@lru_cache(maxsize=256)
def probe_steps(horizon: int) -> Floats:
    """Steps at which to examine a schedule: every early one, then a fine grid to the last."""
    early = np.arange(min(horizon, 512))
    late = [np.geomspace(1, horizon, 512) - 1, np.linspace(0, horizon - 1, 512)]
    steps: Floats = np.unique(np.concatenate([early, *late]).round())
    steps.flags.writeable = False
    return steps
