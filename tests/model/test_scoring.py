import math

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

import dlr
from tests.samples import by_name

ROW = st.fixed_dictionaries(
    {
        "age": st.none() | st.integers(-5, 120),
        "income": st.none() | st.just(math.nan) | st.floats(-1e3, 1e3),
        "city": st.none() | st.sampled_from(["city a", "city l", "new", "", "(missing)"]),
        "member": st.none() | st.booleans(),
    }
)


@pytest.fixture(scope="module", params=[0, 1], ids=["unpenalised", "penalised"])
def model(request, mixed):
    features = ["*", "num(income)", "bin(income, 5)"]
    return dlr.train(mixed, "y", features=features, l2=request.param)


@given(rows=st.lists(ROW, min_size=1, max_size=5))
def test_one_row_scores_as_it_does_in_a_batch(model, mixed, rows):
    table = pa.Table.from_pylist(rows, mixed.drop_columns("y").schema)
    expected = model.predict(table)
    assert [model.predict(row)[0] for row in rows] == approx(expected, abs=1e-12)
    for batch in (rows, table.to_pydict(), table.to_pandas()):
        assert model.predict(batch) == approx(expected, abs=1e-12)


def test_a_prediction_follows_from_the_coefficient_table(mixed):
    model = dlr.train(mixed, "y", features=["bin(age, edges=[30, 50])", "num(income)", "city"])
    coef = by_name(model)
    margin = coef["intercept"] + coef["age=[30, 50)"] + 42 * coef["income"] + coef["city=city c"]
    found = model.predict({"age": 30, "income": 42, "city": "city c"})
    assert found == approx([1 / (1 + math.exp(-margin))], rel=1e-12)


def test_a_row_of_a_pandas_frame_is_one_row(model, mixed):
    assert model.predict(mixed.to_pandas().iloc[5]) == approx(model.predict(mixed[5:6]))


def test_an_empty_list_gives_no_predictions(model):
    assert model.predict([]).shape == (0,)


def test_a_malformed_row_is_an_input_error(model, mixed):
    (row,) = mixed[:1].to_pylist()
    for wrong in ([row, 3], row | {"age": "old"}, row | {"income": 10**400}):
        with pytest.raises(dlr.InputError):
            model.predict(wrong)
