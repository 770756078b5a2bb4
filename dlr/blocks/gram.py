"""XᵀWX of a block, in the model's columns."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from dlr.arrays import Floats, Ints
from dlr.blocks import kernels
from dlr.blocks.block import Block
from dlr.blocks.parts import Dense, OneHot
from dlr.blocks.rows import Rows

MAX_WIDTH = 2**16 - 1  # columns are numbered in 16 bits here; such a matrix takes 34 GB
_DENSE_TILE = 4096  # rows of centred float64 columns that stay in cache for BLAS


def add_half_gram(rows: Rows, weights: Floats, panel: slice, out: Floats) -> None:
    """Add rows `panel` of matrices U, one for each row of `weights`, such that U + Uᵀ = XᵀWX.

    Each pair of terms is counted once, in one triangle or the other. Adding the transpose is
    left to the end of the pass, where it is done once. Each matrix of `out` has one more row
    and column, which take what is unwanted.
    """
    if not rows.block.rows:
        return
    height, width = (size - 1 for size in out.shape[1:])
    down = across = np.minimum(rows.columns, width)
    if panel != slice(0, width):
        inside = (rows.columns >= panel.start) & (rows.columns < panel.stop)
        down = np.where(inside, rows.columns - panel.start, height)
    if rows.block.is_sparse:
        matrix = rows.to_csr(max(width, panel.stop))
        left, matrix = matrix[:, panel].T.tocsr(), matrix[:, :width]
        for weight, half in zip(weights, out, strict=True):
            half[:height, :width] += (left.multiply(weight / 2).tocsr() @ matrix).toarray()
    else:
        rows = replace(rows, block=rows.block.unpaired())
        _add_one_hot(rows, weights, down, across, out)
        _add_dense(rows, weights, down, across, out)


def gram_cost(block: Block) -> float:
    """The bytes that its rows take, and those that could be cleared in the time of its pairs."""
    terms = sum(part.terms for part in block.parts)
    return block.rows * (terms**2 / 3 + 8 * terms + 40) + 12 * block.width


def _add_one_hot(rows: Rows, weights: Floats, down: Ints, across: Ints, out: Floats) -> None:
    """Pairs of one-hot terms, and the intercept with each of them and with itself."""
    parts = [(part, span) for part, span in rows.block.spans() if isinstance(part, OneHot)]

    def placed(columns: Ints) -> Ints:
        narrow, done = columns.astype(np.uint16), 0
        codes = np.empty((sum(len(part.codes) for part, _ in parts), rows.block.rows), np.uint16)
        for part, span in parts:
            kernels.renumber(part.codes, part.starts, narrow[span], codes[done:])
            done += len(part.codes)
        return codes

    right = placed(across)
    left = right if down is across else placed(down)
    # A term that is pooled whole is a column of ones like the intercept, and needs no pairs.
    same = (np.ptp(right, axis=1) == 0) & (np.ptp(left, axis=1) == 0)
    wide = np.bincount([across[0], *right[same, 0]], minlength=out.shape[2])
    tall, times = np.unique([down[0], *left[same, 0]], return_counts=True)
    if same.any():
        left, right = left[~same], right[~same]
    for weight, half in zip(weights, out, strict=True):
        kernels.count_pairs(left, right, weight, half)
        sums = wide * (weight.sum() / 2)
        kernels.scatter(right, np.zeros(len(right), np.int64), 0, weight, sums)
        half[tall] += times[:, None] * sums


def _add_dense(rows: Rows, weights: Floats, down: Ints, across: Ints, out: Floats) -> None:
    """Dense columns with the intercept, with the one-hot terms and with each other."""
    block = rows.block
    dense = [(part, span) for part, span in block.spans() if isinstance(part, Dense)]
    own = np.array([j for _, span in dense for j in range(span.start, span.stop)], np.intp)
    if (down[own] == out.shape[1] - 1).all():
        return
    sums = np.zeros((len(weights), len(own), block.width))
    squares = np.zeros((len(weights), len(own), len(own)))
    for low in range(0, block.rows, _DENSE_TILE):
        tile = slice(low, low + _DENSE_TILE)
        values = np.concatenate([part.centred(rows.centres[span], tile) for part, span in dense])
        for weight, products, square in zip(weights, sums, squares, strict=True):
            weighted = values * weight[tile]
            square += weighted @ values.T
            products[:, 0] += weighted.sum(axis=1)
            for part, span in block.spans():
                if isinstance(part, OneHot):
                    for column, target in zip(weighted, products, strict=True):
                        kernels.scatter(part.codes, part.starts, low, column, target[span])
    sums[:, :, own] = squares / 2
    for products, half in zip(sums, out, strict=True):
        for row, values in zip(down[own], products, strict=True):
            kernels.add_at(across, values, half[row])


def symmetrise(half: Floats) -> None:
    """U becomes U + Uᵀ in place, a strip at a time, since a second copy may not fit."""
    for low in range(0, len(half), 256):
        strip = half[low : low + 256, low:] + half[low:, low : low + 256].T
        half[low : low + 256, low:] = strip
        half[low:, low : low + 256] = strip.T
