"""A better first step.

From the intercept alone, Newton's step is a least-squares fit. A GLM's optimum lies close to a
multiple of that, so finding the multiple on a few rows saves a pass and a Hessian, or two.
"""

from __future__ import annotations

from functools import partial

import numpy as np

from dlr.arrays import Floats
from dlr.glm.objective import Objective, Point
from dlr.glm.sums import Sample, Viewed, descent_curvature, listed_rows

_ROWS = 20_000  # put the multiple within about 1%
_ROUNDS = 8
_WORTH = 0.01  # of what the step promises; a smaller gain may be the sample's noise


@np.errstate(all="ignore")
def stretched(objective: Objective, start: Point, step: Floats) -> Floats:
    """The step with its slopes scaled and its intercept moved, if the start has no slopes."""
    family, every = objective.family, objective.rows // _ROWS
    cold = objective.layout.free[0, 0] and not start.coef[1:].any() and step[1:].any()
    if every < 2 or family.margins > 1 or not cold:
        return step
    slopes = np.concatenate([[0], step[1:]])
    listing = partial(listed_rows, objective.unscaled(slopes))
    along, offset, y, mass = objective.over_blocks(Viewed(Sample(every), listing)).arrays
    columns, mass = np.array([np.ones(len(y)), along]), mass * every
    ridge = np.diag([0, slopes @ objective.penalty.gradient(slopes[None])[0]])

    def sampled(at: Floats) -> tuple[float, Floats, Floats]:
        margin = (start.coef[0] + offset + at @ columns)[None]
        loss, gradient = family.loss(margin, y)
        bend = descent_curvature(family, margin, y, ((0, 0),)) * mass
        value = loss @ mass + at @ ridge @ at / 2
        return (
            value,
            columns @ (gradient[0] * mass) + ridge @ at,
            (columns * bend) @ columns.T + ridge,
        )

    # The exact gradient is known at the start, so the sample need only supply the curvature.
    tilt = np.array([start.gradient[0], start.gradient @ slopes]) - sampled(np.zeros(2))[1]
    at = np.array([step[0], 1.0])
    value, gradient, hessian = sampled(at)
    plain = value = value + tilt @ at
    for _ in range(_ROUNDS):
        if not np.linalg.det(hessian) > 0:
            break
        trial = at - np.linalg.solve(hessian, gradient + tilt)
        reached, gradient, hessian = sampled(trial)
        if not (reached + tilt @ trial < value and 0.1 < trial[1] < 4):
            break
        at, value = trial, reached + tilt @ trial
    better = at[1] * slopes
    better[0] = at[0]
    worth = plain - value > _WORTH * -(start.gradient @ step) / 2
    return better if worth and start.gradient @ better < 0 else step
