"""The memory of L-BFGS: recent steps, and the changes of gradient that they caused."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Callable

import numpy as np
import scipy

from dlr.arrays import Floats
from dlr.glm.objective import Point

_VALUES = 10_000_000  # in all the steps; a narrow model can afford to keep more
_LEAST, _MOST = 8, 40


def length_for(size: int) -> int:
    return min(max(_VALUES // size, _LEAST), _MOST)


class Memory:
    """Kept in float32: it only bends the direction, and is most of the driver's work when wide."""

    def __init__(self, size: int) -> None:
        self.pairs: deque[tuple[Floats, Floats]] = deque(maxlen=length_for(size))

    def add(self, old: Point, new: Point) -> None:
        """Each pair is scaled so that step · change = 1."""
        step, change = new.coef - old.coef, new.gradient - old.gradient
        if (size := math.sqrt(max(float(step @ change), 0))) > 0:
            self.pairs.append((_narrow(step, size), _narrow(change, size)))

    def solve(self, first_guess: Callable[[Floats], Floats], gradient: Floats) -> Floats:
        """The inverse Hessian times the gradient, by the two-loop recursion."""
        if not self.pairs:
            return first_guess(gradient)
        add = scipy.linalg.blas.saxpy
        size = float(np.linalg.norm(gradient)) or 1.0
        vector, weights = _narrow(gradient, size), []
        for step, change in reversed(self.pairs):
            weights.append(step @ vector)
            add(change, vector, a=-weights[-1])
        vector = _narrow(first_guess(np.multiply(vector, size, dtype=float)), size)
        for step, change in self.pairs:
            add(step, vector, a=weights.pop() - change @ vector)
        return np.multiply(vector, size, dtype=float)


def _narrow(vector: Floats, size: float) -> Floats:
    return np.multiply(vector, 1 / size, out=np.empty(len(vector), np.float32), casting="unsafe")
