"""Block products equal those of a matrix that is built without the block's help."""

import numpy as np
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from dlr.blocks.block import TILE, Block
from dlr.blocks.gram import add_half_gram, symmetrise
from dlr.blocks.parts import Dense, Sparse, one_hot, paired
from dlr.blocks.rows import Response, Rows

CLOSE = {"rtol": 1e-10, "atol": 1e-9}


@st.composite
def blocks(draw):
    """A block, its columns' centres, the same as a SciPy matrix, and a random generator."""
    random = np.random.default_rng(draw(st.integers(0, 999)))
    rows = draw(st.sampled_from([1, 2, 7, 100, TILE // 2 + 3]))
    parts, pieces, centres = [], [np.ones((rows, 1))], [0.0]
    single = draw(st.lists(st.sampled_from([1, 2, 5, 257]), max_size=7))
    pairs = draw(st.lists(st.sampled_from([(1, 1), (2, 5), (16, 256), (256, 16)]), max_size=7))
    for make, levels in ((one_hot, single), (paired, [size for pair in pairs for size in pair])):
        codes = [random.integers(0, size, rows) for size in levels]
        parts += [make(codes, levels)] if levels else []
        for size, own in zip(levels, codes, strict=True):
            pieces.append(scipy.sparse.eye_array(size, format="csr")[own])
        centres += [0.0] * sum(levels)
    if width := draw(st.integers(0 if parts else 1, 9)):
        values, means = random.normal(size=(width, rows)), random.normal(size=width)
        values[random.random(values.shape) < 0.1] = np.nan
        parts.append(Dense(values))
        pieces.append(np.nan_to_num(values.T - means))
        centres += list(means)
    if draw(st.booleans()):
        pieces.append(random.normal(size=(rows, 3)) * (random.random((rows, 3)) < 0.3))
        parts.append(Sparse(scipy.sparse.csr_array(pieces[-1])))
        centres += [0.0] * 3
    matrix = scipy.sparse.hstack(list(map(scipy.sparse.csr_array, pieces)), format="csr")
    return Block(rows, tuple(parts)), np.array(centres), matrix, random


@given(blocks())
def test_products_equal_scipys(case):
    block, centres, matrix, random = case
    coef, values = random.normal(size=(2, block.width)), random.normal(size=(2, block.rows))
    margins = np.hstack([block.matvec(centres, coef, tile) for tile in block.tiles(len(coef))])
    assert_allclose(margins, coef @ matrix.T, **CLOSE)
    assert_allclose(block.column_sums(centres, values), values @ matrix, **CLOSE)
    assert_allclose(block.column_sums(centres, values, True), values @ matrix.power(2), **CLOSE)


@given(blocks())
def test_taken_rows_convert_to_scipys(case):
    block, centres, matrix, random = case
    rows = random.integers(0, block.rows, 5)
    assert_allclose(block.take(rows).to_csr(centres).toarray(), matrix[rows].toarray(), **CLOSE)


@given(blocks(), st.booleans())
def test_the_gram_equals_scipys_when_columns_are_moved_pooled_or_dropped(case, in_panels):
    block, centres, matrix, random = case
    width, weights = min(block.width, 40), random.random((1, block.rows))
    columns = np.append(0, random.integers(1, width + 1, block.width - 1)).astype(np.int32)
    rows = Rows(block, Response(np.zeros(block.rows)), columns, centres)
    panels = [slice(0, width // 2), slice(width // 2, width)] if in_panels else [slice(0, width)]
    halves = [np.zeros((1, panel.stop - panel.start + 1, width + 1)) for panel in panels]
    for panel, half in zip(panels, halves, strict=True):
        add_half_gram(rows, weights, panel, half)
    gram = np.vstack([half[0, :-1, :-1] for half in halves])
    symmetrise(gram)
    placed = matrix @ np.eye(width + 1)[columns, :width]
    assert_allclose(gram, placed.T * weights @ placed, **CLOSE)
