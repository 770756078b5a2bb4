"""Backtracking along a step. The first try is nearly always kept, so it costs no extra pass."""

from __future__ import annotations

import math

from dlr.arrays import Floats
from dlr.glm.objective import Objective, Point
from dlr.solvers.stopping import Stopping, within_rounding

_SUFFICIENT = 1e-4  # of the decrease that the slope promises (Armijo's rule)
_TRIES = 30
_CUBIC = 0.01  # of the rise along a step, which a parabola may leave unexplained


def line_search(
    objective: Objective,
    start: Point,
    step: Floats,
    slope: float,
    stop: Stopping,
    diagonal: bool = False,
    estimating: bool = False,
) -> Point | None:
    """With `estimating`, a point between two that are known may go without a pass."""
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
        if estimating and math.isfinite(point.value) and (lowest := _between(start, point)):
            return lowest
        excess = point.value - start.value - length * slope
        parabola = -slope * length / (2 * excess) if math.isfinite(excess) and excess > 0 else 0
        length *= min(max(parabola, 0.2), 0.5)
    return None


def _between(start: Point, end: Point) -> Point | None:
    """The lowest point on the way, if that is a parabola: its gradient is then linear."""
    step, change = end.coef - start.coef, end.gradient - start.gradient
    slope, bend = float(start.gradient @ step), float(change @ step)
    if not abs(end.value - start.value - slope - bend / 2) < _CUBIC * bend / 2:
        return None
    share = -slope / bend
    value = start.value + share * slope / 2
    return Point(start.coef + share * step, value, start.gradient + share * change, measured=False)
