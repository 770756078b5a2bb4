"""The ways to store some of a block's columns."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import scipy

from dlr.arrays import Floats, Ints
from dlr.blocks import dense_kernels, kernels

PAIRED_ROWS = 8192  # with fewer, filling the pairs' tables takes longer than they save
PAIRED_CELLS = 2**12  # of a pair of terms: four such tables stay near the CPU
_PLACES = np.arange(5) * PAIRED_CELLS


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


class _Levels:
    starts: Ints

    @property
    def width(self) -> int:
        return int(self.starts[-1])

    @property
    def terms(self) -> float:
        return len(self.starts) - 1


@dataclass(frozen=True)
class OneHot(_Levels):
    """Terms with exactly one level a row. They need no values and no row pointers."""

    codes: Ints  # (terms, rows)
    starts: Ints  # each term's first column, and then the width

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
class Paired(_Levels):
    """One-hot terms of few levels, two to a code. That halves the work of each product."""

    cells: Ints  # (terms / 2, rows): the first's code times the second's levels, plus its code
    starts: Ints  # as for `OneHot`

    def matvec(self, centres: Floats, low: int, coef: Floats, out: Floats) -> None:
        kernels.gather_pairs(
            self.cells, self.starts, low, coef, np.empty(_PLACES[-1]), _PLACES, out
        )

    def rmatvec(
        self, centres: Floats, low: int, values: Floats, squared: bool, out: Floats
    ) -> None:
        kernels.scatter_pairs(
            self.cells, self.starts, low, values, np.empty(_PLACES[-1]), _PLACES, out
        )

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
        dense_kernels.dense_gather(self.values, centres, low, coef, out)

    def rmatvec(
        self, centres: Floats, low: int, values: Floats, squared: bool, out: Floats
    ) -> None:
        dense_kernels.dense_scatter(self.values, centres, low, values, squared, out)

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
