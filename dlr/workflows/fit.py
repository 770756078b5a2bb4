"""From prepared blocks to a fitted model."""

from __future__ import annotations

import math
from dataclasses import replace
from functools import partial

import numpy as np

from dlr import progress
from dlr.arrays import Floats, Mask
from dlr.engine import blas
from dlr.errors import InputError
from dlr.features.values import MISSING
from dlr.glm import inference, sums
from dlr.glm.families import family_of
from dlr.glm.family import Family
from dlr.glm.objective import Objective
from dlr.model.fitted import Facts, Fitted, TermFacts
from dlr.settings import Settings
from dlr.solvers.stopping import Fit, Outcome, Stopping
from dlr.workflows import diagnosis, problem, solve
from dlr.workflows.prepare import Prepared


def family_for(prepared: Prepared, settings: Settings) -> Family:
    return family_of(
        settings.family, settings.link, settings.multiclass, len(prepared.target.classes)
    )


@blas.single_threaded(with_scipy=True)
def fit(
    prepared: Prepared, settings: Settings, guess: Floats | None = None, recalibrate: bool = True
) -> Fitted:
    """`guess` has coefficients to start from, as `Fitted.effects` has them."""
    family, notes = family_for(prepared, settings), diagnosis.data_notes(prepared)
    balance: tuple[float, ...] = ()
    if settings.class_weight:
        mass = prepared.summary.classes
        balance = tuple(mass.sum() / (len(mass) * mass))
        given = prepared.loader.emphasis
        both = tuple(np.multiply(balance, given.of_class or 1))
        prepared = prepared.emphasised(replace(given, of_class=both))
    errors = _kind_of_errors(prepared, family, settings, notes)
    solve.reserve(prepared, family, 0, "the fit", ", or use fewer columns")
    objective = problem.objective_of(prepared, family, settings)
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
    null = _null_model(prepared, objective, stop, bool(balance))
    aliased = _aliased(prepared, objective, null, settings, bool(errors))
    if aliased.any():
        objective = replace(objective, layout=objective.layout.without(aliased))
    start = null if guess is None else _start_from(guess, null, objective)
    result = solve.solve(objective, start, stop, name, settings, exact=bool(errors))
    if result.outcome is not Outcome.CONVERGED:
        errors = None
    notes += diagnosis.outcome_notes(prepared, objective, result, name)
    notes += diagnosis.alias_notes(prepared, aliased)
    model = _conclude(
        prepared, objective, result, null, aliased, errors, name, stop, settings, notes
    )
    return (
        _recalibrated(model, prepared, objective, balance, stop)
        if balance and recalibrate
        else model
    )


def _kind_of_errors(
    prepared: Prepared, family: Family, settings: Settings, notes: list[str]
) -> str | None:
    terms = prepared.columns.terms
    unpenalised = (
        all(problem.is_unpenalised(term, settings) for term in terms) if terms else not settings.l2
    )
    if settings.se == "none" or (settings.se is None and not unpenalised):
        return None
    size = prepared.columns.width * (family.margins if family.coupled else 1)
    if settings.l1:
        notes.append("there are no standard errors under L1")
    elif size > inference.MAX_COLUMNS + 1:
        limit = f"standard errors are limited to {inference.MAX_COLUMNS:,} columns, and this model has {size - 1:,}"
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


def _aliased(
    prepared: Prepared, objective: Objective, null: Floats, settings: Settings, reserved: bool
) -> Mask:
    layout = objective.layout
    loose = layout.free & (objective.penalty.diagonal == 0) & (not settings.l1)
    loose[:, 0] = False
    if not loose.any() or layout.width > inference.MAX_COLUMNS + 1:
        return np.asarray(loose & (layout.counts == 0))
    if not reserved:
        solve.reserve(prepared, objective.family, 1, "finding aliased columns", ", or use --l2")
    return inference.aliased_columns(objective, null)


def _start_from(guess: Floats, null: Floats, objective: Objective) -> Floats:
    """A guess from other data or settings may be no better than none."""
    start = (guess * objective.layout.scale * objective.layout.free).ravel()
    values = [
        objective.over_blocks(
            partial(sums.closing_sums, objective.family, objective.unscaled(x))
        ).arrays[0][0]
        for x in (start, null)
    ]
    return start if values[0] < values[1] else null


