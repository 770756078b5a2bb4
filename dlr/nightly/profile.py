"""What each day looks like: its rows, its target, and the spread of each term.

A block's own counts are taken once, when it is encoded, so a night need not look at old rows.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow.compute as pc

from dlr.arrays import Floats, Ints, or_ones, ordered_bits
from dlr.blocks.parts import Dense
from dlr.data.fragments import Fragment
from dlr.features.columns import Columns, as_rows
from dlr.features.encoder import Emphasis, Encoded
from dlr.features.tally import commonest
from dlr.features.values import MISSING
from dlr.model.fitted import Fitted

LEVELS = 32  # of a term that are followed one by one; more would mostly add noise
_MISSING, _OTHER = LEVELS, LEVELS + 1
CELLS = 2**13  # of a number: its sign, its exponent and four bits more


@dataclass(frozen=True)
class Counted:
    """One day of one block."""

    rows: float
    target: Floats  # the weight, and then the weighted sum of the target or of each class
    columns: Floats  # rows in each of the block's columns
    numbers: dict[int, tuple[Ints, Floats]]  # by column: cells of its values, and their rows


@dataclass(frozen=True)
class Profiled:
    """Wraps the encoding of a fragment, to add each block's counts."""

    encode: Callable[[Fragment], Iterator[Encoded]]
    emphasis: Emphasis  # undoes the sampling of negatives
    classes: int

    def __call__(self, fragment: Fragment) -> Iterator[Encoded]:
        for encoded in self.encode(fragment):
            encoded = replace(encoded, counts=encoded.block.totals(None).astype(np.float32))
            assert encoded.days is not None
            found = np.unique(encoded.days[: encoded.block.rows]).tolist()
            yield replace(encoded, profile={day: self._count(encoded, day) for day in found})

    def _count(self, encoded: Encoded, day: int) -> Counted:
        block, response = encoded.block, self.emphasis.response(encoded)
        if len(rows := np.flatnonzero(encoded.days == day)) < len(np.asarray(encoded.days)):
            block, response = block.take(rows), response.take(rows)
        each, mass = or_ones(response.emphasis, block.rows), or_ones(response.mass(), block.rows)
        target = (
            np.bincount(response.y, mass, self.classes) if self.classes > 2 else [response.y @ mass]
        )
        columns = encoded.counts
        if columns is None or block is not encoded.block or response.emphasis is not None:
            columns = block.totals(each).astype(np.float32)
        numbers = {
            span.start + j: _cells(x, each)
            for part, span in block.spans()
            if isinstance(part, Dense)
            for j, x in enumerate(part.values)
        }
        return Counted(each.sum(), np.array([mass.sum(), *target]), columns, numbers)


