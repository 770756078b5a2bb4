"""num(): a number as it is."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from dlr.data.fragments import Batch
from dlr.errors import InputError
from dlr.features.term import Coded, Piece, Row, Term, Values
from dlr.features.values import MISSING, numbers, require
from dlr.features.vocabulary import Labels, Vocabulary

SLOPE = ""  # the label of the value's own column


def row_number(row: Row, column: str) -> float:
    try:
        return math.nan if row[column] is None else float(row[column])
    except (TypeError, ValueError):
        raise InputError(f'column "{column}" has {row[column]!r}, which is not a number') from None
    except OverflowError:
        raise InputError(f'column "{column}" has a number too large for a float') from None


@dataclass(frozen=True, kw_only=True)
class Num(Term):
    function = "num"
    accepts = ("a number", "a boolean", "text")
    one_hot = False
    pools = False

    @property
    def usual_name(self) -> str:
        return self.column

    def encode(self, batch: Batch) -> list[Piece]:
        values = numbers(batch, self.column)
        pieces: list[Piece] = [Values(values, pa.array([SLOPE]))]
        if not np.isfinite([values.min(initial=0), values.max(initial=0)]).all():
            require(batch, self.column, ~np.isinf(values), "num() can't use; bin() can")
            pieces.append(Coded(np.isnan(values).view(np.uint8), pa.array([None, MISSING])))
        return pieces

    def encode_row(self, row: Row) -> list[tuple[Any, float]]:
        value = row_number(row, self.column)
        if math.isinf(value):
            raise InputError(f'column "{self.column}" has {value}, which num() can\'t use')
        return [(MISSING, 1.0) if math.isnan(value) else (SLOPE, value)]

    def vocabulary(self, seen: pa.Array) -> Vocabulary:
        return Labels(pa.array([SLOPE, MISSING][: 1 + (MISSING in seen.to_pylist())]))

    def treatment(self, levels: int) -> str:
        return "a number" + (", with an indicator where missing" if levels > 1 else "")
