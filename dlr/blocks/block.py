"""A block: some rows of the design matrix, in columns of its own."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np
import scipy

from dlr.arrays import Floats, Ints, or_ones
from dlr.blocks import kernels

TILE = 2**16  # margins at a time: they stay in the CPU's cache, and dwarf the cost of a call
_LEAST_TILE = 2**14  # rows
PAIRED_ROWS = 8192  # with fewer, filling the pairs' tables takes longer than they save
_TABLE = 4 * kernels.PAIRED_CELLS


def code_type(levels: int) -> type[np.unsignedinteger[Any]]:
    return np.uint8 if levels <= 2**8 else np.uint16 if levels <= 2**16 else np.uint32


class Part(Protocol):
    """Columns of one kind. `centres`, `coef` and `out` hold one value for each of them."""

    @property
    def width(self) -> int: ...

    @property
    def terms(self) -> float:
        """Values in a row."""

    def matvec(self, centres: Floats, low: int, coef: Floats, out: Floats) -> None: ...

    def rmatvec(
        self, centres: Floats, low: int, values: Floats, squared: bool, out: Floats
    ) -> None: ...

    def take(self, rows: Ints) -> Part: ...

    def to_csr(self, centres: Floats) -> scipy.sparse.csr_array: ...


@dataclass(frozen=True)
class OneHot:
    """Terms with exactly one level a row. They need no values and no row pointers."""

    codes: Ints  # (terms, rows)
    starts: Ints  # each term's first column, and then the width

    @property
    def width(self) -> int:
        return int(self.starts[-1])

    @property
    def terms(self) -> float:
        return len(self.starts) - 1

    def matvec(self, centres: Floats, low: int, coef: Floats, out: Floats) -> None:
        kernels.gather(self.codes, self.starts, low, coef, out)

    def rmatvec(
        self, centres: Floats, low: int, values: Floats, squared: bool, out: Floats
    ) -> None:
        kernels.scatter(self.codes, self.starts, low, values, out)

    def take(self, rows: Ints) -> OneHot:
        return OneHot(self.codes.take(rows, axis=1), self.starts)

    def to_csr(self, centres: Floats) -> scipy.sparse.csr_array:
        terms, rows = self.codes.shape
        columns = (self.codes.T + self.starts[:-1]).ravel()
        pointers = np.arange(rows + 1) * terms
        return scipy.sparse.csr_array(
            (np.ones(len(columns)), columns, pointers), (rows, self.width)
        )


@dataclass(frozen=True)
class Paired:
    """One-hot terms of few levels, two to a code. That halves the work of each product."""

    cells: Ints  # (terms / 2, rows): the first's code times the second's levels, plus its code
    starts: Ints  # as for `OneHot`

    @property
    def width(self) -> int:
        return int(self.starts[-1])

    @property
    def terms(self) -> float:
        return len(self.starts) - 1

    def matvec(self, centres: Floats, low: int, coef: Floats, out: Floats) -> None:
        kernels.gather_pairs(self.cells, self.starts, low, coef, np.empty(_TABLE), out)

    def rmatvec(
        self, centres: Floats, low: int, values: Floats, squared: bool, out: Floats
    ) -> None:
        kernels.scatter_pairs(self.cells, self.starts, low, values, np.empty(_TABLE), out)

    def take(self, rows: Ints) -> Part:
        taken = Paired(self.cells.take(rows, axis=1), self.starts)
        return taken if len(rows) >= PAIRED_ROWS else taken.apart()

    def apart(self) -> OneHot:
        codes = np.empty((2 * len(self.cells), self.cells.shape[1]), np.uint8)
        kernels.split_pairs(self.cells, self.starts, codes)
        return OneHot(codes, self.starts)

    def to_csr(self, centres: Floats) -> scipy.sparse.csr_array:
        return self.apart().to_csr(centres)


@dataclass(frozen=True)
class Dense:
    """Plain numbers. They are read less their centres, and NaN as 0."""

    values: Floats  # (columns, rows)

    @property
    def width(self) -> int:
        return len(self.values)

    terms = width

    def matvec(self, centres: Floats, low: int, coef: Floats, out: Floats) -> None:
        kernels.dense_gather(self.values, centres, low, coef, out)

    def rmatvec(
        self, centres: Floats, low: int, values: Floats, squared: bool, out: Floats
    ) -> None:
        kernels.dense_scatter(self.values, centres, low, values, squared, out)

    def take(self, rows: Ints) -> Dense:
        return Dense(self.values.take(rows, axis=1))

    def centred(self, centres: Floats, rows: slice = slice(None)) -> Floats:
        values = self.values[:, rows] - centres[:, None]
        values[np.isnan(values)] = 0
        return values

    def to_csr(self, centres: Floats) -> scipy.sparse.csr_array:
        return scipy.sparse.csr_array(self.centred(centres).T)


@dataclass(frozen=True)
class Sparse:
    """Any number of values a row. Never centred."""

    matrix: scipy.sparse.csr_array

    @property
    def width(self) -> int:
        return int(self.matrix.shape[1])

    @property
    def terms(self) -> float:
        return self.matrix.nnz / max(1, self.matrix.shape[0])

    def matvec(self, centres: Floats, low: int, coef: Floats, out: Floats) -> None:
        out += self.matrix @ coef

    def rmatvec(
        self, centres: Floats, low: int, values: Floats, squared: bool, out: Floats
    ) -> None:
        out += values @ (self.matrix.power(2) if squared else self.matrix)

    def take(self, rows: Ints) -> Sparse:
        return Sparse(self.matrix[rows])

    def to_csr(self, centres: Floats) -> scipy.sparse.csr_array:
        return self.matrix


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
        for part, span in self.spans() if coef[:, 1:64].any() or coef[:, 64:].any() else ():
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


def one_hot(codes: Sequence[Ints], levels: Sequence[int]) -> OneHot:
    stacked = np.stack(codes, dtype=code_type(max(levels)), casting="unsafe")
    return OneHot(stacked, np.cumsum([0, *levels]))


def paired(codes: Sequence[Ints], levels: Sequence[int]) -> Paired:
    """Of an even number of terms."""
    cells = np.empty((len(codes) // 2, len(codes[0])), np.uint16)
    for pair, out in enumerate(cells):
        first, second = (np.asarray(each, np.uint8) for each in codes[2 * pair : 2 * pair + 2])
        kernels.pair_up(first, second, levels[2 * pair + 1], out)
    return Paired(cells, np.cumsum([0, *levels]))
