"""The whole of training: check the settings, prepare the blocks, fit."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from dlr import progress
from dlr.data import where
from dlr.data.source import Source
from dlr.engine.runner import running
from dlr.errors import InputError
from dlr.glm.families import family_of
from dlr.model.fitted import Fitted
from dlr.settings import Settings, flag
from dlr.workflows.fit import fit
from dlr.workflows.prepare import prepare


def train(data: Any, settings: Settings) -> Fitted:
    check(settings)
    kept = where.parse(settings.where)
    with running(settings) as runner:
        progress.current().phase("Reading footers")
        source = runner.open(data, kept)
        if settings.checkpoint:
            runner.keep_journal(settings.checkpoint, source, settings)
        model = fit(prepare(runner, source, settings), settings)
    if settings.threshold is not None:
        model = replace(model, threshold=settings.threshold)
    return replace(model, facts=replace(model.facts, fingerprint=fingerprint(source)))


def fingerprint(source: Source) -> dict[str, Any]:
    size = sum(file.stamp[0] for file in source.files)
    return {"files": len(source.files), "bytes": size, "sha256": source.digest or None}


def check(settings: Settings) -> None:
    """Refuse options that contradict each other, before any data is read."""
    if settings.target is None:
        raise InputError("--target is needed: the column to predict")
    family = family_of(settings.family, settings.link, settings.multiclass, 0)
    binomial = settings.family == "binomial"
    two_classes = binomial and not settings.trials
    balanced = (two_classes and family.link_name == "logit") or family.coupled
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
