"""The search for crosses: all pairs of terms are scored in one pass."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np

from dlr.arrays import Floats, Ints
from dlr.blocks.gram import symmetrise
from dlr.blocks.rows import Rows
from dlr.features.bins import Bin
from dlr.features.crosses import Cross
from dlr.features.edges import quantile_cuts
from dlr.features.term import Term
from dlr.glm import sums
from dlr.glm.objective import Objective
from dlr.tuning.pairs import pair_gain, residual_weights
from dlr.workflows.prepare import Prepared

RESOLUTIONS = (3, 6, 12, 32)  # bins of a number inside a cross
_WIDTH = 2600  # levels of all the terms that are searched, for one margin
_MOST_LEVELS = 1200  # of one of them
MOST_ROWS = 2_000_000  # an effect that these can't show is too faint to matter
_MOST_CELLS = 6000
_ROWS_PER_CELL = 8


@dataclass(frozen=True)
class Side:
    """A term as the search sees it."""

    term: Term
    places: Ints  # of its levels, among `size`
    size: int
    views: list[tuple[int | None, Any]]  # a number of bins, and which of the `size` each holds


@dataclass(frozen=True)
class Found:
    sides: tuple[tuple[Term, int | None], ...]  # each term, with its number of bins
    gain: float
    ridge: float

    @property
    def columns(self) -> frozenset[str]:
        return frozenset(column for term, _ in self.sides for column in term.columns)


def _grouped(weights: Floats, intervals: int, bins: int) -> Ints:
    """Intervals gathered into bins of like weight. The levels after them stay apart."""
    cuts = quantile_cuts(weights[:intervals], bins)
    groups = np.searchsorted(cuts, np.arange(intervals), "right")
    return np.concatenate([groups, len(cuts) + 1 + np.arange(len(weights) - intervals)])


def _side(term: Term, weights: Floats) -> Side:
    if not isinstance(term, Bin):
        return Side(term, np.arange(len(weights)), len(weights), [(None, None)])
    places = _grouped(weights, term.intervals, RESOLUTIONS[-1])
    mass: Any = np.bincount(places, weights)
    intervals = int(places[term.intervals - 1]) + 1
    views: list[tuple[int | None, Any]] = []
    for bins in (bins for bins in RESOLUTIONS if bins < 0.8 * intervals):
        groups = _grouped(mass, intervals, bins)
        views.append((bins, (groups == np.arange(groups.max() + 1)[:, None]).astype(float)))
    return Side(term, places, len(mass), [*views, (RESOLUTIONS[-1], None)])


def _sides(
    prepared: Prepared, importance: list[float], margins: int, deep: bool
) -> dict[int, Side]:
    """The most important terms that fit. With `deep`, a cross of two may take a third term."""
    room, sides = _WIDTH / math.sqrt(margins), {}
    for number in np.argsort(importance, kind="stable")[::-1].tolist():
        term = prepared.columns.terms[number]
        weights = prepared.counts[1, prepared.columns.span(number)]
        crossable = not term.parts or (deep and isinstance(term, Cross) and len(term.parts) == 2)
        if term.one_hot and crossable and len(weights) > 1:
            side = _side(term, weights)
            if side.size <= min(room, _MOST_LEVELS):
                sides[number], room = side, room - side.size
    return dict(sorted(sides.items()))


def search(
    prepared: Prepared,
    objective: Objective,
    coef: Floats,
    importance: list[float],
    dispersion: float,
    deep: bool,
) -> list[Found]:
    """Every pair that is not crossed yet, at its best resolution, with the best first."""
    sides = _sides(prepared, importance, objective.family.margins, deep)
    starts = np.cumsum([0, *(side.size for side in sides.values())])
    groups = np.full(objective.layout.width + 1, starts[-1])
    for (number, side), start in zip(sides.items(), starts, strict=False):
        groups[prepared.columns.span(number)] = start + side.places
    if len(sides) < 2:
        return []
    every = -(-objective.rows // MOST_ROWS)
    cells = _cell_sums(objective, coef, groups, int(starts[-1]), sums.Sample(every))
    known = {frozenset(term.columns) for term in prepared.columns.terms if isinstance(term, Cross)}
    spans = [
        (side, slice(start, start + side.size))
        for side, start in zip(sides.values(), starts, strict=False)
    ]
    most, found = min(_MOST_CELLS, objective.rows / _ROWS_PER_CELL), []
    for (a, down), (b, across) in combinations(spans, 2):
        columns = (*a.term.columns, *b.term.columns)
        if len(set(columns)) == len(columns) <= 3 and frozenset(columns) not in known:
            found += _best(a, b, cells[:, down, across], dispersion, most)
    return sorted(found, key=lambda each: -each.gain)


def _best(a: Side, b: Side, cells: Floats, dispersion: float, most: float) -> list[Found]:
    options = []
    for i, (a_bins, down) in enumerate(a.views):
        rows = cells if down is None else down @ cells
        for j, (b_bins, across) in enumerate(b.views):
            if min(len(a.views), len(b.views)) == len(RESOLUTIONS) and abs(i - j) > 1:
                continue
            table = rows if across is None else rows @ across.T
            if np.count_nonzero(table[-1]) <= most:
                options.append(
                    Found(((a.term, a_bins), (b.term, b_bins)), *pair_gain(table, dispersion))
                )
    return sorted(options, key=lambda each: -each.gain)[:1]


def _cell_sums(
    objective: Objective, coef: Floats, groups: Ints, width: int, sample: sums.Sample
) -> Floats:
    count = 2 * objective.family.margins
    objective.make_room(8 * count * width**2)
    weights = partial(residual_weights, objective.family, objective.unscaled(coef))
    regroup, cells = partial(Rows.regrouped, groups=groups), np.empty((count, width, width))
    for panel, halves in objective.panels(weights, cells.shape, regroup, sample):
        cells[:, panel] = halves
    for half in cells:
        symmetrise(half)
    return cells