def _cells(values: Floats, weights: Floats) -> tuple[Ints, Floats]:
    """Numbered in the order of the values."""
    with np.errstate(over="ignore"):
        bits = (values.astype(np.float32) + np.float32(0)).view(np.int32)
    ordered = ordered_bits(bits) >> (33 - CELLS.bit_length())
    counts: Any = np.bincount(ordered + CELLS // 2, weights * ~np.isnan(values), CELLS)
    return np.flatnonzero(counts), counts[counts > 0]


@dataclass(frozen=True)
class Day:
    rows: float
    target: Floats
    levels: Floats  # (terms, LEVELS + 2)
    numbers: dict[int, Floats]  # by term: rows in each cell
    agreement: Floats  # sums for the correlation of predictions with the target

    def __add__(self, other: Day) -> Day:
        numbers: Any = {term: cells + other.numbers[term] for term, cells in self.numbers.items()}
        sums = (self.rows + other.rows, self.target + other.target, self.levels + other.levels)
        return Day(*sums, numbers, self.agreement + other.agreement)

    @property
    def rates(self) -> Floats:
        return self.target[1:] / self.target[0]

    @property
    def totals(self) -> list[float]:
        return [float(self.rows), *self.rates.tolist()]

    @property
    def correlation(self) -> float:
        """Averaged over the classes, where there are several."""
        y, p, yy, pp, yp = self.agreement[1:] / (self.agreement[0] + 1e-300)
        spread = np.sqrt(np.maximum((yy - y**2) * (pp - p**2), 0))
        return float(
            np.divide(yp - y * p, spread, out=np.zeros_like(y), where=spread > 1e-12).mean()
        )

    def missing_share(self, term: int) -> float:
        return float(self.levels[term, _MISSING] / self.rows)


class Calendar(dict[int, Day]):
    def __add__(self, other: Any) -> Calendar:
        return Calendar(
            self | {day: self[day] + new if day in self else new for day, new in other.items()}
        )

    def recurrence(self, term: int) -> float:
        """The share of the days on which a row's level occurs, averaged over the rows."""
        rows = np.array([day.levels[term] for day in self.values()])
        return float((rows > 0).mean(axis=0) @ rows.sum(axis=0) / rows.sum())


@dataclass(frozen=True)
class Profiler:
    """A block's days, in terms of a model's commonest levels."""

    columns: Columns
    numbers: tuple[int, ...] | None  # see Columns.place
    emphasis: Emphasis
    places: Ints  # of each slot in `Day.levels`, flattened
    model: Fitted | None = None
    new: frozenset[int] = frozenset()  # only these days are scored

    @staticmethod
    def of(
        columns: Columns, counts: Floats, numbers: tuple[int, ...] | None, emphasis: Emphasis
    ) -> Profiler:
        places = np.full(columns.slots, len(columns.terms) * (LEVELS + 2))
        for term, (_, _, span) in enumerate(columns):
            first, common = term * (LEVELS + 2), commonest(counts[span], LEVELS)
            places[span] = places[columns.width + term] = first + _OTHER
            places[span.start + common] = first + np.arange(len(common))
            places[columns.unseen(term)] = first + _OTHER
        return Profiler(columns, numbers, emphasis, places)

    def __call__(self, encoded: Encoded) -> Calendar:
        columns, size = self.columns, len(self.columns.terms) * (LEVELS + 2)
        slots, centres = columns.place(encoded, self.numbers)
        places, slopes = self.places[slots], {}
        for own, keys, run in encoded.runs():
            if (term := own if self.numbers is None else self.numbers[own]) >= 0:
                slopes[run.start] = term
                if keys.type == "string":
                    missing = pc.indices_nonzero(pc.equal(keys, MISSING)).to_numpy()
                    places[run][missing] = term * (LEVELS + 2) + _MISSING
        calendar = Calendar()
        for day, counted in encoded.profile.items():
            numbers: Any = {
                slopes[j]: np.bincount(cells[0], cells[1], CELLS)
                for j, cells in counted.numbers.items()
                if j in slopes
            }
            levels: Any = np.bincount(places, counted.columns, size + 1)[:size].reshape(
                -1, LEVELS + 2
            )
            agreement = np.zeros((6, len(counted.target) - 1))
            if day in self.new:
                agreement += self._agreement(
                    as_rows(encoded, self.emphasis.response(encoded), slots, centres), encoded, day
                )
            calendar[day] = Day(counted.rows, counted.target, levels, numbers, agreement)
        return calendar

    def _agreement(self, rows: Any, encoded: Encoded, day: int) -> Floats:
        assert self.model is not None
        with np.errstate(all="ignore"):
            p = np.atleast_2d(self.model.family.mean(rows.all_margins(self.model.effects)).T)
        p = p[-1:] if len(p) == 2 else p
        y = rows.response.y[None] if len(p) == 1 else rows.response.y == np.arange(len(p))[:, None]
        mass = or_ones(rows.response.mass(), rows.block.rows) * (encoded.days == day)
        return np.array([each @ mass for each in (np.ones_like(p), y, p, y * y, p * p, y * p)])
