"""Newton's method, with the exact Hessian and a line search."""

from __future__ import annotations

from dlr.arrays import Floats
from dlr.glm.objective import Objective
from dlr.solvers.line_search import line_search
from dlr.solvers.stopping import Fit, Outcome, Stopping
from dlr.solvers.stretch import stretched


def newton(objective: Objective, start: Floats, stop: Stopping) -> Fit:
    point = objective.at(start)
    while True:
        hessian = objective.hessian(point.coef)
        step = -hessian.solve(point.gradient)
        slope = float(point.gradient @ step)
        if outcome := stop.verdict(objective, point, step, -slope / 2):
            last = step if outcome is Outcome.CONVERGED else 0
            return Fit(point.coef + last, outcome, step, hessian)
        del hessian  # two may not fit
        step = stretched(objective, point, step)
        following = line_search(objective, point, step, float(point.gradient @ step), stop)
        if following is None:
            return Fit(point.coef, stop.stuck(objective, step), step)
        point = following
