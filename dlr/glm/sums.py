"""The partial sums that workers compute for a block. Coefficients are (K, columns)."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from dlr.arrays import Floats, or_ones, stride
from dlr.blocks.block import Block
from dlr.blocks.gram import add_half_gram, gram_cost
from dlr.blocks.rows import Rows, add_columns, product
from dlr.glm.family import Family, Pairs
from dlr.glm.partial import Listed, Pending, Sums

BlockSum = Callable[[Rows], Sums]
Passes = Callable[[BlockSum], Sums]  # adds a function's results over all the blocks


@dataclass(frozen=True)
class Sample:
    """One row of every `every`, from all the blocks."""

    every: int = 1
    turn: int = 0
    seed: int = 0

    def __call__(self, rows: Rows) -> Rows:
        if self.every == 1:
            return rows
        return rows.take(stride(rows.first, rows.block.rows, self.every, self.turn, self.seed))


@dataclass(frozen=True)
class Viewed:
    """A function of the rows as `view` shows them."""

    view: Callable[[Rows], Rows]
    function: BlockSum

    def __call__(self, rows: Rows) -> Sums:
        return self.function(self.view(rows))


def intercept_only(coef: Floats | None, rows: Rows) -> Rows:
    """The rows with all that `coef` explains moved into the offset."""
    offset = rows.response.offset if coef is None else rows.all_margins(coef)
    response = replace(rows.response, offset=offset)
    return Rows(
        Block(rows.block.rows, ()), response, np.zeros(1, np.int32), np.zeros(1), rows.first
    )


def constant_target(margin: float, rows: Rows) -> Rows:
    return replace(rows, response=replace(rows.response, y=np.full(rows.block.rows, margin)))


def without_emphasis(of_class: tuple[float, ...], rows: Rows) -> Rows:
    """The rows with class weights taken out again."""
    emphasis = product(rows.response.emphasis, 1 / np.array(of_class)[rows.response.y])
    return replace(rows, response=replace(rows.response, emphasis=emphasis))


def descent_curvature(family: Family, margin: Floats, y: Any, pairs: Pairs) -> Floats:
    """Observed curvature converges fastest; where it is not positive, the expected one serves."""
    observed = family.curvature(margin, y, pairs, observed=True)
    if family.link_name == family.links[0] or (observed > 0).all():
        return observed
    return np.where(observed > 0, observed, family.curvature(margin, y, pairs, observed=False))


@np.errstate(all="ignore")  # a trial step may overflow; its loss then says so
def gradient_sums(family: Family, coef: Floats, diagonal: bool, rows: Rows) -> Sums:
    """The loss, its gradient and, if asked for, the diagonal of its Hessian."""
    block, local, mass = rows.block, rows.local(coef), rows.response.mass()
    own = tuple((k, k) for k in range(len(coef)))
    sums = np.zeros((1 + diagonal, *local.shape))
    total = 0.0
    for tile in block.tiles(len(coef)):
        margin, y = rows.margins(local, tile), rows.response.y[tile]
        loss, gradient = family.loss(margin, y)
        total += float(loss.sum() if mass is None else loss @ mass[tile])
        weighted = gradient if mass is None else gradient * mass[tile]
        block.rmatvec(rows.centres, weighted, tile, sums[0])
        if diagonal:
            curvature = descent_curvature(family, margin, y, own)
            weighted = curvature if mass is None else curvature * mass[tile]
            block.rmatvec(rows.centres, weighted, tile, sums[1], squared=True)
    return Sums((np.array([total]), *(_spread(rows, each, coef.shape) for each in sums)))


def _spread(rows: Rows, sums: Floats, shape: tuple[int, ...]) -> Floats | Pending:
    addition = partial(add_columns, rows.columns, sums)
    return Pending(shape, (addition,), sums.nbytes + rows.columns.nbytes).if_small()


@np.errstate(all="ignore")
def gram_weights(family: Family, coef: Floats, pairs: Pairs, kind: str, rows: Rows) -> Floats:
    """W of XᵀWX. Its kinds: for descent, observed, expected, or the outer product of scores."""
    margin, response = rows.all_margins(coef), rows.response
    if kind == "scores":
        each = or_ones(product(response.trials, response.emphasis), len(response.y))
        scores = family.loss(margin, response.y)[1] * each
        times = or_ones(response.weight, len(each))
        return np.array([scores[a] * scores[b] * times for a, b in pairs])
    if kind == "descent":
        curvature = descent_curvature(family, margin, response.y, pairs)
    else:
        curvature = family.curvature(margin, response.y, pairs, observed=kind == "observed")
    mass = response.mass()
    return curvature if mass is None else curvature * mass


def gram_sums(
    weights: Callable[[Rows], Floats],
    regroup: Callable[[Rows], Rows] | None,
    width: int,
    panel: slice,
    rows: Rows,
) -> Sums:
    """With one more row and column, as `add_half_gram` has them."""
    placed, each = rows if regroup is None else regroup(rows), weights(rows)
    shape = len(each), panel.stop - panel.start + 1, width + 1
    addition = partial(add_half_gram, placed, each, panel)
    return Sums((Pending(shape, (addition,), len(each) * gram_cost(placed.block)).if_small(),))


@np.errstate(all="ignore")
def closing_sums(family: Family, coef: Floats, rows: Rows, null: Floats | None = None) -> Sums:
    """The loss, Pearson's statistic, the log likelihood's constant, and the loss of `null`."""
    response, local = rows.response, rows.local(coef)
    mass, sums = or_ones(response.mass(), rows.block.rows), np.zeros(4)
    for tile in rows.block.tiles(len(coef)):
        margin, part = rows.margins(local, tile), response.take(tile)
        sums[0] += family.loss(margin, part.y)[0] @ mass[tile]
        if family.has_dispersion:
            mean = family.mean(margin)
            sums[1] += ((part.y - mean) ** 2 / family.variance(mean)) @ mass[tile]
        if (constant := family.constant(part)) is not None:
            sums[2] += constant @ mass[tile]
        if null is not None:
            margin[:] = null if part.offset is None else null + part.offset
            sums[3] += family.loss(margin, part.y)[0] @ mass[tile]
    return Sums((sums,))


def listed_rows(coef: Floats, rows: Rows) -> Sums:
    """For one margin: what `coef` adds to it, and the offset, target and mass."""
    response, count = rows.response, rows.block.rows
    offset = np.zeros(count) if response.offset is None else response.offset.ravel()
    added = rows.all_margins(coef)[0] - offset
    return Listed((added, offset, response.y, or_ones(response.mass(), count)))


def offset_sums(rows: Rows) -> Sums:
    """The mass, and the mass times the offset."""
    mass = or_ones(rows.response.mass(), rows.block.rows)
    return Sums((np.array([mass.sum(), mass @ np.asarray(rows.response.offset)]),))


def count_sums(width: int, rows: Rows) -> Sums:
    """The rows and the mass in each column of indicators; for others, their sums of squares."""
    ones = np.ones(rows.block.rows)
    values = np.array([ones, or_ones(rows.response.mass(), len(ones))])
    return Sums((rows.spread(rows.block.column_sums(rows.centres, values, True), width),))


def probe_sums(width: int, rows: Rows) -> Sums:
    """Each column times the same random values: equal results mean equal columns."""
    values = np.random.default_rng(rows.first).standard_normal((1, rows.block.rows))
    return Sums((rows.spread(rows.block.column_sums(rows.centres, values), width),))
