"""A block: some rows of the design matrix, in columns of its own."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import scipy

from dlr.arrays import Floats, Ints, or_ones
from dlr.blocks.parts import Dense, Paired, Part, Sparse

TILE = 2**16  # margins at a time: they stay in the CPU's cache, and dwarf the cost of a call
_LEAST_TILE = 2**14  # rows


@dataclass(frozen=True)
class Block:
    """Parts side by side, after a first column of ones for the intercept."""

    rows: int
    parts: tuple[Part, ...]

    @property
    def width(self) -> int:
        return 1 + sum(part.width for part in self.parts)

    @property
    def is_sparse(self) -> bool:
        return any(isinstance(part, Sparse) for part in self.parts)

    def spans(self) -> Iterator[tuple[Part, slice]]:
        start = 1
        for part in self.parts:
            yield part, slice(start, start + part.width)
            start += part.width

    def tiles(self, margins: int) -> list[slice]:
        """The runs of rows to work on. SciPy's products can only take all rows at once."""
        size = max(self.rows, 1) if self.is_sparse else max(TILE // margins, _LEAST_TILE)
        return [slice(low, min(low + size, self.rows)) for low in range(0, self.rows, size)]

    def matvec(self, centres: Floats, coef: Floats, tile: slice) -> Floats:
        """Margins (K, rows of the tile) from coefficients (K, width)."""
        margins = np.empty((len(coef), tile.stop - tile.start))
        margins[:] = coef[:, :1]
        # Every fit starts from slopes of zero. The first few usually show that these are not.
        if not (coef[:, 1:64].any() or coef[:, 64:].any()):
            return margins
        for part, span in self.spans():
            for slopes, out in zip(coef, margins, strict=True):
                part.matvec(centres[span], tile.start, slopes[span], out)
        return margins

    def rmatvec(
        self, centres: Floats, values: Floats, tile: slice, out: Floats, squared: bool = False
    ) -> None:
        """Add values (K, rows of the tile) times the columns, or their squares, to `out`."""
        out[:, 0] += values.sum(axis=1)
        for part, span in self.spans():
            for row, sums in zip(np.ascontiguousarray(values), out, strict=True):
                part.rmatvec(centres[span], tile.start, row, squared, sums[span])

    def column_sums(self, centres: Floats, values: Floats, squared: bool = False) -> Floats:
        """`rmatvec` over all the rows."""
        out = np.zeros((len(values), self.width))
        for tile in self.tiles(len(values)):
            self.rmatvec(centres, values[:, tile], tile, out, squared)
        return out

    def totals(self, weights: Floats | None) -> Floats:
        """The weight of the rows in each column. A dense column has them all."""
        weights = or_ones(weights, self.rows)
        totals = np.full(self.width, weights.sum())
        for part, span in self.spans():
            if not isinstance(part, Dense):
                alone = Block(self.rows, (part,))
                totals[span] = alone.column_sums(np.zeros(alone.width), weights[None])[0, 1:]
        return totals

    def take(self, rows: Ints) -> Block:
        return replace(self, rows=len(rows), parts=tuple(part.take(rows) for part in self.parts))

    def unpaired(self) -> Block:
        """For those who need each term's own codes."""
        parts = (part.apart() if isinstance(part, Paired) else part for part in self.parts)
        return Block(self.rows, tuple(parts))

    def to_csr(self, centres: Floats) -> scipy.sparse.csr_array:
        ones = scipy.sparse.csr_array(np.ones((self.rows, 1)))
        pieces = [part.to_csr(centres[span]) for part, span in self.spans()]
        return scipy.sparse.hstack([ones, *pieces], format="csr")
