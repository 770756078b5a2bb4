"""L-BFGS on exact gradients, with a sketch of the Hessian as its first guess."""

from __future__ import annotations

import numpy as np

from dlr.arrays import Floats
from dlr.glm.coupling import Coupling, is_affordable
from dlr.glm.objective import Objective
from dlr.glm.sketch import Sketch, split_columns
from dlr.solvers.line_search import line_search
from dlr.solvers.memory import Memory
from dlr.solvers.stopping import Fit, Outcome, Stopping

_SLOW = 14  # steps without the end in sight, after which a dearer sketch pays
_PATIENCE = 8  # steps between fresh sketches, while rare columns lag
# Curvature changes with the margins. After steps that gained more than this share of the
# objective in all, the sketch is drawn again.
STALE = 5e-3
_DEAR = 300  # columns, past which a sketch costs as much as a pass, and so is kept longer
FAR = 3e-2  # a step that gains this share crosses too much curvature to be worth remembering
_LAGGING = 1e-5  # long steps at a gap below this come from rare columns that are still far off


def lbfgs(objective: Objective, start: Floats, stop: Stopping, seed: int = 0) -> Fit:
    split, memory = split_columns(objective.layout), Memory(objective.size)
    watchful = stop.may_separate(objective)
    diagonal = watchful or not split.is_plain
    point = objective.at(objective.settled(start), diagonal)
    fresh, far, gained = True, not objective.shaped(start)[:, 1:].any(), 0.0
    sketch: Sketch | Coupling
    coupled, dear = False, split.width > _DEAR
    while True:
        if fresh and watchful and (away := stop.runaways(objective, point)).any():
            return Fit(point.coef, Outcome.SEPARATED, away)
        if fresh and coupled:
            sketch = Coupling(objective, point, split)
        elif fresh:
            sketch = Sketch(objective, point, split, seed, rough=far and dear)
        step = -memory.solve(sketch.solve, point.gradient)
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
        due = len(stop.history) % _PATIENCE == 0
        doubted = bool(outcome) or (lagging and (due or (watchful and not coupled)))
        slow = len(stop.history) == _SLOW and stop.history[-1][2] > 100 * stop.tol
        slow = slow and is_affordable(objective, split)
        stale = (0 if fresh else gained) - slope / 2 > (4 if dear else 1) * STALE * point.value
        coupled, refresh = coupled or slow, doubted or (watchful and due) or stale or slow
        following = line_search(objective, point, step, slope, stop, refresh and diagonal)
        if following is None and not fresh and not stop.is_spent(objective):
            following, refresh, doubted = objective.at(point.coef, diagonal), True, True
        if following is None:
            return Fit(point.coef, stop.stuck(objective, step), step)
        gained = (0 if fresh else gained) + point.value - following.value
        far = point.value - following.value > FAR * point.value
        if far or slow or (doubted and watchful) or following.coef is point.coef:
            memory.pairs.clear()
        else:
            memory.add(point, following)
        point, fresh = following, refresh
