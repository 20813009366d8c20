"""Names for the array types that the parts of the program exchange."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.int64]

# What update rules and losses compute on: a number, a NumPy array, or a vector of the compiled
# engine. docs/contributing.md lists the operations that all three support.
Operand: TypeAlias = Any
