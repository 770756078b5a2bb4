"""Plain gradient descent, for comparison with the others."""

from __future__ import annotations

import numpy as np

from dlr.arrays import Floats
from dlr.glm.objective import Objective
from dlr.glm.sketch import Sketch, split_columns
from dlr.solvers.line_search import line_search
from dlr.solvers.stopping import Fit, Stopping

_GROWTH = 1.2  # of the step size after each step; the line search cuts it back


def gradient_descent(
    objective: Objective, start: Floats, stop: Stopping, learning_rate: float | None = None
) -> Fit:
    """The sketch serves only to estimate the gap. Steps follow the gradient alone."""
    split, point, steps = split_columns(objective.layout), objective.at(start, diagonal=True), 0
    assert point.diagonal is not None
    rate = learning_rate or 1 / float(point.diagonal.max())
    while True:
        if point.diagonal is not None:
            sketch = Sketch(objective, point, split)
        remaining = -sketch.solve(point.gradient)
        if outcome := stop.verdict(
            objective, point, remaining, -float(point.gradient @ remaining) / 2
        ):
            return Fit(point.coef, outcome, remaining)
        steps += 1
        step = -rate * point.gradient
        refresh = steps.bit_count() == 1
        following = line_search(objective, point, step, float(point.gradient @ step), stop, refresh)
        if following is None:
            return Fit(point.coef, stop.stuck(objective, remaining), remaining)
        taken = float(np.linalg.norm(following.coef - point.coef) / np.linalg.norm(point.gradient))
        point, rate = following, learning_rate or _GROWTH * taken