def _conclude(
    prepared: Prepared,
    objective: Objective,
    result: Fit,
    null: Floats,
    aliased: Mask,
    errors: str | None,
    solver: str,
    stop: Stopping,
    settings: Settings,
    notes: list[str],
) -> Fitted:
    family, layout, summary, columns = (
        objective.family,
        objective.layout,
        prepared.summary,
        prepared.columns,
    )
    coef = result.coef if objective.penalty.lasso is not None else objective.settled(result.coef)
    shaped = objective.shaped(coef)
    if objective.is_overparametrised:
        shaped[:, 0] -= shaped[:, 0].mean()
    closing = partial(
        sums.closing_sums, family, objective.unscaled(coef), null=objective.shaped(null)[:, :1]
    )
    loss, pearson, constant, null_loss = map(float, prepared.over_blocks(closing).arrays[0])
    deviance = max(2 * loss, 0.0)
    used = layout.free & (shaped != 0) if objective.penalty.lasso is not None else layout.free
    parameters = int(used.sum()) - objective.is_overparametrised
    freedom = summary.frequency - parameters
    dispersion = (pearson / freedom if freedom > 0 else None) if family.has_dispersion else 1.0
    criteria: list[float | None] = [None, None]
    if deviance > 0 or not family.has_dispersion:
        misfit = -2 * family.log_likelihood(deviance, constant, summary.weight)
        estimated = parameters + family.has_dispersion
        criteria = [misfit + cost * estimated for cost in (2, math.log(summary.frequency))]
    strengths = diagnosis.importance(prepared, objective, coef)
    terms = [
        TermFacts(term.name, term.treatment(len(vocabulary)), strength)
        for (term, vocabulary, _), strength in zip(columns, strengths, strict=True)
    ]
    centres, se = columns.all_centres(), None
    if errors == "model" and dispersion is None:
        notes.append(
            "there are no standard errors: no rows are left to estimate the dispersion from"
        )
        errors = None
    if errors:
        progress.current().phase("Standard errors")
        covariance = inference.covariance(
            objective, coef, result.hessian, errors == "robust", dispersion or 0
        )
        se = covariance.standard_errors(centres)
        terms = [_tested(facts, covariance, coef, number) for number, facts in enumerate(terms)]
        if objective.penalty.diagonal.any():
            notes.append("standard errors are approximate: they come from the penalised Hessian")
    notes += diagnosis.leak_notes(prepared, terms, loss / null_loss if null_loss else 1)
    notes += diagnosis.copy_notes(prepared, objective, terms)
    reported = objective.unscaled(coef) + 0.0
    reported[:, 0] -= reported @ centres
    reported[aliased] = np.nan
    counts = prepared.counts[0].copy()
    for number, (_, vocabulary, span) in enumerate(columns):
        if number in columns.centres and vocabulary.place(MISSING) == 1:
            counts[span.start] -= counts[span.start + 1]
    facts = Facts(
        rows=summary.rows + summary.unsampled,
        skipped_rows=summary.skipped,
        columns=columns.width - 1 - int(problem.references(prepared, settings).sum()),
        solver=solver,
        passes=math.ceil(objective.passes - 1e-6),
        converged=result.outcome is Outcome.CONVERGED,
        outcome=result.outcome.value,
        objective=(loss + objective.penalty.value(shaped)) / summary.weight,
        deviance=deviance,
        null_deviance=2 * null_loss,
        aic=criteria[0],
        bic=criteria[1],
        dispersion=dispersion,
        df_residual=freedom,
        standard_errors=errors,
        terms=terms,
        left_out=prepared.left_out,
        notes=notes,
        history=[(at, value / summary.weight, gap) for at, value, gap in stop.history],
    )
    return Fitted(
        columns,
        prepared.target,
        family,
        reported,
        se,
        counts,
        settings.of_model(),
        facts,
        prepared.target_kind,
    )


def _tested(
    facts: TermFacts, covariance: inference.Covariance, coef: Floats, number: int
) -> TermFacts:
    layout = covariance.objective.layout
    span = layout.spans[number]
    statistic, freedom = covariance.wald(
        coef, span, layout.one_hot[number] and layout.free[:, span].all()
    )
    if not freedom or not math.isfinite(statistic):
        return facts
    return replace(facts, chi2=statistic, df=freedom, p=inference.wald_p(statistic, freedom))


def _recalibrated(
    model: Fitted,
    prepared: Prepared,
    objective: Objective,
    balance: tuple[float, ...],
    stop: Stopping,
) -> Fitted:
    """Refit the intercepts without class weights, and keep the decisions that those gave."""
    effects = model.effects[:, : model.columns.width]

    def unweighted(function: sums.BlockSum) -> sums.Sums:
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
