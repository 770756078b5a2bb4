"""Public tables, cut to what both sides are given: the features, and a target of 0 or 1."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from bench.datasets import TARGET


@dataclass(frozen=True)
class RealTable:
    name: str  # of the Parquet file, less its suffix
    target: str
    positive: str | bool
    features: tuple[str, ...] = ()  # by default every other column
    test: str | None = None  # the name of a table of rows to score on
    rows: int | None = None  # by default all
    folder: Path = Path()

    @property
    def path(self) -> Path:
        return self.folder / f"{self.name}.parquet"

    def test_table(self) -> Self | None:
        return replace(self, name=self.test, test=None, rows=None) if self.test else None

    def scaled(self, factor: float) -> Self:
        """A real table can shrink, but not grow."""
        if factor >= 1:
            return self
        return replace(self, rows=max(1, round(pq.read_metadata(self.path).num_rows * factor)))

    def read(self) -> pa.Table:
        table = pq.read_table(self.path).filter(pc.field(self.target).is_valid())[: self.rows]
        target = pc.equal(table[self.target], self.positive).cast(pa.int8())
        features = self.features or [name for name in table.column_names if name != self.target]
        return table.select(features).append_column(TARGET, target)


ADULT = RealTable("adult_train", "income", ">50K", test="adult_test")

# Only what is known before departure: the other columns give the answer away.
FLIGHTS = RealTable(
    "flights",
    "late",
    True,
    features=(
        *("month", "day", "sched_dep_time", "sched_arr_time", "distance"),
        *("carrier", "tailnum", "origin", "dest"),
    ),
)
