"""Tables large enough for bands of columns, paired codes and sampled steps reach the optimum."""

import numpy as np
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose

import dlr
from tests import reference, samples


def correlated(rows, numbers):
    random = np.random.default_rng(0)
    x = random.normal(size=(numbers, rows)) + random.normal(size=rows)
    margin = random.normal(0, 0.4, numbers) @ x / np.sqrt(numbers / 10) - 1
    y = (random.logistic(size=rows) < margin).astype(np.int8)
    return pa.table({f"x{j}": column for j, column in enumerate(x)} | {"y": y})


@pytest.fixture(scope="module")
def table():
    random, rows = np.random.default_rng(1), 140_000
    plain = correlated(rows, 11)
    return (
        plain.drop_columns("y")
        .append_column("city", samples.mixed(rows)["city"])
        .append_column("w", [random.integers(0, 3, rows)])
        .append_column("y", pa.array(plain["y"].to_numpy(), mask=random.random(rows) < 0.1))
    )


def assert_optimal(model, frame, weight=1.0):
    edges = reference.printed_edges(model.coefficients())
    columns = reference.one_hot(frame.drop(columns=["y", "w"], errors="ignore"), edges)
    expected = reference.newton(columns, frame["y"], weight=weight)
    assert model.info["objective"] == pytest.approx(expected.objective, rel=1e-8)
    assert_allclose(model.predict(frame), expected.probabilities, atol=2e-4)


@pytest.mark.parametrize("group_rows", [140_000, 70_000, 5_000])
def test_skipped_and_filtered_rows_stay_in_line(write, table, group_rows):
    path = write("t.parquet", table, row_group_size=group_rows)
    model = dlr.train(path, "y", weight="w", where="x9 < 2", bins=8)
    frame = table.to_pandas().dropna(subset="y").query("x9 < 2 and w > 0")
    assert model.info["rows"] == len(frame)
    assert_optimal(model, frame, frame["w"].to_numpy())


def test_reading_in_bands_changes_no_coefficient(write, table, s3):
    """Object storage is read with all columns at once."""
    options = {"target": "y", "weight": "w", "sample_negatives": 0.5}
    local = dlr.train(write("t.parquet", table), **options)
    remote = dlr.train(s3.write("t.parquet", table), **options)
    assert local.coefficients() == remote.coefficients()


def test_a_stretched_first_step_comes_close_to_the_optimum():
    table = correlated(100_000, 10)
    model = dlr.train(table, "y", binning="none", solver="lbfgs")
    first, second = (value - model.info["objective"] for _, value, _ in model.info["history"][:2])
    assert second < first / 1000


def test_many_correlated_terms_reach_the_optimum():
    table = correlated(8_000, 150)
    assert_optimal(dlr.train(table, "y", bins=16), table.to_pandas())
