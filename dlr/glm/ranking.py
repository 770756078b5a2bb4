"""A mergeable histogram of margins, and the curves and areas that follow from it.

Cells are the margins' own floating-point values, less as many low bits as it takes to stay
within a set number of cells. So it is exact on small data, no outlier or scale can blur it, and
it comes out the same however the rows are cut.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dlr.arrays import Floats, Ints, ordered_bits

CELLS = 2**16  # puts the areas within about 1e-5


@dataclass(frozen=True)
class Ranking:
    keys: Ints  # rising
    sums: Floats  # (3, cells): weight, weight × target, weight × prediction
    dropped: int  # low bits
    cells: int

    @staticmethod
    def of(scores: Floats, sums: Floats, cells: int = CELLS) -> Ranking:
        keys = ordered_bits((scores + 0.0).view(np.int64))
        if len(keys) > cells:
            # A plain sort is much faster than argsort, so each row's number rides in low bits
            # that a full histogram drops anyway.
            bits = len(keys).bit_length()
            packed = keys >> bits << bits | np.arange(len(keys))
            packed.sort()
            coarse = packed >> bits
            if np.count_nonzero(coarse[1:] != coarse[:-1]) >= cells:
                return Ranking._gathered(coarse, packed & (2**bits - 1), sums, bits, cells)
        order = np.argsort(keys)
        return Ranking._gathered(keys[order], order, sums, 0, cells)

    def __add__(self, other: Ranking) -> Ranking:
        dropped = max(self.dropped, other.dropped)
        keys = np.concatenate([side.keys >> (dropped - side.dropped) for side in (self, other)])
        order, sums = np.argsort(keys, kind="stable"), np.hstack([self.sums, other.sums])
        return Ranking._gathered(keys[order], order, sums, dropped, min(self.cells, other.cells))

    def within(self, cells: int) -> Ranking:
        if cells >= self.cells:
            return self
        order = np.arange(len(self.keys))
        return Ranking._gathered(self.keys, order, self.sums, self.dropped, cells)

    @staticmethod
    def _gathered(keys: Ints, order: Ints, sums: Floats, dropped: int, cells: int) -> Ranking:
        """`keys` are sorted, and `order` gives the place of each in `sums`."""
        changes = (keys[1:] ^ keys[:-1]).view(np.uint64)
        more = 0
        if len(changes) >= cells:  # the bits below the `cells`-th largest change must go
            more = int(np.partition(changes, -cells)[-cells]).bit_length()
        starts = np.flatnonzero(
            np.concatenate([[True], changes >> np.uint64(more) > 0])[: len(keys)]
        )
        sums = np.add.reduceat(sums.take(order, axis=1), starts, axis=1) if len(keys) else sums
        return Ranking(keys[starts] >> more, sums, dropped + more, cells)

    @cached_property
    def running(self) -> Floats:
        """The sums over the k highest cells, for k from 0."""
        return np.hstack([np.zeros((3, 1)), np.cumsum(self.sums[:, ::-1], axis=1)])

    @property
    def floors(self) -> Floats:
        """The lowest score of each cell, highest cell first."""
        return ordered_bits(self.keys[::-1] << self.dropped).view(np.float64)

    @property
    def ceilings(self) -> Floats:
        return ordered_bits(((self.keys[::-1] + 1) << self.dropped) - 1).view(np.float64)

    @property
    def is_two_sided(self) -> bool:
        weight, positive = self.sums[:2]
        return bool((positive > 0).any() and (weight > positive).any())

    def roc(self) -> tuple[Floats, Floats]:
        """False and true positive rates."""
        weight, positive = self.running[:2]
        return (weight - positive) / (weight - positive)[-1], positive / positive[-1]

    def precision_recall(self) -> tuple[Floats, Floats]:
        weight, positive = self.running[:2, 1:]
        return positive / weight, positive / positive[-1]

    def areas(self) -> dict[str, float | None]:
        if not self.is_two_sided:
            return dict.fromkeys(["auc", "gini", "average_precision", "ks"])
        false, true = self.roc()
        auc = float(np.diff(false) @ (true[1:] + true[:-1]) / 2)
        return {
            "auc": auc,
            "gini": 2 * auc - 1,
            "average_precision": float(np.diff(true) @ self.precision_recall()[0]),
            "ks": float(np.abs(true - false).max()),
        }

    def slices(self, count: int) -> Floats:
        """The sums over `count` slices of equal weight, highest first. Ties are shared out."""
        ends = np.linspace(0, self.running[0, -1], count + 1)
        return np.diff([np.interp(ends, self.running[0], row) for row in self.running], axis=1)
