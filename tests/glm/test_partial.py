"""Partial sums add up to the plain sum, whichever of them are still pending."""

import pickle
from functools import partial

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from dlr.blocks.rows import add_columns
from dlr.glm.partial import Pending, Sums

WIDTH = 12
BLOCKS = st.lists(st.tuples(st.integers(0, WIDTH - 1), st.integers(-9, 9)), max_size=12)
TREES = st.recursive(BLOCKS, lambda tree: st.tuples(tree, tree))


def added(tree):
    if isinstance(tree, tuple):
        left, right = (pickle.loads(pickle.dumps(added(side))) for side in tree)
        return left + right
    columns, values = np.array(tree, np.int32).reshape(-1, 2).T
    addition = partial(add_columns, columns.copy(), values[None].astype(float))
    return Sums((Pending((1, WIDTH), (addition,), 12 * len(tree)).if_small(),))


def entries(tree):
    return entries(tree[0]) + entries(tree[1]) if isinstance(tree, tuple) else tree


@given(TREES)
def test_any_tree_gives_the_plain_sum(tree):
    expected = [sum(value for at, value in entries(tree) if at == j) for j in range(WIDTH)]
    assert added(tree).arrays[0].tolist() == [expected]
