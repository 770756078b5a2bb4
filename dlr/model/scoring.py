"""Scoring rows that are in memory. Nothing here imports Dask, or changes the model."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from dlr.arrays import Floats, Ints
from dlr.blocks.parts import OneHot, Sparse
from dlr.blocks.rows import Response, Rows
from dlr.data import frames
from dlr.data.fragments import Batch
from dlr.data.source import Source, of_table
from dlr.errors import InputError, closest
from dlr.features.assembly import assembled, narrowed
from dlr.features.columns import as_rows
from dlr.features.encoder import Encoded, columns_of
from dlr.features.numbers import SLOPE, row_number
from dlr.model.drift import as_trained, value_as_trained
from dlr.model.fitted import Fitted

STRUCT = "struct"
_PLAIN = (str, bytes, int, float, Decimal, np.number, np.bool_, type(None))
_FEW_ROWS = 16  # up to here plain Python beats the fixed cost of Arrow's calls


def needed_columns(model: Fitted) -> list[str]:
    return list(
        dict.fromkeys([*columns_of(model.columns.terms), *filter(None, [model.target.offset])])
    )


def column_types(model: Fitted, source: Source) -> dict[str, str]:
    """Also the structs around them, which tell a field from a column with a dot in its name."""
    needed = needed_columns(model)
    prefixes = (name[:i] for name in needed for i, letter in enumerate(name) if letter == ".")
    structs = [p for p in prefixes if p in source.schema and pa.types.is_struct(source.schema[p])]
    return dict.fromkeys(structs, STRUCT) | {name: str(source.type_of(name)) for name in needed}


@dataclass(frozen=True)
class Scored:
    """A batch in the model's columns."""

    model: Fitted
    encoded: Encoded
    rows: Rows

    @staticmethod
    def of(model: Fitted, batch: Batch, response: Response | None = None) -> Scored:
        if response is None:
            response = Response(
                np.zeros(batch.table.num_rows, np.int8), offset=model.target.offsets(batch)
            )
        batch = as_trained(model, batch)
        pieces = [list(map(narrowed, term.encode(batch))) for term in model.columns.terms]
        encoded = Encoded(*assembled(pieces, batch.table.num_rows), response, batch.first)
        return Scored(model, encoded, as_rows(encoded, response, *model.columns.place(encoded)))

    @cached_property
    def margins(self) -> Floats:
        return self.rows.all_margins(self.model.effects)

    @cached_property
    def means(self) -> Floats:
        with np.errstate(all="ignore"):
            return self.model.family.mean(self.margins)

    def classes(self, threshold: float) -> Ints:
        if self.means.ndim == 1:
            return (self.means >= threshold).view(np.int8)
        return np.asarray(np.argmax(self.means * (self.model.favour or 1), axis=1))

    def unseen(self) -> Floats:
        """For each term, the rows with a level that has no coefficient of its own."""
        columns = self.model.columns
        slots = np.array([columns.unseen(term) for term in range(len(columns.terms))], int)
        flagged = np.isin(self.rows.columns, slots)
        counts = np.zeros(len(slots))
        term_of = {slot: term for term, slot in enumerate(slots)}
        for part, span in self.rows.block.spans():
            own, placed = flagged[span], self.rows.columns[span]
            if isinstance(part, OneHot):
                for codes, low, high in zip(part.codes, part.starts, part.starts[1:], strict=False):
                    if len(hits := np.flatnonzero(own[low:high])):
                        rows = (
                            codes == int(hits[0]) if len(hits) == 1 else own[low:high].take(codes)
                        )
                        counts[term_of[placed[low + hits[0]]]] += np.count_nonzero(rows)
            elif isinstance(part, Sparse):
                for slot in np.unique(placed[own]):
                    counts[term_of[slot]] += np.count_nonzero(part.matrix @ (placed == slot))
        return counts


def unseen_notes(model: Fitted, counts: Floats) -> list[str]:
    notes = []
    for (term, vocabulary, _), count in zip(model.columns, counts, strict=True):
        how = "the term's mean effect" if term.one_hot else "no effect"
        what = f"that training never saw, scored as {how}"
        if vocabulary.rare >= 0:
            what = "that was rare or absent in training, scored as (rare)"
        if count:
            rows = "row has" if count == 1 else "rows have"
            notes.append(f"{term.name}: {count:,.0f} {rows} a value {what}")
    return notes


