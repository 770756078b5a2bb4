"""A block as a pass sees it: placed among the model's columns, beside its target."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import numpy as np
import scipy
from numpy.typing import NDArray

from dlr.arrays import Floats, Ints
from dlr.blocks import kernels
from dlr.blocks.block import Block


def product(*factors: Floats | None) -> Floats | None:
    given = [factor for factor in factors if factor is not None]
    return reduce(np.multiply, given) if given else None


def add_columns(columns: Ints, sums: Floats, out: Floats) -> None:
    for values, row in zip(sums, out, strict=True):
        kernels.add_at(columns, values, row)


@dataclass(frozen=True)
class Response:
    """What each row has besides its features. None stands for all ones, or all zeros."""

    y: NDArray[Any]  # a class's number, or the value; with trials, the share of successes
    weight: Floats | None = None  # how many times the row counts
    offset: Floats | None = None
    trials: Floats | None = None
    emphasis: Floats | None = None  # class weights, sampling and decay: weight, but not evidence

    def mass(self) -> Floats | None:
        """What the row's loss is multiplied by."""
        return product(self.weight, self.trials, self.emphasis)

    def take(self, rows: Ints | slice) -> Response:
        return Response(*(None if a is None else a[..., rows] for a in vars(self).values()))  # type: ignore[arg-type]


@dataclass(frozen=True)
class Rows:
    block: Block
    response: Response
    columns: Ints  # the model's column for each of the block's; past the last means none
    centres: Floats  # for each of the block's columns
    first: int = 0  # the number of its first row in the data

    def local(self, coef: Floats) -> Floats:
        """The model's coefficients (K, columns) in the block's own columns."""
        local = np.empty((len(coef), len(self.columns)))
        for values, out in zip(coef, local, strict=True):
            kernels.pick(self.columns, values, out)
        return local

    def spread(self, sums: Floats, width: int) -> Floats:
        """Sums for the block's columns, added up in the model's `width` columns."""
        out = np.zeros((len(sums), width))
        add_columns(self.columns, sums, out)
        return out

    def margins(self, local: Floats, tile: slice) -> Floats:
        margins = self.block.matvec(self.centres, local, tile)
        if self.response.offset is not None:
            margins += self.response.offset[..., tile]
        return margins

    def all_margins(self, coef: Floats) -> Floats:
        local = self.local(coef)
        tiles = [self.margins(local, tile) for tile in self.block.tiles(len(coef))]
        return np.concatenate([np.empty((len(coef), 0)), *tiles], axis=1)

    def take(self, rows: Ints) -> Rows:
        return replace(self, block=self.block.take(rows), response=self.response.take(rows))

    def regrouped(self, groups: Ints) -> Rows:
        """The same rows with model column j moved to `groups[j]`. The last entry is for none."""
        return replace(self, columns=groups.take(self.columns, mode="clip").astype(np.int32))

    def to_csr(self, width: int) -> scipy.sparse.csr_array:
        """The rows in the model's `width` columns."""
        kept = np.flatnonzero(self.columns < width)
        entries = (np.ones(len(kept)), (kept, self.columns[kept]))
        placement = scipy.sparse.csr_array(entries, shape=(len(self.columns), width))
        return self.block.to_csr(self.centres) @ placement
