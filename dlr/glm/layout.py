"""What solvers know of the model's columns, and the penalty on them."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import scipy

from dlr.arrays import Floats, Mask


@dataclass(frozen=True)
class Order:
    """Columns whose coefficients may only rise (sign 1) or only fall (sign -1)."""

    span: slice
    sign: int
    anchor: int  # the column that the others are measured from: the fixed one, if any is


@dataclass(frozen=True)
class Layout:
    """Column 0 is the intercept. Solvers work on each column divided by its `scale`."""

    spans: tuple[slice, ...]  # of each term
    one_hot: tuple[bool, ...]
    counts: Floats  # rows in each column
    scale: Floats
    free: Mask  # (K, columns); the others stay at 0
    # Columns v with Xv = 0, such as a term's levels less the intercept. The data can't see
    # them, so their best values follow from the penalty alone.
    ties: scipy.sparse.csc_array
    orders: tuple[Order, ...] = ()

    @property
    def width(self) -> int:
        return len(self.counts)

    def without(self, fixed: Mask) -> Layout:
        """With more columns held at 0."""
        intact = fixed.any(axis=0) @ abs(self.ties) == 0
        return replace(self, free=self.free & ~fixed, ties=self.ties[:, np.flatnonzero(intact)])

    @cached_property
    def all_free(self) -> bool:
        return bool(self.free.all())

    @cached_property
    def is_scaled(self) -> bool:
        return bool((self.scale != 1).any())


@dataclass(frozen=True)
class Penalty:
    """βᵀ(diag(ridge) + smooth)β / 2 + Σ lasso·|β|, the same for each margin."""

    ridge: Floats
    lasso: Floats | None = None
    smooth: scipy.sparse.csr_array | None = None

    def gradient(self, coef: Floats) -> Floats:
        """Of the quadratic part. Coefficients are (K, columns)."""
        ridge = self.ridge * coef
        return ridge if self.smooth is None else ridge + coef @ self.smooth

    def absolute(self, coef: Floats) -> float:
        return 0.0 if self.lasso is None else float((np.abs(coef) @ self.lasso).sum())

    def value(self, coef: Floats) -> float:
        return float(np.vdot(coef, self.gradient(coef))) / 2 + self.absolute(coef)

    @cached_property
    def diagonal(self) -> Floats:
        return self.ridge if self.smooth is None else self.ridge + self.smooth.diagonal()

    def matrix(self) -> scipy.sparse.csr_array:
        ridge = scipy.sparse.diags_array(self.ridge, format="csr")
        return ridge if self.smooth is None else ridge + self.smooth

    def add_to(self, hessian: Floats, columns: Any = slice(None)) -> None:
        """Add the quadratic part's Hessian over some columns to the top left of a matrix."""
        ridge = self.ridge[columns]
        hessian[np.diag_indices(len(ridge))] += ridge
        if self.smooth is not None:
            entries = self.smooth[columns][:, columns].tocoo()
            hessian[entries.row, entries.col] += entries.data
