"""From a solver's result to a model, with its statistics and notes."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from dlr import progress
from dlr.arrays import Floats, Mask
from dlr.features.values import MISSING
from dlr.glm import inference, sums
from dlr.glm.objective import Objective
from dlr.model.fitted import Facts, Fitted, TermFacts
from dlr.settings import Settings
from dlr.solvers.stopping import Fit, Outcome, Stopping
from dlr.workflows import diagnosis, problem
from dlr.workflows.prepare import Prepared


@dataclass
class Solved:
    prepared: Prepared
    settings: Settings
    objective: Objective
    solver: str
    stop: Stopping
    null: Floats  # the intercepts alone
    aliased: Mask
    fit: Fit
    errors: str | None  # the kind of standard errors that is wanted
    notes: list[str] = field(default_factory=list)


def conclude(solved: Solved) -> Fitted:
    prepared, objective, fit = solved.prepared, solved.objective, solved.fit
    columns, summary = prepared.columns, prepared.summary
    coef = fit.coef if objective.has_kinks else objective.settled(fit.coef)
    if objective.is_overparametrised:
        objective.shaped(coef)[:, 0] -= objective.shaped(coef)[:, 0].mean()
    statistics = _statistics(solved, coef)
    strengths = diagnosis.importance(prepared, objective, coef)
    terms = [
        TermFacts(term.name, term.treatment(len(vocabulary)), strength)
        for (term, vocabulary, _), strength in zip(columns, strengths, strict=True)
    ]
    notes = diagnosis.data_notes(prepared) + solved.notes
    notes += diagnosis.outcome_notes(prepared, objective, fit, solved.solver)
    notes += diagnosis.alias_notes(prepared, solved.aliased)
    if objective.family.name != "ovo":  # its easy contests leave little deviance anyway
        notes += diagnosis.leak_notes(
            prepared, terms, statistics["deviance"], statistics["null_deviance"]
        )
    notes += diagnosis.copy_notes(prepared, objective, terms)
    errors = solved.errors if fit.outcome is Outcome.CONVERGED else None
    if errors == "model" and statistics["dispersion"] is None:
        notes.append("there are no standard errors: no rows are left to estimate the dispersion")
        errors = None
    centres, se = columns.all_centres(), None
    if errors:
        progress.current().phase("Standard errors")
        robust, dispersion = errors == "robust", statistics["dispersion"] or 0
        covariance = inference.covariance(objective, coef, fit.hessian, robust, dispersion)
        se = covariance.standard_errors(centres)
        terms = [_tested(facts, covariance, coef, number) for number, facts in enumerate(terms)]
        if objective.penalty.diagonal.any():
            notes.append("standard errors are approximate: they come from the penalised Hessian")
    reported = objective.unscaled(coef) + 0.0  # a copy, with no negative zeros
    reported[:, 0] -= reported @ centres
    reported[solved.aliased] = np.nan
    facts = Facts(
        rows=summary.rows + summary.unsampled,
        skipped_rows=summary.skipped,
        columns=columns.width - 1 - int(problem.references(prepared, solved.settings).sum()),
        solver=solved.solver,
        passes=math.ceil(objective.passes - 1e-6),
        converged=fit.outcome is Outcome.CONVERGED,
        outcome=fit.outcome.value,
        weight=summary.weight,
        standard_errors=errors,
        terms=terms,
        left_out=prepared.left_out,
        notes=notes,
        history=[(at, value / summary.weight, gap) for at, value, gap in solved.stop.history],
        **statistics,
    )
    parts = columns, prepared.target, objective.family, reported, se, _counts(prepared)
    return Fitted(*parts, solved.settings.of_model(), facts, prepared.target_kind)


def _statistics(solved: Solved, coef: Floats) -> dict[str, Any]:
    """From one more pass, since the solver's last step was taken but not measured."""
    objective, summary = solved.objective, solved.prepared.summary
    family, shaped = objective.family, objective.shaped(coef)
    null = objective.shaped(solved.null)[:, :1]
    closing = partial(sums.closing_sums, family, objective.unscaled(coef), null=null)
    loss, pearson, constant, null_loss = objective.over_blocks(closing).arrays[0].tolist()
    used = objective.layout.free & ((shaped != 0) | (objective.penalty.lasso is None))
    parameters = int(used.sum()) - objective.is_overparametrised
    if objective.penalty.lasso is None:  # the data can't see these, so they are no parameters
        parameters -= sum(
            _is_tied(objective, term) for term in range(len(objective.layout.spans))
        ) * len(shaped)
        parameters -= objective.is_overparametrised * (parameters + 1 - len(shaped)) // len(shaped)
    deviance, freedom = max(2 * loss, 0.0), summary.frequency - parameters
    aic = bic = None
    if deviance > 0 or not family.has_dispersion:
        misfit = -2 * family.log_likelihood(deviance, constant, summary.weight)
        estimated = parameters + family.has_dispersion
        aic, bic = misfit + 2 * estimated, misfit + math.log(summary.frequency) * estimated
    return {
        "objective": (loss + objective.penalty.value(shaped)) / summary.weight,
        "deviance": deviance,
        "null_deviance": 2 * null_loss,
        "aic": aic,
        "bic": bic,
        "df_residual": freedom,
        "dispersion": (pearson / freedom if freedom > 0 else None)
        if family.has_dispersion
        else 1.0,
    }


def _is_tied(objective: Objective, term: int) -> bool:
    """Whether it is one-hot with no reference level, so its columns add up to the intercept."""
    layout = objective.layout
    return layout.one_hot[term] and bool(layout.free[:, layout.spans[term]].all())


def _tested(
    facts: TermFacts, covariance: inference.Covariance, coef: Floats, term: int
) -> TermFacts:
    objective = covariance.objective
    statistic, freedom = covariance.wald(
        coef, objective.layout.spans[term], _is_tied(objective, term)
    )
    if not freedom or not math.isfinite(statistic):
        return facts
    return replace(facts, chi2=statistic, df=freedom, p=inference.wald_p(statistic, freedom))


def _counts(prepared: Prepared) -> Floats:
    """A number's own column counts the rows that have a value."""
    counts = prepared.counts[0].copy()
    for number in prepared.columns.centres:
        span = prepared.columns.span(number)
        if (
            prepared.columns.terms[number].column
            and prepared.columns.vocabularies[number].place(MISSING) > 0
        ):
            counts[span.start] -= counts[span.start + 1]
    return counts