def predict(model: Fitted, data: Any) -> Floats:
    """The means of a frame, a dict of columns, one row as a dict, or a list of such rows."""
    needed = needed_columns(model)
    rows = _few_rows(data, needed, {n for n, t in model.level_types.items() if t != "float"})
    if rows is not None and all(isinstance(r[n], _PLAIN) for r in rows for n in model.level_types):
        margins = np.array([_row_margins(model, row) for row in rows]).reshape(-1, len(model.coef))
        with np.errstate(all="ignore"):
            return model.family.mean(margins.T)
    whole = rows is None or getattr(data, "ndim", 1) == 2  # a frame's rows have lost its types
    source = of_table(frames.to_table(data if whole else rows, needed))
    reading = source.reading(needed)
    batches = (batch for fragment in source.fragments for batch in fragment.batches(reading))
    return joined(model, [Scored.of(model, batch).means for batch in batches])


def joined(model: Fitted, means: list[Floats]) -> Floats:
    return np.concatenate(means) if means else model.family.mean(np.empty((len(model.coef), 0)))


def _few_rows(data: Any, needed: list[str], doubles: set[str]) -> list[dict[str, Any]] | None:
    """The rows as dicts of the needed columns, if there are few and they hold plain values."""
    if isinstance(data, Mapping):
        if not frames.is_columns({name: data[name] for name in needed if name in data} or data):
            return [{name: _value(data, name) for name in needed}]
    elif isinstance(data, list) and len(data) <= _FEW_ROWS and all(map(_is_row, data)):
        names = {name: None for row in data for name in row}
        return [{name: _value(names | row, name) for name in needed} for row in data]
    elif frames.library_of(data) == "pandas" and data.ndim == 1:  # one row, as `iloc` gives it
        return _few_rows([data.rename(str).to_dict()], needed, doubles)
    elif _is_plain_pandas(data, doubles):
        names = dict.fromkeys(map(str, data.columns.tolist()))
        records = [
            dict(zip(names, row, strict=True)) for row in data.to_numpy(object, na_value=None)
        ]
        return [{name: _value(row, name) for name in needed} for row in records] or None
    return None


def _is_row(item: Any) -> bool:
    return isinstance(item, Mapping)


def _is_plain_pandas(data: Any, doubles: set[str]) -> bool:
    """A row's values lose their types, so float32 must be only where the model expects it."""
    if frames.library_of(data) != "pandas" or len(data) > _FEW_ROWS:
        return False
    types = zip(data.columns.tolist(), data.dtypes.tolist(), strict=True)
    return data.columns.is_unique and not any(
        str(name) in doubles and getattr(dtype, "numpy_dtype", dtype) == np.float32
        for name, dtype in types
    )


def _value(row: Mapping[str, Any], name: str) -> Any:
    if name in row:
        value = row[name]
        return None if type(value).__name__ in ("NAType", "NaTType") else value
    parent, _, child = name.partition(".")
    if parent in row and (row[parent] is None or isinstance(row[parent], Mapping)):
        return None if row[parent] is None else _value(row[parent], child)
    raise InputError(f'{frames.ORIGIN}: no column "{name}"; {closest(name, map(str, row))}')


def _row_margins(model: Fitted, row: dict[str, Any]) -> Floats:
    columns = model.columns
    slots, values = [0], [1.0]
    row = row | {n: value_as_trained(row[n], type_) for n, type_ in model.level_types.items()}
    for number, (term, vocabulary) in enumerate(
        zip(columns.terms, columns.vocabularies, strict=True)
    ):
        own = row
        if codes := model.single_codes.get(number):
            own = row | {c: code for (c, stored), code in codes.items() if row[c] == stored}
        for key, value in term.encode_row(own):
            place = vocabulary.place(key)
            slots.append(columns.unseen(number) if place < 0 else columns.starts[number] + place)
            is_slope = number in columns.centres and key == SLOPE
            values.append(value - columns.centres[number][0] if is_slope else value)
    offset = row_number(row, model.target.offset) if model.target.offset else 0.0
    if not math.isfinite(offset):
        raise InputError(f'column "{model.target.offset}" has {offset}, which can\'t be an offset')
    return np.asarray((model.effects[:, slots] * values).sum(axis=1) + offset)
