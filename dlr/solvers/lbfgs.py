"""L-BFGS on exact gradients, with a sketch of the Hessian as its first guess."""

from __future__ import annotations

import math
from collections import deque

import numpy as np
import scipy

from dlr.arrays import Floats
from dlr.glm.objective import Objective, Point
from dlr.glm.sketch import Sketch, split_columns
from dlr.solvers.line_search import line_search
from dlr.solvers.stopping import Fit, Outcome, Stopping

MEMORY = 8  # pairs of a step and the change of gradient that it caused
# Curvature changes with the margins. After steps that gained more than this share of the
# objective in all, the sketch is drawn again.
STALE = 5e-3
FAR = 3e-2  # a step that gains this share crosses too much curvature to be worth remembering
_LAGGING = 1e-5  # long steps at a gap below this come from rare columns that are still far off


class Memory:
    """Kept in float32: it only bends the direction, and is most of the driver's work when wide."""

    def __init__(self) -> None:
        self.pairs: deque[tuple[Floats, Floats]] = deque(maxlen=MEMORY)

    def add(self, old: Point, new: Point) -> None:
        step, change = new.coef - old.coef, new.gradient - old.gradient
        size = math.sqrt(max(float(step @ change), 0))
        if size > 0:
            step, change = (
                np.multiply(v, 1 / size, dtype=np.float32, casting="unsafe") for v in (step, change)
            )
            self.pairs.append((step, change))

    def solve(self, sketch: Sketch, gradient: Floats) -> Floats:
        """The two-loop recursion. Each pair is scaled so that step · change = 1."""
        if not self.pairs:
            return sketch.solve(gradient)
        size = float(np.linalg.norm(gradient)) or 1.0
        vector = (gradient / size).astype(np.float32)
        weights = []
        for step, change in reversed(self.pairs):
            weights.append(step @ vector)
            scipy.linalg.blas.saxpy(change, vector, a=-weights[-1])
        vector = sketch.solve(vector).astype(np.float32)
        for step, change in self.pairs:
            scipy.linalg.blas.saxpy(step, vector, a=weights.pop() - change @ vector)
        return np.multiply(vector, size, dtype=float)


def lbfgs(objective: Objective, start: Floats, stop: Stopping, seed: int = 0) -> Fit:
    split, memory = split_columns(objective.layout), Memory()
    watchful = stop.may_separate(objective)
    diagonal = watchful or not split.is_plain
    point = objective.at(objective.settled(start), diagonal)
    fresh, far, gained = True, not objective.shaped(start)[:, 1:].any(), 0.0
    while True:
        if fresh:
            sketch, gained = Sketch(objective, point, split, seed, rough=far), 0.0
        step = -memory.solve(sketch, point.gradient)
        slope = float(point.gradient @ step)
        if slope >= 0 and memory.pairs:
            memory.pairs.clear()
            fresh = False
            continue
        outcome = stop.verdict(objective, point, step, -slope / 2)
        # A runaway coefficient looks settled to a stale sketch, so a fresh one has the last word.
        if outcome and (fresh or not watchful or stop.is_spent(objective)):
            return Fit(point.coef + (step if outcome is Outcome.CONVERGED else 0), outcome, step)
        lagging = stop.history[-1][2] < _LAGGING and np.abs(step).max() > 0.2 * stop.unit
        doubted = bool(outcome) or (lagging and (watchful or len(stop.history) % MEMORY == 0))
        refresh = doubted or gained - slope / 2 > STALE * point.value
        following = line_search(objective, point, step, slope, stop, refresh and diagonal)
        if following is None and not fresh and not stop.is_spent(objective):
            following, refresh, doubted = objective.at(point.coef, diagonal), True, True
        if following is None:
            return Fit(point.coef, stop.stuck(objective, step), step)
        gained += point.value - following.value
        far = point.value - following.value > FAR * point.value
        if far or doubted:
            memory.pairs.clear()
        else:
            memory.add(point, following)
        point, fresh = following, refresh
