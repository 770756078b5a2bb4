"""The solver for L1 and monotone terms: proximal Newton steps, with Anderson acceleration.

Each step minimises the sketch's quadratic with the exact kinks, which gives exact zeros and
ties. Mixing the last few steps then corrects what the sketch gets wrong, as L-BFGS's memory does.
"""

from __future__ import annotations

from collections import deque

import numpy as np

from dlr.arrays import Floats, Mask
from dlr.glm.objective import Objective, Point
from dlr.glm.sketch import Sketch, split_columns
from dlr.solvers.kinks import KinkedModel, increments, with_increments
from dlr.solvers.lbfgs import FAR, STALE
from dlr.solvers.line_search import line_search
from dlr.solvers.memory import length_for
from dlr.solvers.stopping import Fit, Outcome, Stopping, within_rounding

_PATIENCE = 10  # steps between fresh sketches, which also follow the active columns


def proximal(objective: Objective, start: Floats, stop: Stopping, seed: int = 0) -> Fit:
    split, start = split_columns(objective.layout), start.copy()
    for order in objective.layout.orders:
        with_increments(order, start, np.maximum(increments(order, start), 0))
    point, fresh, gained = objective.at(start, diagonal=True), True, 0.0
    recent: deque[tuple[Floats, Floats]] = deque(maxlen=min(16, length_for(len(start))))
    exact = Sketch.is_exact(objective, split)
    while True:
        if fresh:
            split = split_columns(objective.layout, _active(objective, point))
            model, gained = KinkedModel(Sketch(objective, point, split, seed)), 0.0
            recent.clear()
        goal = model.minimum(point.coef, point.gradient)
        if (slope := _slope(objective, point, goal)) >= 0:
            goal = model.minimum(point.coef, point.gradient, hold_pools=True)
            slope = min(0.0, _slope(objective, point, goal))
        step = goal - point.coef
        if outcome := stop.verdict(objective, point, step, -slope / 2):
            if outcome is Outcome.CONVERGED:
                return Fit(model.without_crumbs(goal, point.gradient), outcome, step)
            return Fit(point.coef, outcome, step)
        refresh = (
            exact or gained - slope / 2 > STALE * point.value or len(stop.history) % _PATIENCE == 0
        )
        recent.append((goal, (step * np.sqrt(model.sketch.diagonal.ravel())).astype(np.float32)))
        following = None
        if len(recent) > 1 and -slope < FAR * point.value:
            following = objective.at(model.on_face(_mixed(recent), goal), refresh)
            if following.value > point.value and not within_rounding(point.value, following.value):
                following = None
                recent.clear()
        if following is None and not stop.is_spent(objective):
            following = line_search(objective, point, step, slope, stop, refresh)
        if following is None:
            return Fit(point.coef, stop.stuck(objective, step), step)
        gained += point.value - following.value
        point, fresh = following, refresh


def _active(objective: Objective, point: Point) -> Mask | None:
    """The columns that are not zero, or are about to leave it."""
    if (lasso := objective.penalty.lasso) is None:
        return None
    pulled = np.abs(objective.shaped(point.gradient)) > 0.9 * lasso
    return np.asarray((pulled | (objective.shaped(point.coef) != 0)).any(axis=0))


def _slope(objective: Objective, point: Point, goal: Floats) -> float:
    """L1's part is taken column by column: the difference of two sums would drown it."""
    slope, lasso = float(point.gradient @ (goal - point.coef)), objective.penalty.lasso
    if lasso is not None:
        slope += float((objective.shaped(abs(goal) - abs(point.coef)) @ lasso).sum())
    return slope


def _mixed(recent: deque[tuple[Floats, Floats]]) -> Floats:
    """Of recent goals and the steps to them: the mix of goals whose steps cancel best."""
    products = np.array([[a @ b for _, a in recent] for _, b in recent], float)
    products[np.diag_indices(len(recent))] *= 1 + 1e-6
    weights = np.linalg.solve(products + 1e-300, np.ones(len(recent)))
    mixed = np.zeros_like(recent[0][0])
    for weight, (goal, _) in zip(weights / weights.sum(), recent, strict=True):
        mixed += weight * goal
    return mixed
