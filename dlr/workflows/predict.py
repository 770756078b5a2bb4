"""Predictions for a whole source, in the order of its rows."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from dlr import progress
from dlr.arrays import Floats
from dlr.data import output, where
from dlr.data.fragments import Batch
from dlr.data.schema import plain
from dlr.data.source import Source
from dlr.data.storage import Location
from dlr.engine.chunks import Applied, Chunks
from dlr.engine.memory import NOTHING, Needs
from dlr.engine.runner import Runner, running
from dlr.errors import InputError
from dlr.features.values import unquote
from dlr.model import scoring
from dlr.model.fitted import Fitted
from dlr.model.reasons import Explainer
from dlr.model.scoring import Scored
from dlr.settings import Settings

_MARGIN_BYTES = 96  # for each row: the margin, and the arrays that are made from it
_CODE_BYTES = 4  # a column's code, on its own and then in the block
_FIELD_BYTES = 8  # of the output, besides its text


def threshold_for(model: Fitted, settings: Settings) -> float:
    if settings.threshold is None:
        return model.threshold
    if model.family.name != "binomial":
        raise InputError("--threshold needs a model of two classes")
    if isinstance(settings.threshold, str):
        raise InputError("a goal for --threshold is met in training; here, give a number")
    return settings.threshold


def scoring_needs(source: Source, columns: Sequence[str], margins: int) -> Needs:
    """Besides those of reading the columns, and of holding the model."""
    rows = min(source.rows, source.reading(columns).block_rows)
    return Needs(task=rows * (_MARGIN_BYTES * margins + _CODE_BYTES * len(columns)))


def scoring_scan(
    runner: Runner, source: Source, model: Fitted, columns: Sequence[str], work: Any, more: Needs
) -> Chunks:
    """`work`'s result for each batch. As a recipe, it reaches each worker only once."""
    labels = sum(v.labels.nbytes + 16 * len(v) for term, v, _ in model.columns if term.pools)
    needs = scoring_needs(source, columns, len(model.coef)) + more
    chunks = runner.scan(source, list(columns), needs + Needs(each=labels + 4 * model.coef.nbytes))
    return Chunks(Applied(chunks.loader, work), chunks.items)


def itself(value: Any) -> Any:
    return value


@dataclass(frozen=True)
class Predictor:
    model: Fitted
    keep: tuple[str, ...]
    threshold: float
    explainer: Explainer | None

    def __call__(self, batch: Batch) -> tuple[pa.Table, Floats]:
        """The output's rows, and each term's count of unseen levels."""
        model, scored = self.model, Scored.of(self.model, batch)
        added: dict[str, Any] = {"prediction": scored.means}
        if scored.means.ndim > 1:
            names = (f"prediction_{unquote(name)}" for name in model.target.classes)
            added = dict(zip(names, np.ascontiguousarray(scored.means.T), strict=True))
        classes = scored.classes(self.threshold) if model.target.classes else None
        if classes is not None:
            added["label"] = model.class_values.take(classes)
        if self.explainer:
            added |= self.explainer.columns(scored, classes)
        kept = {
            f"{name}_input" if name in added else name: batch.table[name].cast(
                plain(batch.table[name].type)
            )
            for name in self.keep
        }
        return pa.table(kept | added), scored.unseen()

    def row_bytes(self, source: Source) -> float:
        """Of the output."""
        kept = sum(max(_FIELD_BYTES, source.sizes.get(name, 0)) for name in self.keep)
        reasons = self.explainer.row_bytes if self.explainer else 0
        return kept + reasons + _FIELD_BYTES * (len(self.model.coef) + 1)


def _write_part(predictor: Predictor, folder: Location, batch: Batch) -> Floats:
    table, unseen = predictor(batch)
    output.write_part(folder, batch.first, table)
    return unseen


def predict_to(
    model: Fitted,
    data: Any,
    target: Location,
    keep: Sequence[str],
    explain: int | None,
    settings: Settings,
) -> dict[str, Any]:
    keep, explainer = tuple(dict.fromkeys(keep)), Explainer(model, explain) if explain else None
    predictor = Predictor(model, keep, threshold_for(model, settings), explainer)
    columns = list(dict.fromkeys([*scoring.needed_columns(model), *keep]))
    with running(settings) as runner:
        source = runner.open(data, where.parse(settings.where), texts=model.texts)
        nothing = Batch(
            pa.schema(source.reading(columns).columns).empty_table(), 0, ((source.name, 0),)
        )
        empty, unseen = predictor(nothing)
        progress.current().phase("Predicting")
        one_file = output.is_one_file(target)
        rows = runner.streamed_rows(source) if one_file else 0
        held = Needs(task=(rows + source.block_rows) * predictor.row_bytes(source))
        if one_file:

            def tables() -> Iterator[pa.Table]:
                chunks = scoring_scan(runner, source, model, columns, predictor, held)
                for table, counts in runner.stream(chunks, itself, "predict"):
                    np.add(unseen, counts, out=unseen)
                    yield table

            output.write_file(target, empty.schema, tables())
        else:
            with output.folder_of_parts(target) as folder:
                work = partial(_write_part, predictor, folder)
                chunks = scoring_scan(runner, source, model, columns, work, held)
                unseen = runner.reduce(chunks, itself, "predict") if source.rows else work(nothing)
    notes = [*scoring.unseen_notes(model, unseen), *source.notes(columns)]
    notes += [
        f'the kept column "{n}" is written as "{n}_input"'
        for n in keep
        if n not in empty.column_names[: len(keep)]
    ]
    return {"rows": source.rows, "notes": notes}


def _means(model: Fitted, batch: Batch) -> Floats:
    return Scored.of(model, batch).means


def predict_means(model: Fitted, data: Any, settings: Settings) -> Floats:
    with running(settings) as runner:
        source = runner.open(data, where.parse(settings.where), texts=model.texts)
        columns, work = scoring.needed_columns(model), partial(_means, model)
        chunks = scoring_scan(runner, source, model, columns, work, NOTHING)
        return scoring.joined(model, list(runner.stream(chunks, itself, "predict")))
