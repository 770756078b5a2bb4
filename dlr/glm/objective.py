"""The penalised loss over all the blocks: the driver's side of a pass.

Solvers see one flat vector: each margin's coefficients in turn, on scaled columns.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import combinations_with_replacement

import numpy as np
import scipy

from dlr.arrays import Floats, Ints
from dlr.blocks.gram import symmetrise
from dlr.blocks.rows import Rows
from dlr.glm import sums
from dlr.glm.cholesky import Cholesky
from dlr.glm.family import Family
from dlr.glm.layout import Layout, Penalty
from dlr.glm.sums import Passes, Sample, Viewed

PANEL_BYTES = 40 << 20  # of a Hessian at a time, since each task holds several partial sums
_MOST_PANELS = 64
Groups = tuple[tuple[int, ...], ...]  # of margins, whose coefficients share a Hessian
ALL_ROWS = Sample()


@dataclass(frozen=True)
class Point:
    coef: Floats
    value: float  # with the whole penalty
    gradient: Floats  # without the lasso
    diagonal: Floats | None = None  # of the loss's Hessian
    measured: bool = True  # by a pass of its own


@dataclass
class Hessian:
    """The factored Hessian: one matrix for each group of margins."""

    factors: list[Cholesky]

    def solve(self, vector: Floats) -> Floats:
        parts = np.split(vector, len(self.factors))
        return np.concatenate([f.solve(part) for f, part in zip(self.factors, parts, strict=True)])


def panel_rows(width: int, pairs: int, height: int | None = None) -> int:
    height = height or width
    return min(height, max(1, PANEL_BYTES // (8 * width * pairs), -(-height // _MOST_PANELS)))


@dataclass
class Objective:
    over_blocks: Passes
    family: Family
    layout: Layout
    penalty: Penalty
    rows: int
    make_room: Callable[[float], None] = lambda _: None  # for more bytes on the driver
    passes: float = field(default=0, init=False)

    @property
    def size(self) -> int:
        return self.layout.free.size

    @property
    def groups(self) -> Groups:
        every = tuple(range(self.family.margins))
        return (every,) if self.family.coupled else tuple((k,) for k in every)

    @property
    def is_overparametrised(self) -> bool:
        """Whether adding one vector to every class's coefficients changes no probability."""
        return self.family.coupled and bool(self.layout.free[0, 0])

    @property
    def has_kinks(self) -> bool:
        return self.penalty.lasso is not None or bool(self.layout.orders)

    def shaped(self, flat: Floats) -> Floats:
        return flat.reshape(self.layout.free.shape)

    def unscaled(self, flat: Floats, power: int = 1) -> Floats:
        shaped = self.shaped(flat)
        return shaped / self.layout.scale**power if self.layout.is_scaled else shaped

    def at(self, coef: Floats, diagonal: bool = False, sample: Sample = ALL_ROWS) -> Point:
        """One pass; or with a sample, an unbiased estimate for a share of a pass."""
        function = partial(sums.gradient_sums, self.family, self.unscaled(coef), diagonal)
        loss, *arrays = self.over_blocks(Viewed(sample, function)).arrays
        self.passes += 1 / sample.every
        if sample.every > 1:
            loss, arrays = loss * sample.every, [array * sample.every for array in arrays]
        shaped = self.shaped(coef)
        pull = self.penalty.gradient(shaped)
        value = float(loss[0] + np.vdot(shaped, pull) / 2) + self.penalty.absolute(shaped)
        pull += self.unscaled(arrays[0])
        if not self.layout.all_free:
            pull *= self.layout.free
        curvature = self.unscaled(arrays[1], 2).ravel() if diagonal else None
        return Point(coef, value if np.isfinite(value) else np.inf, pull.ravel(), curvature)

    def grams(
        self,
        coef: Floats,
        kind: str,
        groups: Groups,
        sample: Sample = ALL_ROWS,
        regroup: Callable[[Rows], Rows] | None = None,
        scale: Floats | None = None,
    ) -> list[Floats]:
        """XᵀWX for each group, on scaled columns. `regroup` comes with its columns' `scale`."""
        scale = self.layout.scale if scale is None else scale
        width = len(scale)
        matrices: list[Floats] = [np.empty((len(group) * width,) * 2) for group in groups]
        cells = {
            (a, b): matrix.reshape(len(group), width, len(group), width)[
                a - group[0], :, b - group[0]
            ]
            for group, matrix in zip(groups, matrices, strict=True)
            for a in group
            for b in group
        }
        pairs = tuple(pair for g in groups for pair in combinations_with_replacement(g, 2))
        weights = partial(sums.gram_weights, self.family, self.unscaled(coef), pairs, kind)
        for panel, halves in self.panels(weights, (len(pairs), width, width), regroup, sample):
            for pair, half in zip(pairs, halves, strict=True):
                np.multiply(half, sample.every, out=cells[pair][panel])
        for a, b in pairs:
            symmetrise(cells[a, b])
            if self.layout.is_scaled:
                cells[a, b] /= scale
                cells[a, b] /= scale[:, None]
            if a != b:
                cells[b, a][:] = cells[a, b]
        return matrices

    def panels(
        self,
        weights: Callable[[Rows], Floats],
        shape: tuple[int, ...],
        regroup: Callable[[Rows], Rows] | None,
        sample: Sample = ALL_ROWS,
    ) -> Iterator[tuple[slice, Floats]]:
        """Some rows at a time of the halves that `add_half_gram` makes. Each takes a pass."""
        count, height, width = shape
        step = panel_rows(width, count, height)
        for low in range(0, height, step):
            panel = slice(low, min(low + step, height))
            function = partial(sums.gram_sums, weights, regroup, width, panel)
            yield panel, self.over_blocks(Viewed(sample, function)).arrays[0][:, :-1, :-1]

    def hessian(self, coef: Floats, kind: str = "descent") -> Hessian:
        return self.factored(self.grams(coef, kind, self.groups))

    def factored(self, grams: list[Floats]) -> Hessian:
        """Takes the matrices over."""
        for group, matrix in zip(self.groups, grams, strict=True):
            self.complete(matrix, group, np.arange(self.layout.width))
        return Hessian([Cholesky(matrix) for matrix in grams])

    def complete(self, gram: Floats, group: tuple[int, ...], columns: Ints) -> None:
        """Add the penalty and pin the fixed columns. Each margin's part begins with `columns`."""
        width = len(gram) // len(group)
        for place, margin in enumerate(group):
            self.penalty.add_to(gram[place * width :, place * width :], columns)
            fixed = place * width + np.flatnonzero(~self.layout.free[margin, columns])
            gram[fixed], gram[:, fixed] = 0, 0
            gram[fixed, fixed] = 1
        if self.is_overparametrised and len(group) > 1:  # holds the sum of the intercepts still
            gram[::width, ::width] += gram[::width, ::width].max()

    def settled(self, flat: Floats) -> Floats:
        """The same margins for the least quadratic penalty. It is linear, and a projection."""
        coef = self.shaped(flat)
        if self.is_overparametrised:
            coef = coef - coef.mean(axis=0)
        if self._ties is not None:
            pull = self.layout.ties.T @ self.penalty.gradient(coef).T
            coef = coef - (self.layout.ties @ self._ties(pull)).T
        return coef.ravel()

    @cached_property
    def _ties(self) -> Callable[[Floats], Floats] | None:
        ties = self.layout.ties
        if not ties.shape[1]:
            return None

        normal = ties.T @ (self.penalty.matrix() @ ties)
        slack = scipy.sparse.diags_array(
            1e-10 * normal.diagonal() + 1e-300
        )  # some ties imply others
        return scipy.sparse.linalg.splu((normal + slack).tocsc()).solve
