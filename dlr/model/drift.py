"""Columns whose type is not the one that they had in training.

A value on an edge, or a level, must be found again: 0.7 is another number in float32 than in
float64, and a date is another level than its midnight.
"""

from __future__ import annotations

import re
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import types

from dlr.data.fragments import Batch
from dlr.data.schema import is_number, plain
from dlr.model.fitted import Fitted

_TIMESTAMP = re.compile(r"timestamp\[\w+(?:, tz=(.+))?\]")


def as_trained(model: Fitted, batch: Batch) -> Batch:
    table = batch.table
    for name, trained in model.level_types.items():
        found = plain(table[name].type)
        if str(found) != trained and (steps := _casts(found, trained)):
            column = table[name].cast(found)
            for step in steps:
                column = column.cast(step, safe=False)
            table = table.set_column(table.schema.get_field_index(name), name, column)
    return replace(batch, table=table)


def _casts(found: pa.DataType, trained: str) -> list[pa.DataType]:
    if trained == "float" and is_number(found):
        return [pa.float32()]
    if trained == "double" and found == pa.float32():
        return [pa.string(), pa.float64()]  # the decimal that it stands for
    if trained.startswith("date") and types.is_timestamp(found):
        return [pa.date32()]
    if stamp := _TIMESTAMP.fullmatch(trained):
        if types.is_date(found) and not stamp[1]:
            return [pa.timestamp("s")]
        if types.is_timestamp(found) and found.tz and stamp[1]:
            return [pa.timestamp(found.unit, stamp[1])]
    return []


def value_as_trained(value: Any, trained: str) -> Any:
    """`as_trained` for one number."""
    if trained == "float" and isinstance(value, float | int | np.number):
        with np.errstate(over="ignore"):
            return np.float32(value)
    return float(str(value)) if trained == "double" and type(value) is np.float32 else value
