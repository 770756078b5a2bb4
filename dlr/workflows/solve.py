"""Choosing a solver, making room for it, and running it."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import scipy

from dlr.arrays import Floats
from dlr.blocks.gram import MAX_WIDTH
from dlr.blocks.rows import Rows
from dlr.engine.memory import Needs
from dlr.errors import InputError
from dlr.glm.families import Gaussian
from dlr.glm.family import Family
from dlr.glm.layout import Layout, Penalty
from dlr.glm.objective import PANEL_BYTES, Objective, panel_rows
from dlr.glm.partial import Sums
from dlr.glm.sketch import ALL_HEAVY, HEAVY, coupled_size
from dlr.glm.sums import BlockSum, Passes, Viewed, constant_target
from dlr.settings import Settings
from dlr.solvers.descent import gradient_descent
from dlr.solvers.lbfgs import lbfgs
from dlr.solvers.newton import newton
from dlr.solvers.proximal import proximal
from dlr.solvers.sgd import sgd
from dlr.solvers.stopping import Fit, Outcome, Stopping
from dlr.workflows.prepare import MAX_COEFFICIENTS, Prepared

EXACT = 1e-17  # a tolerance that leaves only rounding
_POLISH_PASSES = 50
_ROUGH = 1e-4  # a tolerance that is enough for a starting point
_FAINT = 1e-8  # a ridge for each row, which only keeps aliased columns from running off
_SMALL_ROWS, _SMALL_SIZE = 100_000, 600  # here Newton's fewer passes outweigh their cost
_VECTORS = 26  # of the model's size that a solver, its sketch and the final table hold at once


@dataclass(frozen=True)
class Solver:
    run: Callable[[Objective, Floats, Stopping, Settings], Fit]
    max_passes: int
    tol: float = 1e-8


SOLVERS = {
    "newton": Solver(lambda *given: newton(*given[:3]), 100),
    "lbfgs": Solver(lambda o, x, stop, s: lbfgs(o, x, stop, s.seed), 1000),
    "sgd": Solver(
        lambda o, x, stop, s: sgd(o, x, stop, s.seed, s.batch_size, s.learning_rate), 100, 1e-3
    ),
    "proximal": Solver(lambda o, x, stop, s: proximal(o, x, stop, s.seed), 1000),
    "gd": Solver(lambda o, x, stop, s: gradient_descent(o, x, stop, s.learning_rate), 10_000),
}


def solver_for(objective: Objective, settings: Settings) -> str:
    if objective.has_kinks:
        if settings.solver in ("sgd", "gd"):
            raise InputError(f"--solver {settings.solver} can't fit L1 or monotone terms; use auto")
        return "proximal"
    if settings.solver != "auto":
        return settings.solver
    small = objective.rows <= _SMALL_ROWS and objective.size <= _SMALL_SIZE
    return "newton" if small else "lbfgs"


def reserve(
    prepared: Prepared, family: Family, hessians: int, what: str, advice: str, more: float = 0
) -> None:
    """Make room for a solver that holds `hessians` whole Hessians; with 0, only a sketch."""
    width, margins = prepared.columns.width, family.margins
    if width * margins > MAX_COEFFICIENTS:
        raise InputError(
            f"{width * margins:,} coefficients is past the limit of {MAX_COEFFICIENTS:,}"
        )
    if hessians and width >= MAX_WIDTH:
        limit = f"is limited to {MAX_WIDTH - 1:,} columns, and this model has {width - 1:,}"
        raise InputError(f"{what} {limit}; use fewer{advice}")
    dense = width if hessians or width <= ALL_HEAVY else HEAVY + len(prepared.columns.terms)
    coupled = family.coupled and (hessians or margins * dense <= coupled_size(True))
    pairs = margins * (margins + 1) // 2 if coupled else margins
    matrices = 8 * dense**2 * (margins**2 if coupled else margins) * (hessians or 2)
    partial_sum = max(16 * width * margins, 8 * dense * pairs * panel_rows(dense, pairs))
    partial_sum = max(partial_sum, min(int(more), PANEL_BYTES))
    held = math.log2(len(prepared.chunks.items)) + 2  # partial sums, along one path of the tree
    rows = prepared.block_rows * (24 * (margins + pairs) + 12 * len(prepared.columns.terms))
    labels = sum(v.labels.nbytes + 16 * len(v) for t, v, _ in prepared.columns if t.pools)
    needs = Needs(
        held * partial_sum + rows, more + matrices + 8 * _VECTORS * width * margins, labels
    )
    prepared.runner.reserve(needs, what, advice)


def stopping(prepared: Prepared, family: Family, tol: float, max_passes: int) -> Stopping:
    target = prepared.summary.target
    unit = family.unit(float(target.mean[0]), math.sqrt(target.squares[0] / target.weight[0]))
    row_weight = float(target.weight[0]) / prepared.summary.rows
    return Stopping(tol, max_passes, unit, row_weight if family.separates else 0)


def solve(
    objective: Objective, start: Floats, stop: Stopping, name: str, settings: Settings, exact: bool
) -> Fit:
    """With `exact`, Newton steps then take the fit to rounding level, and leave their Hessian."""
    if exact and settings.max_passes is None and name in ("newton", "lbfgs"):
        stop.tol = min(stop.tol, EXACT)  # cheap passes first, so that one Hessian is enough
    fit = SOLVERS[name].run(objective, start, stop, settings)
    if exact and fit.outcome is Outcome.CONVERGED and not (fit.hessian and stop.tol <= EXACT):
        stop.tol, stop.max_passes = EXACT, math.ceil(objective.passes) + _POLISH_PASSES
        start, fit = fit.coef, replace(fit, hessian=None)
        fit = newton(objective, start, stop)
    return fit


def fit_intercepts(
    over_blocks: Passes,
    view: Callable[[Rows], Rows],
    like: Objective,
    start: Floats,
    stop: Stopping,
) -> Fit:
    """The intercepts alone, for rows whose `view` has everything else in the offset."""
    free, one = like.layout.free[:, :1], np.ones(1)
    layout = Layout((), (), like.layout.counts[:1], one, free, scipy.sparse.csc_array((1, 0)))
    viewed = partial(_viewed, over_blocks, view)
    objective = Objective(viewed, like.family, layout, Penalty(0 * one), like.rows)
    return newton(objective, start, Stopping(EXACT, _POLISH_PASSES, stop.unit, stop.row_weight))


def nearest_constant(like: Objective, margin: float) -> Floats:
    """The coefficients whose margins are closest to one value, by least squares."""
    viewed = partial(_viewed, like.over_blocks, partial(constant_target, margin))
    ridge = Penalty(np.full(like.layout.width, _FAINT * like.rows))
    objective = replace(like, over_blocks=viewed, family=Gaussian("identity"), penalty=ridge)
    stop = Stopping(_ROUGH, _POLISH_PASSES, abs(margin), row_weight=0)
    return lbfgs(objective, np.zeros(objective.size), stop).coef


def _viewed(over_blocks: Passes, view: Callable[[Rows], Rows], function: BlockSum) -> Sums:
    return over_blocks(Viewed(view, function))
