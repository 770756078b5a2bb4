import operator
from functools import reduce

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from sklearn.metrics import average_precision_score, roc_auc_score

from dlr.glm.ranking import CELLS, Ranking

SCORES = st.floats(-1e300, 1e300) | st.sampled_from([-0.0, 0.0, 1.0])
ROWS = st.lists(st.tuples(SCORES, st.integers(0, 1), st.integers(1, 5))).map(
    lambda rows: np.array([*rows, (0.5, 0, 1), (0.25, 1, 1)]).T
)
CUTS = st.lists(st.integers(0, 20), max_size=4).map(sorted)


def ranked(rows, cuts=(), cells=CELLS):
    pieces = np.split(rows, cuts, axis=1)
    return reduce(
        operator.add, (Ranking.of(s, np.array([w, w * y, w]), cells) for s, y, w in pieces)
    )


@given(ROWS, CUTS)
def test_areas_of_few_rows_equal_scikit_learns(rows, cuts):
    scores, y, weight = rows
    areas = ranked(rows, cuts).areas()
    assert areas["auc"] == approx(roc_auc_score(y, scores, sample_weight=weight))
    precision = average_precision_score(y, scores, sample_weight=weight)
    assert areas["average_precision"] == approx(precision)


@given(ROWS, CUTS)
def test_a_full_histogram_is_the_same_however_rows_are_cut(rows, cuts):
    whole, merged = ranked(rows, cells=4), ranked(rows, cuts, cells=4)
    assert len(merged.keys) <= 4
    assert np.array_equal(whole.sums, merged.sums)


@pytest.mark.parametrize(("location", "scale"), [(0, 1), (-8, 1e-6), (0, 1e6)])
def test_the_auc_of_many_rows_is_close_at_any_scale_and_despite_an_outlier(location, scale):
    random = np.random.default_rng(0)
    y = random.random(200_000) < 0.2
    scores = location + scale * random.normal(y)
    scores[0] = 1e30
    found = ranked(np.array([scores, y, np.ones(len(y))]), [70_000]).areas()["auc"]
    assert found == approx(roc_auc_score(y, scores), abs=1e-5)
