"""The target, weight, offset and trials of each row."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dlr.arrays import Floats, Mask, uniform
from dlr.blocks.rows import Response
from dlr.data.fragments import Batch
from dlr.errors import InputError, listed
from dlr.features.tally import Tally
from dlr.features.values import MISSING, label, levels, numbers, require
from dlr.features.vocabulary import Labels

MAX_CLASSES = 1000
_PAIRS = [("false", "true"), ("0", "1"), ("-1", "1"), ("no", "yes")]
_SAMPLING = 1  # keeps this draw apart from others with the same seed
RANGES = {"poisson": (0.0, "at least 0"), "gamma": (math.ulp(0.0), "above 0")}


@dataclass(frozen=True)
class Target:
    column: str
    family: str
    classes: tuple[str, ...] = ()  # labels by class number; of two, the second is positive
    weight: str | None = None
    offset: str | None = None
    trials: str | None = None

    @property
    def has_classes(self) -> bool:
        return self.family in ("binomial", "multinomial") and self.trials is None

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(c for c in (self.column, self.weight, self.offset, self.trials) if c)

    def usable(self, batch: Batch) -> Batch:
        """Without the rows that have no target, or that count for nothing."""
        column = batch.table[self.column]
        if column.null_count or pa.types.is_floating(column.type):
            batch = keep(batch, ~np.asarray(pc.is_null(column, nan_is_null=True)))
        if self.trials:  # successes out of no trials are an error, not a row to skip
            successes, trials = numbers(batch, self.column), numbers(batch, self.trials)
            problem = f'is not from 0 to the row\'s "{self.trials}"'
            require(batch, self.column, ~((successes < 0) | (successes > trials)), problem)
        for name in filter(None, (self.weight, self.trials)):
            values = numbers(batch, name)
            role = "a weight" if name == self.weight else "a number of trials"
            require(batch, name, (values >= 0) & np.isfinite(values), f"can't be {role}")
            batch = keep(batch, values > 0)
        return batch

    def response(self, batch: Batch) -> Response:
        """Of usable rows."""
        trials = optional_numbers(batch, self.trials)
        y = self._class_numbers(batch) if self.has_classes else self._amounts(batch)
        weight = optional_numbers(batch, self.weight)
        return Response(y if trials is None else y / trials, weight, self.offsets(batch), trials)

    def offsets(self, batch: Batch) -> Floats | None:
        offset = optional_numbers(batch, self.offset)
        if self.offset and offset is not None:
            require(batch, self.offset, np.isfinite(offset), "can't be an offset")
        return offset

    def _amounts(self, batch: Batch) -> Floats:
        y = numbers(batch, self.column).astype(float)
        low, rule = RANGES.get(self.family, (-math.inf, "finite"))
        problem = f"a {self.family} target can't be: it must be {rule}"
        require(batch, self.column, np.isfinite(y) & (y >= low), problem)
        return y

    def _class_numbers(self, batch: Batch) -> Any:
        codes, names = levels(batch.table[self.column])
        places = Labels(pa.array(self.classes)).find(names)
        if pair := _usual_pair(self.classes):  # true, True and 1 are one answer
            second = int(self.classes[1].lower() == pair[1])
            spellings = {name: i ^ 1 ^ second for p in _PAIRS[:2] for i, name in enumerate(p)}
            spellings = (spellings if pair in _PAIRS[:2] else {}) | {
                name.lower(): i for i, name in enumerate(self.classes)
            }
            for code in np.flatnonzero(places < 0)[:MAX_CLASSES]:
                places[code] = spellings.get(names[code].as_py().lower(), -1)
        narrow: type[np.integer[Any]] = np.int8 if len(self.classes) < 128 else np.int16
        y = places.astype(narrow).take(codes)
        require(batch, self.column, y >= 0, f"is none of the classes {listed(self.classes)}")
        return y

    def with_classes(self, tally: Tally, order: Any, positive: str | None, origin: str) -> Target:
        """`order` sorts labels, as the column's levels would be."""
        tally = tally.merged()
        ranked = order(tally.keys)
        names, weights = tally.keys.take(ranked).to_pylist(), tally.weight[ranked]
        where = f'{origin}: the target "{self.column}"'
        if len(names) == 1:
            raise InputError(f"{where} has only one class, {names[0]}; there is nothing to learn")
        if len(names) > (2 if self.family == "binomial" else MAX_CLASSES):
            raise InputError(f"{where} {self._too_many(tally)}")
        if self.family == "multinomial":
            return replace(self, classes=tuple(names))
        if positive is not None:
            folded = {name.lower(): name for name in names}
            options = [
                positive,
                label(positive),
                folded.get(positive.lower()),
                _as_number(positive),
            ]
            positive, given = next((name for name in options if name in names), None), positive
            if positive is None:
                raise InputError(f"{where} has the values {listed(names)}, but not {given}")
        elif pair := _usual_pair(names):
            positive = next(name for name in names if name.lower() == pair[1])
        else:
            positive = names[int(weights[1] <= weights[0])]
        return replace(self, classes=tuple(sorted(names, key=positive.__eq__)))

    def _too_many(self, tally: Tally) -> str:
        top = np.argsort(-tally.rows, kind="stable")[:8]
        counts = ", ".join(
            f"{tally.keys[i]} ({tally.rows[i]:,.0f} row{'s' * (int(tally.rows[i]) != 1)})"
            for i in top
        )
        found = f"{'' if tally.exact else 'over '}{len(tally.keys):,} values"
        if self.family == "multinomial":
            return f"has {found}, past the limit of {MAX_CLASSES:,} classes"
        more = ", ..." if len(tally.keys) > len(top) else ""
        return f"has {found}, not two: {counts}{more}; correct them, or choose another --family"


def _usual_pair(names: Any) -> tuple[str, str] | None:
    folded = {name.lower() for name in names}
    return next((pair for pair in _PAIRS if folded == set(pair) and len(names) == 2), None)


def _as_number(text: str) -> str:
    try:
        return label(float(text))
    except ValueError:
        return MISSING


def optional_numbers(batch: Batch, name: str | None) -> Floats | None:
    return None if name is None else numbers(batch, name).astype(float)


def keep(batch: Batch, wanted: Mask) -> Batch:
    if wanted.all():
        return batch
    ends = np.concatenate([[0], np.cumsum(wanted)])[np.cumsum([0, *(n for _, n in batch.origins)])]
    origins = zip((name for name, _ in batch.origins), np.diff(ends).tolist(), strict=True)
    return Batch(batch.table.filter(wanted), batch.first, tuple(origins))


def sampled(batch: Batch, response: Response, rate: float, seed: int) -> Batch:
    """Every positive row, and a seeded share of the negative ones."""
    draws = uniform(batch.first + np.arange(len(response.y)), 4 * seed + _SAMPLING)
    return keep(batch, (response.y > 0) | (draws < rate))
