"""The whole of training: check the settings, prepare the blocks, fit, and score held-out rows."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from dlr import progress
from dlr.arrays import Floats
from dlr.data import where
from dlr.data.source import Source
from dlr.data.storage import locate
from dlr.engine.runner import running
from dlr.errors import InputError
from dlr.glm.families import family_of
from dlr.model import file, scoring
from dlr.model.fitted import Fitted
from dlr.settings import Settings, flag
from dlr.workflows import validation
from dlr.workflows.fit import fit
from dlr.workflows.prepare import encode, encoder_of, settle
from dlr.workflows.tune import fine_bins, tuned
from dlr.workflows.warm import guess_from


def train(data: Any, settings: Settings) -> Fitted:
    check(settings)
    kept = where.parse(settings.where)
    old = file.load(locate(settings.warm_start)) if settings.warm_start else None
    with running(settings) as runner:
        progress.current().phase("Reading footers")
        source = runner.open(data, kept)
        if settings.checkpoint:
            runner.keep_journal(settings.checkpoint, source, settings)
        source, held = validation.split(runner, source, settings)
        selection, target = settle(runner, source, fine_bins(settings, source.rows))
        encoder = encoder_of(selection, target, settings)
        if held:
            validation.require_room(runner, held, encoder)
        guess: Floats | None
        if settings.tunes:
            prepared, guess = tuned(runner, source, selection, target, settings)
        else:
            prepared = encode(runner, source, selection, encoder, settings)
            guess = guess_from(old, prepared, settings) if old else None
        if old and guess is None:
            prepared.notes.append(
                "--warm-start was not used: that model has another family or link"
            )
        model = finished(fit(prepared, settings, guess), source, settings)
        if settings.tunes:
            features = selection.texts(source.rows)
            model = replace(model, facts=replace(model.facts, tuned={"features": features}))
        if held:
            progress.current().phase("Scoring held out")
            model = validation.validated(runner, held, model, settings, "held out")
    return model


def finished(model: Fitted, source: Source, settings: Settings) -> Fitted:
    """With what the model keeps of its data, and a threshold that the user has set."""
    facts, weight = model.facts, model.facts.weight
    loss = {"mean_deviance": facts.deviance / weight}
    if (
        model.target.classes
        and (len(model.coef) == 1 or model.family.coupled)
        and not settings.class_weight
    ):
        loss = {"log_loss": facts.deviance / 2 / weight}
    facts = replace(
        facts,
        fingerprint=fingerprint(source),
        column_types=scoring.column_types(model, source),
        metrics={"label": "training", "rows": facts.rows} | loss,
    )
    chosen = settings.threshold if isinstance(settings.threshold, float) else model.threshold
    return replace(model, facts=facts, threshold=chosen)


def fingerprint(source: Source) -> dict[str, Any]:
    size = sum(each.stamp[0] for each in source.files)
    return {"files": len(source.files), "bytes": size, "sha256": source.digest or None}


def check(settings: Settings, holds_out: bool = False) -> None:
    """Refuse options that contradict each other, before any data is read."""
    if settings.target is None:
        raise InputError("--target is needed: the column to predict")
    family = family_of(settings.family, settings.link, settings.multiclass, 0)
    binomial = settings.family == "binomial"
    two_classes = binomial and not settings.trials
    balanced = (two_classes and family.link_name == "logit") or family.coupled
    drawn, named = settings.holdout or settings.holdout_by, settings.valid or settings.valid_where
    needs = {
        "positive": (two_classes, "a target of two classes"),
        "sample_negatives": (two_classes, "a target of two classes"),
        "threshold": (binomial, "--family binomial"),
        "trials": (binomial, "--family binomial"),
        "offset": (settings.family != "multinomial", "a family other than multinomial"),
        "multiclass": (settings.family == "multinomial", "--family multinomial"),
        "class_weight": (balanced, "classes with the logit link, or softmax"),
        "batch_size": (settings.solver == "sgd", "--solver sgd"),
        "learning_rate": (settings.solver in ("sgd", "gd"), "--solver sgd or gd"),
    }
    defaults = Settings()
    for name, (met, requirement) in needs.items():
        if getattr(settings, name) != getattr(defaults, name) and not met:
            raise InputError(f"{flag(name)} needs {requirement}")
    if drawn and named:
        raise InputError("hold rows out at random (--holdout), or name them (--valid); not both")
    if isinstance(settings.threshold, str) and not (drawn or named or holds_out):
        raise InputError(
            f"--threshold {settings.threshold} is met on held-out rows; add --holdout 0.2, --valid "
            "or --valid-where"
        )
