"""L-BFGS on exact gradients, with a sketch of the Hessian as its first guess."""

from __future__ import annotations

from collections import deque

import numpy as np
from scipy.linalg import blas

from dlr.arrays import Floats
from dlr.glm.objective import Objective, Point
from dlr.glm.sketch import Sketch, split_columns
from dlr.solvers.line_search import line_search
from dlr.solvers.stopping import Fit, Outcome, Stopping

MEMORY = 8  # pairs of a step and the change of gradient that it caused
# Curvature changes with the margins. After steps that gained more than this share of the
# objective in all, the sketch is drawn again.
STALE = 2e-3


class Memory:
    """Kept in float32: it only bends the direction, and is most of the driver's work when wide."""

    def __init__(self) -> None:
        self.pairs: deque[tuple[Floats, Floats]] = deque(maxlen=MEMORY)

    def add(self, old: Point, new: Point) -> None:
        step, change = new.coef - old.coef, new.gradient - old.gradient
        size = np.sqrt(max(step @ change, 0))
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
            blas.saxpy(change, vector, a=-weights[-1])
        vector = sketch.solve(vector).astype(np.float32)
        for step, change in self.pairs:
            blas.saxpy(step, vector, a=weights.pop() - change @ vector)
        return np.multiply(vector, size, dtype=float)


def lbfgs(objective: Objective, start: Floats, stop: Stopping, seed: int = 0) -> Fit:
    split, memory = split_columns(objective.layout), Memory()
    point = objective.at(objective.settled(start), diagonal=True)
    watchful, gained = stop.may_separate(objective), 0.0
    while True:
        if point.diagonal is not None:
            sketch, gained = Sketch(objective, point, split, seed), 0.0
            memory.pairs.clear()
        step = -memory.solve(sketch, point.gradient)
        slope = float(point.gradient @ step)
        if slope >= 0 and memory.pairs:
            memory.pairs.clear()
            continue
        outcome = stop.verdict(objective, point, step, -slope / 2)
        # A runaway coefficient looks settled to a stale sketch, so a fresh one has the last word.
        doubted = watchful and point.diagonal is None and not stop.is_spent(objective)
        if outcome and not doubted:
            return Fit(point.coef + (step if outcome is Outcome.CONVERGED else 0), outcome, step)
        gained -= slope / 2
        running = stop.history[-1][2] < 1e-5 and np.abs(step).max() > 0.1 * stop.unit
        refresh = gained > STALE * point.value or bool(outcome) or (watchful and running)
        following = line_search(objective, point, step, slope, stop, refresh)
        if following is None and point.diagonal is None and not stop.is_spent(objective):
            following = objective.at(point.coef, diagonal=True)
        if following is None:
            return Fit(point.coef, stop.stuck(objective, step), step)
        memory.add(point, following)
        point = following
