"""When a solver stops, and what it says about why."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from enum import StrEnum

import numpy as np

from dlr import progress
from dlr.arrays import Floats
from dlr.glm.objective import Hessian, Objective, Point

_FLOOR = 1e-6  # of the first objective: a perfect fit has no size of its own to be relative to
_ROUNDING = 1e-13  # of the objective: a sum over many rows can't show a smaller change
_NO_GAIN = 1e-7  # of one row's weight; a finite optimum is worth far more while steps are long
_RUNAWAY_STEPS = 4
_QUICK = 16  # iterations


class Outcome(StrEnum):
    CONVERGED = "converged"
    OUT_OF_PASSES = "out of passes"
    STALLED = "stalled"
    SEPARATED = "separated"


@dataclass(frozen=True)
class Fit:
    coef: Floats
    outcome: Outcome
    step: Floats  # the last one; under separation it points at the culprits
    hessian: Hessian | None = None  # at the last point, if the solver has it


@dataclass
class Stopping:
    tol: float
    max_passes: int
    unit: float = 1.0  # a change of the margin that matters
    row_weight: float = 1.0
    history: list[tuple[float, float, float]] = field(default_factory=list)  # pass, value, gap
    _runaway: list[float] = field(default_factory=list)

    @property
    def longest_step(self) -> float:
        """The gap hardly sees a rare level, so no coefficient may still be moving either."""
        return 100 * math.sqrt(self.tol) * self.unit

    def record(self, objective: Objective, value: float, gap: float) -> float:
        """Returns the gap relative to the objective."""
        size = max(value, _FLOOR * self.history[0][1] if self.history else 0, 1e-300)
        self.history.append((round(objective.passes, 2), value, gap / size))
        progress.current().status(f"pass {objective.passes:.0f}, gap {gap / size:.1e}")
        return gap / size

    def verdict(
        self, objective: Objective, point: Point, step: Floats, gap: float
    ) -> Outcome | None:
        """`gap` is what `step` is expected to gain."""
        relative = self.record(objective, point.value, gap)
        # A slow descent means that the gap is underestimated, so its recent gain counts too.
        if (window := (len(self.history) - _QUICK) // 4) > 0:
            gain = self.history[-1 - window][1] - point.value
            relative = max(
                relative, gain / max(point.value, _FLOOR * self.history[0][1]) - _ROUNDING
            )
        longest = max(step.max(), -step.min())
        if relative <= self.tol and longest <= min(self.longest_step, 0.03 * self.unit):
            return Outcome.CONVERGED
        if (
            relative <= self.tol
            and longest <= self.longest_step
            and not self.may_separate(objective)
        ):
            return Outcome.CONVERGED
        running = gap < _NO_GAIN * self.row_weight and longest > 0.01 * self.unit
        self._runaway = [*self._runaway, longest][-_RUNAWAY_STEPS:] if running else []
        if len(self._runaway) == _RUNAWAY_STEPS and longest > self._runaway[0] / 4:
            return Outcome.SEPARATED if objective.family.separates else Outcome.STALLED
        return Outcome.OUT_OF_PASSES if self.is_spent(objective) else None

    def runaways(self, objective: Objective, point: Point) -> Floats:
        """Each column's own Newton step, where that is long and yet gains next to nothing."""
        assert point.diagonal is not None
        bend = (objective.shaped(point.diagonal) + objective.penalty.diagonal).ravel()
        steps = np.divide(-point.gradient, bend, out=np.zeros_like(bend), where=bend > 0)
        lost = (np.abs(point.gradient) < _NO_GAIN * self.row_weight) & (np.abs(steps) > 0.1)
        return steps * lost

    def may_separate(self, objective: Objective) -> bool:
        penalty = objective.penalty
        weakest = penalty.ridge[1:].min(initial=np.inf)
        return (
            objective.family.separates
            and penalty.lasso is None
            and weakest < 1e-4 * self.row_weight
        )

    def is_spent(self, objective: Objective) -> bool:
        return objective.passes >= self.max_passes - 1e-6

    def stuck(self, objective: Objective, step: Floats) -> Outcome:
        """Why the line search found nothing lower."""
        if self.is_spent(objective):
            return Outcome.OUT_OF_PASSES
        if np.abs(step).max() > 0.01 * self.unit:
            separated = self.may_separate(objective) and self.history[-1][2] < 1e-8
            return Outcome.SEPARATED if separated else Outcome.STALLED
        return Outcome.CONVERGED if self.history[-1][2] <= _ROUNDING else Outcome.STALLED


def within_rounding(a: float, b: float) -> bool:
    return abs(a - b) <= _ROUNDING * abs(a)
