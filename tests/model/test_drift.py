"""The same values give the same scores, whatever type they come back in."""

import datetime
import uuid

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pytest import approx

import dlr

TENTHS = [0.7, 0.8, 0.9, 1.1]
DAYS = [datetime.date(2024, 1, day) for day in range(1, 5)]
MIDNIGHTS = pa.array(DAYS).cast(pa.timestamp("us"))
SINGLES = pa.array(TENTHS, pa.float32())
NUMBERS = ["bin(x)", "bin(x, edges=[0.7, 0.9])", "cat(x)", "hash(x, 10)"]


def fitted(values, term):
    """Each of the four values has another rate."""
    y = [int(turn <= place) for turn in range(5) for place in range(4)]
    return dlr.train({"x": pa.concat_arrays([pa.array(values)] * 5), "y": y}, "y", features=[term])


@pytest.mark.parametrize(
    ("term", "trained", "scored"),
    [
        *((term, TENTHS, SINGLES) for term in NUMBERS),
        *((term, SINGLES, TENTHS) for term in NUMBERS),
        *((term, SINGLES, SINGLES.cast(pa.float64())) for term in NUMBERS),
        ("cat(x)", DAYS, MIDNIGHTS),
        ("cat(x)", MIDNIGHTS, DAYS),
        ("cat(x)", *(MIDNIGHTS.cast(pa.timestamp("us", zone)) for zone in ("Asia/Tokyo", "UTC"))),
        ("cat(x)", [0, 0, 1, 1], [False, False, True, True]),
    ],
)
def test_a_column_in_another_type_scores_as_in_training(term, trained, scored):
    model, table = fitted(trained, term), pa.table({"x": scored})
    expected = model.predict(pa.table({"x": trained}))
    assert np.ptp(expected) > 0.05
    assert model.predict(table) == approx(expected, abs=1e-12)
    assert model.predict(table.to_pandas()) == approx(expected, abs=1e-12)
    rows = [{"x": value} for value in table.to_pandas()["x"].array]
    for times in (1, 5):  # a few rows take a path of their own
        assert model.predict(rows * times)[:4] == approx(expected, abs=1e-12)


@pytest.mark.parametrize(
    "values",
    [["a", "b", np.nan, "c"], [uuid.UUID(int=n) for n in range(4)]],
    ids=["text with nan", "uuid"],
)
def test_records_score_as_their_frame_however_many_they_are(values):
    frame = pd.DataFrame({"x": values, "y": [0, 1, 1, 0]}).iloc[[0, 1, 2, 3] * 5]
    model = dlr.train(frame, "y", features=["cat(x)"])
    expected = model.predict(frame)
    assert np.ptp(expected) > 0.05
    for count in (4, 20):
        assert model.predict(frame[:count]) == approx(expected[:count])
        assert model.predict(frame[:count].to_dict("records")) == approx(expected[:count])


def test_the_ranges_that_pandas_cuts_are_levels():
    frame = pd.DataFrame({"x": pd.cut([1, 1, 7, 7], [0, 5, 10]), "y": [0, 0, 0, 1]})
    model = dlr.train(frame, "y")
    assert model.coefficients()["name"].to_pylist() == ["intercept", "x=(0, 5]", "x=(5, 10]"]
    assert model.predict(frame) == approx(model.predict({"x": ["(0, 5]"] * 2 + ["(5, 10]"] * 2}))
