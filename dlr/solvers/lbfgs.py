"""L-BFGS on exact gradients, with a sketch of the Hessian as its first guess."""

from __future__ import annotations

import numpy as np

from dlr.arrays import Floats
from dlr.glm.coupling import Coupling, is_affordable
from dlr.glm.objective import Objective, Point
from dlr.glm.sketch import Sketch, split_columns
from dlr.solvers.line_search import line_search
from dlr.solvers.memory import Memory
from dlr.solvers.stopping import Fit, Outcome, Stopping
from dlr.solvers.stretch import stretched

STALE = 5e-3  # of the objective: curvature has changed once steps have gained this much
FAR = 3e-2  # a step that gains this share crosses too much curvature to be worth remembering
_LAGGING = 1e-5  # long steps at a gap below this come from rare columns that are still far off
_PATIENCE = 8  # steps between fresh sketches, while a fresh one is of doubtful use
_SLOW = 14  # steps without the end in sight, after which a dearer sketch pays


def lbfgs(objective: Objective, start: Floats, stop: Stopping, seed: int = 0) -> Fit:
    guess = FirstGuess(objective, stop, seed, cold=not objective.shaped(start)[:, 1:].any())
    memory, fresh = Memory(objective.size), True
    point = objective.at(objective.settled(start), guess.needs_diagonal)
    while True:
        if fresh and guess.watchful and (away := stop.runaways(objective, point)).any():
            return Fit(point.coef, Outcome.SEPARATED, away)
        if fresh:
            sketch = guess.draw(point)
        step = -memory.solve(sketch.solve, point.gradient)
        if point.gradient @ step >= 0:
            memory.pairs.clear()
            step = -sketch.solve(point.gradient)
        slope = float(point.gradient @ step)
        outcome = stop.verdict(objective, point, step, -slope / 2)
        # A runaway coefficient looks settled to a stale sketch, so a fresh one has the last word.
        if outcome and not point.measured and not stop.is_spent(objective):
            point = objective.at(point.coef)
            continue
        if outcome and (fresh or not guess.watchful or stop.is_spent(objective)):
            return Fit(point.coef + (step if outcome is Outcome.CONVERGED else 0), outcome, step)
        redraw, passes = guess.is_due(point, step, -slope / 2, bool(outcome)), objective.passes
        step = stretched(objective, point, step)
        slope, diagonal = float(point.gradient @ step), redraw and guess.needs_diagonal
        following = line_search(objective, point, step, slope, stop, diagonal, not redraw)
        if following is None and (fresh or stop.is_spent(objective)):
            return Fit(point.coef, stop.stuck(objective, step), step)
        if following is None:
            memory.pairs.clear()
            point, fresh = objective.at(point.coef, guess.needs_diagonal), True
            continue
        if guess.took(point, following, overshot=objective.passes > passes + 1):
            memory.add(point, following)
        else:
            memory.pairs.clear()
        point, fresh = following, redraw


class FirstGuess:
    """Which sketch to use, and when to draw it again."""

    def __init__(self, objective: Objective, stop: Stopping, seed: int, cold: bool) -> None:
        self.objective, self.stop, self.seed = objective, stop, seed
        self.split = split_columns(objective.layout)
        self.watchful = stop.may_separate(objective)
        self.needs_diagonal = self.watchful or not self.split.is_plain
        self.far, self.gained = cold, 0.0
        self.coupled = self.overshot = self.forget = False

    def draw(self, point: Point) -> Sketch | Coupling:
        self.gained = 0.0
        if self.coupled:
            return Coupling(self.objective, point, self.split)
        return Sketch(self.objective, point, self.split, self.seed, rough=self.far)

    def is_due(self, point: Point, step: Floats, promise: float, doubted: bool) -> bool:
        """Whether to draw it again after this step."""
        steps, gap = len(self.stop.history), self.stop.history[-1][2]
        in_turn = steps % _PATIENCE == 0
        if gap < _LAGGING and np.abs(step).max() > 0.2 * self.stop.unit:
            doubted |= in_turn or (self.watchful and not self.coupled)
        slow = not self.coupled and steps >= _SLOW and gap > 100 * self.stop.tol
        slow = slow and is_affordable(self.objective, self.split)
        self.coupled, self.forget = self.coupled or slow, slow or (doubted and self.watchful)
        # Light columns set the pace, so with them a sketch stays good enough for longer.
        stale = self.gained + promise > STALE * point.value * (4 if self.split.pools else 1)
        return (
            doubted
            or slow
            or (in_turn and (self.watchful or stale))
            or (stale and not self.overshot)
        )

    def took(self, old: Point, new: Point, overshot: bool) -> bool:
        """Whether the step is worth remembering. One that overshot found what the sketch misses."""
        self.gained += old.value - new.value
        self.far, self.overshot = old.value - new.value > FAR * old.value, overshot
        return not self.forget and (overshot or not self.far)
