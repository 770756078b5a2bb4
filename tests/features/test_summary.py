"""Summaries merge to the same result however the rows are cut."""

import operator
from collections import Counter
from functools import reduce

import numpy as np
import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from dlr.features.summary import Moments
from dlr.features.tally import Tally

CUTS = st.lists(st.integers(0, 100), max_size=12).map(sorted)


@given(st.integers(0, 999), CUTS, st.sampled_from([0, 1e6]))
def test_moments_equal_numpys(seed, cuts, location):
    random = np.random.default_rng(seed)
    values, weights = random.normal(location, 1, 100), random.integers(0, 4, 100).astype(float)
    values[random.random(100) < 0.2] = np.nan
    pieces = zip(np.split(values, cuts), np.split(weights, cuts), strict=True)
    total = reduce(operator.add, (Moments.of(some[None], weight) for some, weight in pieces))
    repeated = np.repeat(values, weights.astype(int))
    assert total.weight == approx([np.isfinite(repeated).sum()])
    assert total.mean == approx([np.nanmean(repeated)], rel=1e-12)
    assert total.squares / total.weight == approx([np.nanvar(repeated)], rel=1e-8)


@given(st.lists(st.lists(st.text("ab", max_size=3)), min_size=1, max_size=20))
def test_tallies_equal_a_count_of_all_rows(blocks):
    def tally(block):
        found = Counter(block)
        sums = np.array([list(found.values())] * 2, float)
        return Tally.of(pa.array(list(found), pa.string()), sums, capacity=100)

    total = reduce(operator.add, map(tally, blocks)).merged()
    assert total.exact
    expected = Counter(level for block in blocks for level in block)
    assert dict(zip(total.keys.to_pylist(), total.rows, strict=True)) == expected
