"""Rows that training scores and tunes on, but does not fit on."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from dlr.data import where
from dlr.data.schema import kind
from dlr.data.source import Source
from dlr.engine.runner import Runner
from dlr.errors import InputError
from dlr.features.categories import SCALARS
from dlr.features.encoder import Encoder
from dlr.features.holdout import Drawn
from dlr.glm import metrics, thresholds
from dlr.model import scoring
from dlr.model.fitted import Fitted
from dlr.settings import Settings
from dlr.workflows import evaluate
from dlr.workflows.predict import scoring_needs

_USUAL_SHARE = 0.2  # of the groups, when --holdout-by comes without --holdout


def split(runner: Runner, source: Source, settings: Settings) -> tuple[Source, Source | None]:
    """The rows to fit on, and the held-out ones."""
    chosen = where.parse(settings.valid_where, "--valid-where")
    if settings.valid:
        texts = [name for name, type_ in source.schema.items() if kind(type_) == "text"]
        held = runner.open(list(settings.valid), chosen, texts=texts)
        shared = {f.location for f in held.files} & {f.location for f in source.files}
        if shared and (chosen is None or divided(runner, source, chosen)[1].rows):
            advice = "; to hold out some of their rows, give --valid-where alone"
            raise InputError(f"--valid names rows that are also in the training data{advice}")
    else:
        if (by := settings.holdout_by) and (found := kind(source.type_of(by))) not in SCALARS:
            raise InputError(f'--holdout-by needs plain values, but column "{by}" is {found}')
        if settings.holdout or settings.holdout_by:
            chosen = Drawn(settings.holdout or _USUAL_SHARE, settings.seed, settings.holdout_by)
        if chosen is None:
            return source, None
        source, held = divided(runner, source, chosen)
    for rows, what in ((held.rows, "no rows are held out"), (source.rows, "all rows are held out")):
        if not rows:
            raise InputError(f"{held.name}: {what}; check --holdout, --valid and --valid-where")
    return source, held


def divided(runner: Runner, source: Source, chosen: where.Filter) -> tuple[Source, Source]:
    """The rows that the filter leaves, and those that it takes."""
    rest, taken = (
        runner.counted(replace(source, where=where.all_of(source.where, part), counted=False))
        for part in (where.Not(chosen, or_null=True), chosen)
    )
    return rest, taken


def require_room(runner: Runner, held: Source, encoder: Encoder) -> None:
    """Refuses before the fit what would be refused after it, such as a missing column."""
    columns, classes = encoder.columns, len(encoder.target.classes)
    scores = scoring_needs(held, columns, classes if classes > 2 else 1)
    runner.reserve(runner.needs_to_read(held, columns) + scores, "scoring held-out rows")


def validated(
    runner: Runner, held: Source, model: Fitted, settings: Settings, label: str
) -> Fitted:
    """The model with its threshold, and its metrics on the held-out rows."""
    if isinstance(goal := settings.threshold, str):
        ranking = evaluate.judge(runner, held, model, model.threshold).scores.rankings[0]
        model = replace(model, threshold=thresholds.threshold_for(goal, ranking, model.family))
        label = "used for tuning"
    judgement = evaluate.judge(runner, held, model, model.threshold)
    notes = [f"held out: {note}" for note in scoring.unseen_notes(model, judgement.unseen)]
    figures = {"label": label} | brief(model, judgement, model.threshold)
    return replace(
        model, facts=replace(model.facts, metrics=figures, notes=model.facts.notes + notes)
    )


def brief(model: Fitted, judgement: evaluate.Judgement, threshold: float) -> dict[str, Any]:
    figures = metrics.figures(judgement.scores, model.target.classes)
    kept = {name: value for name, value in figures.items() if name not in ("calibration", "lift")}
    return kept | ({"threshold": threshold} if model.family.name == "binomial" else {})
