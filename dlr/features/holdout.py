"""A seeded random share of the rows, or of whole groups, as a row filter."""

from __future__ import annotations

from dataclasses import dataclass

import pyarrow as pa

from dlr.arrays import uniform
from dlr.data.conform import ROW_NUMBER
from dlr.data.where import Ranges
from dlr.features.values import levels
from dlr.features.vocabulary import hashes

_HOLDING = 2  # keeps this draw apart from others with the same seed


@dataclass(frozen=True)
class Drawn:
    share: float
    seed: int
    by: str | None = None

    @property
    def columns(self) -> tuple[str, ...]:
        return (self.by or ROW_NUMBER,)

    def mask(self, table: pa.Table) -> pa.ChunkedArray:
        seed = 4 * self.seed + _HOLDING
        if self.by is None:
            return pa.chunked_array([uniform(table[ROW_NUMBER].to_numpy(), seed) < self.share])
        codes, names = levels(table[self.by])
        return pa.chunked_array([(uniform(hashes(names), seed) < self.share)[codes]])

    def may_pass(self, ranges: Ranges) -> bool:
        return True
