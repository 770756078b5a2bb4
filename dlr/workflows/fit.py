"""From prepared blocks to a fitted model."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

import numpy as np

from dlr import progress
from dlr.arrays import Floats, Mask
from dlr.engine import blas
from dlr.errors import InputError
from dlr.features.neighbours import strengths_of
from dlr.glm import inference, sums
from dlr.glm.families import family_of
from dlr.glm.family import Family
from dlr.glm.objective import ALL_ROWS, Objective
from dlr.glm.partial import Sums
from dlr.glm.sketch import sampling
from dlr.model.fitted import Fitted
from dlr.settings import Settings
from dlr.solvers.stopping import Stopping
from dlr.workflows import problem, solve
from dlr.workflows.conclude import Solved, conclude
from dlr.workflows.prepare import Prepared


def family_for(prepared: Prepared, settings: Settings) -> Family:
    return family_of(
        settings.family, settings.link, settings.multiclass, len(prepared.target.classes)
    )


def balanced(prepared: Prepared, settings: Settings) -> tuple[Prepared, tuple[float, ...]]:
    """With the weights that --class-weight gives the classes, if any; and those weights."""
    if not settings.class_weight:
        return prepared, ()
    mass, given = prepared.summary.classes, prepared.loader.emphasis
    balance = tuple(mass.sum() / (len(mass) * mass))
    of_class = tuple(np.multiply(balance, given.of_class or 1))
    return prepared.emphasised(replace(given, of_class=of_class)), balance


def fit(prepared: Prepared, settings: Settings, guess: Floats | None = None) -> Fitted:
    """`guess` has coefficients to start from, as `Fitted.effects` has them."""
    prepared, balance = balanced(prepared, settings)
    with blas.single_threaded(with_scipy=True):
        solved = solve_for(prepared, settings, guess)
        model = conclude(solved)
        return _recalibrated(model, solved, balance) if balance else model


def solve_for(prepared: Prepared, settings: Settings, guess: Floats | None = None) -> Solved:
    family, notes = family_for(prepared, settings), list[str]()
    errors = _kind_of_errors(prepared, family, settings, notes)
    make_room = partial(solve.reserve, prepared, family, 0, "the fit", ", or use fewer columns")
    make_room()
    objective = replace(problem.objective_of(prepared, family, settings), make_room=make_room)
    name = solve.solver_for(objective, settings)
    if name == "newton":
        solve.reserve(prepared, family, 1, "--solver newton", ", or use --solver lbfgs")
    if errors:
        hessians = 3 if errors == "robust" else 1
        solve.reserve(prepared, family, hessians, "finding standard errors", ", or add --se none")
    solver = solve.SOLVERS[name]
    stop = solve.stopping(
        prepared, family, settings.tol or solver.tol, settings.max_passes or solver.max_passes
    )
    progress.current().phase("Fitting")
    null = _null_model(prepared, objective, stop, bool(settings.class_weight))
    start = null if prepared.has_intercept else _valid_start(prepared, objective)
    aliased = _aliased(prepared, objective, start, settings, bool(errors))
    if aliased.any():
        objective = replace(objective, layout=objective.layout.without(aliased))
        if start[aliased.ravel()].any():
            start = _valid_start(prepared, objective)
    if guess is not None:
        start = _start_from(guess, start, objective)
    result = solve.solve(objective, start, stop, name, settings, exact=bool(errors))
    return Solved(prepared, settings, objective, name, stop, null, aliased, result, errors, notes)


def _kind_of_errors(
    prepared: Prepared, family: Family, settings: Settings, notes: list[str]
) -> str | None:
    terms = prepared.columns.terms
    unpenalised = (
        all(problem.is_unpenalised(term, settings) for term in terms) if terms else not settings.l2
    )
    unpenalised &= not any(any(strengths_of(term, settings.smooth)) for term in terms)
    if settings.se == "none" or (settings.se is None and not unpenalised):
        return None
    size = prepared.columns.width * (family.margins if family.coupled else 1)
    if settings.l1 or any(getattr(term, "monotone", None) for term in terms):
        notes.append("there are no standard errors under L1, or with monotone terms")
    elif size > inference.MAX_COLUMNS + 1:
        limit = (
            f"standard errors are limited to {inference.MAX_COLUMNS:,} columns, "
            f"and this model has {size - 1:,}"
        )
        if settings.se:
            raise InputError(f"{limit}; drop --se, or pool levels with --min-count")
        notes.append(limit)
    else:
        weighted = settings.class_weight or settings.sample_negatives
        return settings.se or ("robust" if weighted else "model")
    return None


def _null_model(prepared: Prepared, objective: Objective, stop: Stopping, balanced: bool) -> Floats:
    """The intercepts alone: the start of every fit, and the mark for its deviance."""
    summary, family, target = prepared.summary, objective.family, prepared.target
    mean, mass = float(summary.target.mean[0]), summary.classes
    if len(mass) and not mass.all():
        absent = target.classes[int(np.argmin(mass))]
        raise InputError(f'no rows to fit on have the class {absent} of "{target.column}"')
    if not prepared.has_intercept:
        return np.zeros(objective.size)
    with np.errstate(all="ignore"):
        intercepts = family.start(0.5, mass / mass) if balanced else family.start(mean, mass)
    if not np.isfinite(intercepts).all():
        raise InputError(
            f'the mean of the target "{target.column}" is {mean:g}, which the {family.link_name} '
            "link can't fit"
        )
    if not objective.layout.free[0, 0]:
        intercepts = (intercepts - intercepts[0]) * objective.layout.free[:, 0]
    if target.offset:
        intercepts = _beside_offsets(prepared, objective, intercepts, stop)
    null = np.zeros(objective.layout.free.shape)
    null[:, 0] = intercepts
    return null.ravel()


def _beside_offsets(
    prepared: Prepared, objective: Objective, plain: Floats, stop: Stopping
) -> Floats:
    view = partial(sums.intercept_only, None)
    (totals,) = prepared.over_blocks(sums.offset_sums).arrays
    for start in (plain - totals[1] / totals[0], plain):
        loss = partial(sums.closing_sums, objective.family, start[:, None])
        if np.isfinite(prepared.over_blocks(sums.Viewed(view, loss)).arrays[0][0]):
            return solve.fit_intercepts(prepared.over_blocks, view, objective, start, stop).coef
    raise InputError(
        f'with the offset "{prepared.target.offset}", the {objective.family.link_name} link gives '
        "means that the family can't have; use another link"
    )


def _valid_start(prepared: Prepared, objective: Objective) -> Floats:
    """For a model with no intercept. Under some links a margin of 0 has no valid mean."""
    family = objective.family
    start: Floats = np.zeros(objective.size)
    if family.margins > 1 or np.isfinite(_loss(objective, start)):
        return start
    with np.errstate(all="ignore"):
        margin = float(family.link.margin(prepared.summary.target.mean)[0])
    if np.isfinite(margin):
        start = solve.nearest_constant(objective, margin)
    if np.isfinite(_loss(objective, start)):
        return start
    raise InputError(
        f"with no intercept, the {family.link_name} link gives means that the {family.name} "
        "family can't have; fit an intercept, or use another link"
    )


def _loss(objective: Objective, coef: Floats, sample: sums.Sample = ALL_ROWS) -> float:
    closing = partial(sums.closing_sums, objective.family, objective.unscaled(coef))
    return float(objective.over_blocks(sums.Viewed(sample, closing)).arrays[0][0])


def _aliased(
    prepared: Prepared, objective: Objective, null: Floats, settings: Settings, reserved: bool
) -> Mask:
    layout = objective.layout
    loose = layout.free & (objective.penalty.diagonal == 0) & (not settings.l1)
    loose[:, 0] = False
    for order in layout.orders:  # its constraints settle an empty bin
        loose[:, order.span] = False
    if not loose.any() or layout.width > inference.MAX_COLUMNS + 1:
        return np.asarray(loose & (layout.counts == 0))
    if not reserved:
        solve.reserve(prepared, objective.family, 1, "finding aliased columns", ", or use --l2")
    return inference.aliased_columns(objective, null) & loose


def _start_from(guess: Floats, null: Floats, objective: Objective) -> Floats:
    """A guess from other data or settings may be no better than none."""
    start = (guess * objective.layout.scale * objective.layout.free).ravel()
    # A sample is enough, but where a link has invalid margins, no row may have one.
    is_bounded = objective.family.link_name not in ("logit", "probit", "cloglog")
    sample = ALL_ROWS if is_bounded else sampling(objective, 0, 0)
    return start if _loss(objective, start, sample) < _loss(objective, null, sample) else null


def _recalibrated(model: Fitted, solved: Solved, balance: tuple[float, ...]) -> Fitted:
    """Refit the intercepts without class weights, and keep the decisions that those gave."""
    prepared, objective, stop = solved.prepared, solved.objective, solved.stop
    effects = model.effects[:, : model.columns.width]

    def unweighted(function: sums.BlockSum) -> Sums:
        return prepared.over_blocks(sums.Viewed(partial(sums.without_emphasis, balance), function))

    logs = -np.log(balance)
    start = (logs - logs[0])[-len(effects) :]
    shift = solve.fit_intercepts(
        unweighted, partial(sums.intercept_only, effects), objective, start, stop
    ).coef
    if objective.is_overparametrised:
        shift -= shift.mean()
    coef = model.coef.copy()
    coef[:, 0] += shift
    if len(shift) > 1:
        return replace(model, coef=coef, favour=tuple(np.exp(-shift).tolist()))
    return replace(model, coef=coef, threshold=float(model.family.mean(shift[None])[0]))
