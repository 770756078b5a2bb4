"""A cheap stand-in for the Hessian, which makes L-BFGS and SGD take few passes.

The heaviest columns get a dense Hessian, from a sample of the rows. Each other column gets its
exact diagonal, and is taken to meet the rest as its term's light columns do on average. That
keeps the directions in which a term trades against the intercept, which a diagonal alone misses.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from dlr.arrays import Floats, Ints, Mask
from dlr.blocks.rows import Rows
from dlr.glm.cholesky import Cholesky
from dlr.glm.layout import Layout
from dlr.glm.objective import Groups, Objective, Point
from dlr.glm.sums import Sample

ALL_HEAVY = 2200  # columns; up to here a factor takes less time than a pass
HEAVY = 1200  # of a wider model, whose passes are set by its light columns
_ROWS_PER_COLUMN = 200  # puts the sample's eigenvalues within about 15%
_SPARSEST = 48  # one row in this many costs little beside a pass, and on many rows saves one
_MANY_TERMS = 64  # past this, the sample shrinks so that a sketch costs only a few passes
_BLAS_GAIN = 3  # plain numbers that cost as much as one such term
_ROUGH = 2  # times fewer rows, while the optimum is too far for precision to pay
_DEAR = 300  # columns, past which the size of the sample matters
_LEAST_ROWS = 100_000
_FEW_HITS = 8  # a column with fewer sampled rows may coincide with another by chance


@dataclass(frozen=True)
class Split:
    """Which columns are heavy. Each term's light ones share a pool, numbered after those."""

    heavy: Ints
    pools: list[slice]  # spans of the terms that have one
    is_plain: bool  # all are heavy, one-hot and common, so any sample does them justice
    terms: int  # a sampled row costs its square: one-hot terms with heavy columns, or their like
    places: Ints  # of each column in the dense matrix, and then of none

    @property
    def width(self) -> int:
        return len(self.heavy) + len(self.pools)


def split_columns(layout: Layout, active: Mask | None = None) -> Split:
    """Small terms are taken whole, since crosses lean on them; then the commonest columns.

    Under L1, the `active` columns come before all others.
    """
    priority = layout.counts.astype(float)
    priority[0] = np.inf
    for order in layout.orders:
        priority[order.span] = np.inf
    room = HEAVY
    for span in sorted(layout.spans, key=lambda span: span.stop - span.start):
        room -= span.stop - span.start
        if room < 0 or priority[span].min(initial=np.inf) < 1e-4 * layout.counts[0]:
            break
        priority[span] += layout.counts[0]
    terms = [span for span, one_hot in zip(layout.spans, layout.one_hot, strict=True) if one_hot]
    terms.sort(key=lambda span: -priority[span].max(initial=0))
    for span in terms[_MANY_TERMS:]:  # scattered over many terms, they would make every row dear
        priority[span] *= 1e-9
    if active is not None:
        priority[active] += 2 * layout.counts[0]
    most = max(HEAVY, int(np.isinf(priority).sum()))
    heavy = np.arange(layout.width)
    if layout.width > max(ALL_HEAVY, most):
        least = np.partition(priority, -most)[-most]
        above = np.flatnonzero(priority > least)
        heavy = np.sort([*above, *np.flatnonzero(priority == least)[: most - len(above)]])
    is_light = np.ones(layout.width, bool)
    is_light[heavy] = False
    pools = sorted((span for span in terms if is_light[span].any()), key=lambda span: span.start)
    places = np.full(layout.width + 1, len(heavy) + len(pools), np.uint16)
    for number, span in enumerate(pools):
        places[span] = len(heavy) + number
    places[heavy] = np.arange(len(heavy))
    places[np.flatnonzero(is_light & ~layout.free.any(axis=0))] = len(heavy) + len(pools)
    common = layout.counts[layout.free.any(axis=0)].min(initial=np.inf) / layout.counts[0]
    plain = all(layout.one_hot) and common * _sample_rows(layout.width) > 4 * _FEW_HITS
    ends = np.searchsorted(heavy, [(span.start, span.stop) for span in layout.spans]).reshape(-1, 2)
    varying = int(np.count_nonzero((ends[:, 1] > ends[:, 0]) & np.array(layout.one_hot, bool)))
    others = (
        span for span, one_hot in zip(layout.spans, layout.one_hot, strict=True) if not one_hot
    )
    values = sum(layout.counts[span][~is_light[span]].sum() for span in others) / layout.counts[0]
    varying += int(values) // _BLAS_GAIN
    plain = plain and not is_light.any() and varying <= _MANY_TERMS
    return Split(heavy, pools, plain, varying, places)


def coupled_size(has_kinks: bool) -> int:
    """Up to this many coefficients, classes share one matrix. Kinks suffer more without it."""
    return 2 * ALL_HEAVY if has_kinks else ALL_HEAVY


def _sample_rows(width: int) -> int:
    return max(_LEAST_ROWS, _ROWS_PER_COLUMN * width)


