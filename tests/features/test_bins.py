import math

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dlr
from dlr.features import edges
from tests.samples import counts


def table_of(values):
    return pa.table({"x": values, "y": np.arange(len(values)) % 2})


def binned(values, term, **options):
    return counts(dlr.train(table_of(values), "y", features=[term], **options))


def test_bins_are_closed_on_the_left_and_open_at_both_ends():
    found = binned([-5, 17, 18, 29, 29, 30, 1000], "bin(x, edges=[18, 30])")
    assert list(found.values()) == [2, 3, 2]
    assert found["x=[18, 30)"] == 3


def test_uniform_bins_have_equal_widths():
    values = [0, 1, 2, 3, 30, 60, 100]
    assert list(binned(values, 'bin(x, 4, method="uniform")').values()) == [4, 1, 1, 1]
    assert list(binned(values, "x", bins=4, binning="uniform").values()) == [4, 1, 1, 1]


@pytest.mark.parametrize("term", ["bin(x, 2)", 'bin(x, 2, method="uniform")', "bin(x, edges=[3])"])
@pytest.mark.parametrize("type_", [pa.float32(), pa.float64()], ids=str)
def test_nan_and_null_are_missing_and_infinities_fall_in_the_end_bins(term, type_):
    found = binned(pa.array([1, 2, 3, 4, math.nan, None, -math.inf, math.inf], type_), term)
    assert found.pop("x=(missing)") == 2
    assert list(found.values()) == [3, 3]


@pytest.mark.parametrize("sign", [1, -1])
def test_a_heavy_value_gets_one_bin_and_the_rest_share_the_others(sign):
    values = sign * np.append(np.zeros(8100), np.arange(1, 901))
    assert list(binned(values, "bin(x, 10)").values())[::sign] == [8100] + [100] * 9


def test_a_column_with_few_values_gets_a_bin_for_each():
    assert list(binned([1] * 1000 + [2, 5, 5], "x").values()) == [1000, 1, 2]


def test_a_sorted_file_gets_even_bins(write):
    values = np.sort(np.random.default_rng(0).lognormal(size=1_000_000))
    path = write("t.parquet", table_of(values), row_group_size=50_000)
    found = counts(dlr.train(path, "y", bins=10))
    assert list(found.values()) == pytest.approx([100_000] * 10, rel=0.03)


VALUES = st.floats(allow_nan=False, allow_infinity=False) | st.integers(-3, 3).map(float)


@given(st.lists(st.tuples(VALUES, st.integers(1, 500)), min_size=1), st.integers(2, 12))
def test_quantile_bins_are_never_empty_or_repeated(pairs, bins):
    sample = np.repeat(*zip(*pairs, strict=True))
    values, weights = edges.distinct(sample, None)
    found = edges.edges_at(values, edges.quantile_cuts(weights, bins))
    assert found == sorted(set(found))
    assert len(found) < bins
    assert set(np.digitize(sample, found)) == set(range(len(found) + 1))


@pytest.mark.parametrize("ends", [(0, 5e-324), (-1.7e308, 1.7e308)])
def test_uniform_edges_stay_within_any_range(ends):
    found = edges.uniform_edges(np.array(ends), 4)
    assert found and all(ends[0] <= edge <= ends[1] for edge in found)
