"""hour(), weekday() and month(): levels from a date or time, in the column's own zone."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dlr.arrays import Ints
from dlr.data.fragments import Batch
from dlr.data.frames import ORIGIN
from dlr.data.schema import kind, plain
from dlr.data.spelling import present
from dlr.errors import InputError, first_line
from dlr.features.term import Coded, Row, Term
from dlr.features.values import MISSING, whole
from dlr.features.vocabulary import Labels
from dlr.settings import Settings


@dataclass(frozen=True, kw_only=True)
class Calendar(Term):
    field: ClassVar[str]  # Arrow's function for it
    names: ClassVar[tuple[str, ...]]  # by that function's result
    accepts = ("a date or time",)

    zone: str | None = None  # of the training column; later instants are read in it too

    def resolved(self, type_of: Callable[[str], pa.DataType], settings: Settings) -> Term:
        super().resolved(type_of, settings)
        return self.but(zone=getattr(type_of(self.column), "tz", None))

    def coded(self, batch: Batch) -> Coded:
        times = whole(batch.table[self.column])
        try:
            if kind(plain(times.type)) in ("text", "empty"):
                times = present(times.cast(pa.string())).cast(pa.timestamp("us", self.zone))
            if self.zone and getattr(times.type, "tz", None):
                times = times.cast(pa.timestamp(times.type.unit, self.zone))
            values = pc.call_function(self.field, [times])
        except pa.ArrowException as error:
            unfit = isinstance(error, pa.ArrowNotImplementedError)
            cause = f"it is of type {times.type}" if unfit else first_line(error)
            problem = f'{self.function}() can\'t use column "{self.column}": {cause}'
            raise InputError(f"{batch.origin(0)}: {problem}") from error
        return Coded(values.fill_null(len(self.names)).to_numpy(), pa.array([*self.names, MISSING]))

    def key(self, row: Row) -> str:
        table = pa.table({self.column: pa.array([row[self.column]], from_pandas=True)})
        coded = self.coded(Batch(table, 0, ((ORIGIN, 1),)))
        return str(coded.keys[coded.codes[0]].as_py())

    def order(self, labels: pa.Array) -> Ints:
        return np.argsort(Labels(pa.array([*self.names, MISSING])).find(labels))


class Hour(Calendar):
    function = field = "hour"
    names = tuple(map(str, range(24)))


class Weekday(Calendar):
    function, field = "weekday", "day_of_week"
    names = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")


class Month(Calendar):
    function = field = "month"
    names = tuple(map(str, range(13)))  # months count from 1
