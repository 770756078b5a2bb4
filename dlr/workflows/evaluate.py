"""Judging a model on a source, in one pass and bounded memory."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from dlr import progress
from dlr.arrays import Floats, Ints
from dlr.data import where
from dlr.data.fragments import Batch
from dlr.data.schema import kind
from dlr.data.source import Source
from dlr.engine.memory import Needs
from dlr.engine.runner import Runner, running
from dlr.errors import InputError
from dlr.features.categories import Cat
from dlr.features.target import Target
from dlr.glm import metrics
from dlr.glm.metrics import Scores
from dlr.glm.ranking import CELLS
from dlr.model import scoring
from dlr.model.fitted import Fitted
from dlr.model.scoring import Scored
from dlr.settings import Settings
from dlr.workflows.diagnosis import skipped_note
from dlr.workflows.levels import LEVEL_BYTES, Levels, levels_of
from dlr.workflows.predict import itself, scoring_scan, threshold_for
from dlr.workflows.survey import require_rows

MAX_SEGMENTS = 1000
_ALL_CELLS = 2**24  # of all segments' histograms together, which bounds their memory


@dataclass(frozen=True)
class Judgement:
    scores: Scores
    segments: dict[str, Scores]
    skipped: int
    unseen: Floats
    levels: Levels | None

    def __add__(self, other: Judgement) -> Judgement:
        segments = dict(self.segments)
        for name, scores in other.segments.items():
            segments[name] = segments[name] + scores if name in segments else scores
        _limit(len(segments))
        return Judgement(
            self.scores + other.scores,
            {name: each.within(_cells(len(segments))) for name, each in segments.items()},
            self.skipped + other.skipped,
            self.unseen + other.unseen,
            self.levels + other.levels if self.levels and other.levels else None,
        )


def _cells(segments: int) -> int:
    return min(CELLS, _ALL_CELLS >> (segments - 1).bit_length())


def _limit(segments: int) -> None:
    if segments > MAX_SEGMENTS:
        raise InputError(f"the column of --by has more than the limit of {MAX_SEGMENTS:,} values")


@dataclass(frozen=True)
class Judge:
    model: Fitted
    target: Target
    threshold: float
    by: Cat | None = None
    with_levels: bool = False

    def __call__(self, batch: Batch) -> Judgement:
        usable = self.target.usable(batch)
        response = self.target.response(usable)
        scored, family = Scored.of(self.model, usable, response), self.model.family
        classifies = self.target.family in ("binomial", "multinomial")
        chosen = scored.classes(self.threshold) if classifies else None
        members = self._segments(usable)
        segments = {
            name: metrics.score(
                family,
                scored.margins[:, rows],
                response.take(rows),
                None if chosen is None else chosen[rows],
                _cells(len(members)),
                scored.means[rows],
            )
            for name, rows in members.items()
        }
        return Judgement(
            metrics.score(family, scored.margins, response, chosen, mean=scored.means),
            segments,
            batch.table.num_rows - usable.table.num_rows,
            scored.unseen(),
            levels_of(scored) if self.with_levels else None,
        )

    def _segments(self, batch: Batch) -> dict[str, Ints]:
        if self.by is None or not batch.table.num_rows:
            return {}
        coded = self.by.coded(batch)
        names = coded.keys.dictionary_encode()
        codes = names.indices.to_numpy()[coded.codes]
        counts = np.bincount(codes, minlength=len(names.dictionary))
        used = np.flatnonzero(counts)
        _limit(len(used))
        rows = np.split(np.argsort(codes, kind="stable"), np.cumsum(counts[used])[:-1])
        return dict(zip(names.dictionary.take(used).to_pylist(), rows, strict=True))


def judge(
    runner: Runner,
    source: Source,
    model: Fitted,
    threshold: float,
    by: str | None = None,
    with_levels: bool = False,
) -> Judgement:
    segment = None if by is None else Cat(column=by, holds=kind(source.type_of(by)))
    work = Judge(model, model.target, threshold, segment, with_levels)
    columns = list(
        dict.fromkeys([*scoring.needed_columns(model), *model.target.columns, *filter(None, [by])])
    )
    by_level = Needs(task=with_levels * LEVEL_BYTES * model.columns.slots)
    chunks = scoring_scan(runner, source, model, columns, work, by_level)
    source.refuse_if_empty()
    judgement: Judgement = runner.reduce(chunks, itself, "evaluate")
    require_rows(judgement.scores.rows, source, model.target)
    return judgement


def judged(
    model: Fitted, data: Any, settings: Settings, by: str | None = None, with_levels: bool = False
) -> tuple[dict[str, Any], Judgement]:
    """The figures that `dlr evaluate` prints, and the sums behind them."""
    threshold = threshold_for(model, settings)
    with running(settings) as runner:
        source = runner.open(data, where.parse(settings.where), texts=model.texts)
        progress.current().phase("Evaluating")
        judgement = judge(runner, source, model, threshold, by, with_levels)
    result: dict[str, Any] = {"label": _label(model, source, settings)} | figures(
        model, judgement, threshold
    )
    if by is not None:
        names = pa.array(judgement.segments)
        ordered = names.take(Cat(holds=kind(source.type_of(by))).order(names)).to_pylist()
        segments = {
            name: metrics.figures(judgement.segments[name], model.target.classes)
            for name in ordered
        }
        result |= {"by": by, "segments": segments}
    result["notes"] += source.notes(scoring.needed_columns(model))
    return result, judgement


def _label(model: Fitted, source: Source, settings: Settings) -> str | None:
    """Only training rows can be told for sure: other files may still hold some of them."""
    same = (
        source.digest == model.facts.fingerprint.get("sha256")
        and settings.where == model.settings["where"]
    )
    all_fitted = model.facts.metrics.get("label") == "training" or model.settings.get("valid")
    return "training" if same and all_fitted else None


def figures(model: Fitted, judgement: Judgement, threshold: float) -> dict[str, Any]:
    result = metrics.figures(judgement.scores, model.target.classes)
    notes = scoring.unseen_notes(model, judgement.unseen)
    if model.family.name == "binomial":
        result["threshold"] = threshold
        if result["auc"] is None:
            notes.append("these rows have only one class, so there are no ranking metrics")
    if judgement.skipped:
        notes.append(skipped_note(model.target, judgement.skipped))
    return result | {"skipped_rows": judgement.skipped, "notes": notes}
