"""Backtracking along a step. The first try is nearly always kept, so it costs no extra pass."""

from __future__ import annotations

import math

from dlr.arrays import Floats
from dlr.glm.objective import Objective, Point
from dlr.solvers.stopping import Stopping, within_rounding

_SUFFICIENT = 1e-4  # of the decrease that the slope promises (Armijo's rule)
_TRIES = 30


def line_search(
    objective: Objective,
    start: Point,
    step: Floats,
    slope: float,
    stop: Stopping,
    diagonal: bool = False,
) -> Point | None:
    length = 1.0
    for _ in range(_TRIES):
        point = objective.at(start.coef + length * step, diagonal)
        if point.value <= start.value + _SUFFICIENT * length * slope:
            return point
        # Near the optimum, values differ by rounding alone, but slopes still tell.
        if within_rounding(start.value, point.value) and abs(point.gradient @ step) < -slope:
            return point
        if stop.is_spent(objective) or within_rounding(
            start.value, start.value + length * slope * 1e3
        ):
            return None
        excess = point.value - start.value - length * slope
        parabola = -slope * length / (2 * excess) if math.isfinite(excess) and excess > 0 else 0
        length *= min(max(parabola, 0.2), 0.5)
    return None