def sampling(objective: Objective, width: int, seed: int) -> Sample:
    """With several margins a sketch is rougher anyway, and dearer, so fewer rows will do."""
    rows = _sample_rows(width) // (1 if objective.family.margins == 1 or width <= _DEAR else 3)
    return Sample(max(1, min(objective.rows // rows, _SPARSEST)), 0, seed)


class Sketch:
    def __init__(
        self, objective: Objective, point: Point, split: Split, seed: int = 0, rough: bool = False
    ) -> None:
        """The point needs its diagonal, unless the split is plain."""
        self.objective, self.split = objective, split
        layout, heavy = objective.layout, split.heavy
        margins = objective.family.margins
        coupled = objective.family.coupled and margins * split.width <= coupled_size(
            objective.has_kinks
        )
        self.groups: Groups = objective.groups if coupled else tuple((k,) for k in range(margins))
        self.sample = sampling(objective, split.width, seed)
        every = self.sample.every
        if every > 1 and split.width > _DEAR:
            every = _ROUGH * every if rough else max(2, every * 2 // 3)
        if split.terms > _MANY_TERMS:
            every = max(every, min(split.terms // 8, objective.rows // (10 * split.width)))
        self.sample = replace(self.sample, every=every)
        curvature = objective.shaped(0 * point.coef if point.diagonal is None else point.diagonal)
        self.diagonal = curvature + objective.penalty.diagonal
        self.inverse = np.zeros_like(curvature)  # of the light columns; 0 for the others
        self.weights: Floats = np.zeros((margins, 0))
        self.shares: Floats = np.zeros((margins, 0))
        self.mass = self.reach = self.slack = np.zeros((margins, len(split.pools)))
        regroup = None
        if len(heavy) < layout.width:
            self._light(curvature)
            regroup = partial(Rows.regrouped, groups=split.places)
        scale = np.concatenate([layout.scale[heavy], np.ones(len(split.pools))])
        self.matrices = objective.grams(
            point.coef, "descent", self.groups, self.sample, regroup, scale
        )
        for group, matrix in zip(self.groups, self.matrices, strict=True):
            self._guard(matrix, group, curvature)
            objective.complete(matrix, group, heavy)

    @staticmethod
    def is_exact(objective: Objective, split: Split) -> bool:
        coupled = not objective.family.coupled or objective.size <= coupled_size(
            objective.has_kinks
        )
        whole = coupled and len(split.heavy) == objective.layout.width
        return (
            whole and split.terms <= _MANY_TERMS and sampling(objective, split.width, 0).every == 1
        )

    def _light(self, curvature: Floats) -> None:
        """With the light columns eliminated, each pool stands for their weighted mean."""
        layout, split = self.objective.layout, self.split
        np.divide(1, self.diagonal, out=self.inverse, where=layout.free & (self.diagonal > 0))
        self.inverse[:, split.heavy] = 0
        self.weights = curvature * (self.inverse > 0)
        self.mass, self.reach = np.empty((2, len(curvature), len(split.pools)))
        for number, span in enumerate(split.pools):
            self.mass[:, number] = self.weights[:, span].sum(axis=1) + 1e-100
            self.weights[:, span] /= self.mass[:, number, None]
        self.shares = self.weights * self.inverse
        for number, span in enumerate(split.pools):
            self.reach[:, number] = np.einsum(
                "kj,kj->k", self.weights[:, span], self.shares[:, span]
            )
        self.reach = np.maximum(self.reach, 1e-100)
        self.slack = np.maximum(1 / self.reach - self.mass, 0)

    def _guard(self, matrix: Floats, group: tuple[int, ...], curvature: Floats) -> None:
        """Where the sample saw too little of a column, a step along it would be far too long."""
        heavy, rows = self.split.heavy, list(group)
        added = np.zeros((len(group), self.split.width))
        added[:, len(heavy) :] = self.slack[rows]
        if self.sample.every > 1:
            exact = curvature[rows][:, heavy]
            seen = matrix.diagonal().reshape(added.shape)[:, : len(heavy)]
            hits = self.objective.layout.counts[heavy] / self.sample.every
            added[:, : len(heavy)] = np.maximum(
                exact - 1.5 * seen, exact * (hits < _FEW_HITS) / (2 + hits)
            )
        matrix[np.diag_indices(len(matrix))] += added.ravel()

    @cached_property
    def _factors(self) -> list[Cholesky]:
        return [Cholesky(matrix) for matrix in self.matrices]

    def solve(self, vector: Floats) -> Floats:
        """An estimate of the Hessian's inverse times the vector. Uses `matrices` up."""
        split, heavy = self.split, len(self.split.heavy)
        vector = self.objective.shaped(vector)
        alone = np.zeros_like(self.reach)  # each pool's mean, if nothing else moved
        for number, span in enumerate(split.pools):
            alone[:, number] = np.einsum("kj,kj->k", self.shares[:, span], vector[:, span])
        dense = np.hstack([vector[:, split.heavy], alone / self.reach])
        for group, factor in zip(self.groups, self._factors, strict=True):
            rows = list(group)
            dense[rows] = factor.solve(dense[rows].ravel()).reshape(len(rows), -1)
        solution = vector * self.inverse
        for span, pull in zip(
            split.pools, ((dense[:, heavy:] - alone) / self.reach).T, strict=True
        ):
            solution[:, span] += pull[:, None] * self.shares[:, span]
        solution[:, split.heavy] = dense[:, :heavy]
        return self.objective.settled(solution.ravel())
