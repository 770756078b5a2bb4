"""Predict and evaluate."""

import json
import math

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pytest import approx
from sklearn import metrics

import dlr
from tests import samples


@pytest.fixture(scope="module")
def model(mixed):
    return dlr.train(mixed, "y")


@pytest.mark.parametrize("out", ["p.parquet", "parts"])
def test_predictions_come_in_input_order_after_the_kept_columns(model, write, tmp_path, out, place):
    table = samples.mixed(300_000, seed=1).append_column("id", [np.arange(300_000)])
    path = write("new.parquet", table.drop_columns("y"), row_group_size=40_000)
    model.predict_to(path, tmp_path / out, keep=["id"], **place)
    written = pq.read_table(tmp_path / out)
    assert written.column_names == ["id", "prediction", "label"]
    assert written["id"].equals(table["id"])
    assert written["prediction"].to_numpy()[::997] == approx(model.predict(table[::997]))
    assert np.array_equal(written["label"], written["prediction"].to_numpy() >= 0.5)


@pytest.mark.parametrize("weight", [None, "w"])
def test_metrics_equal_those_of_scikit_learn(mixed, weight, place):
    table = mixed.append_column("w", [np.random.default_rng(0).uniform(0, 2, len(mixed))])
    model = dlr.train(table[:2000], "y", weight=weight, exclude=[] if weight else ["w"])
    test = table[2000:]
    result, pair = model.evaluate(test, **place), (test["y"].to_numpy(), model.predict(test))
    given = {"sample_weight": test["w"].to_numpy() if weight else None}
    assert result["rows"] == 1000
    assert result["log_loss"] == approx(metrics.log_loss(*pair, **given), rel=1e-12)
    assert result["auc"] == approx(metrics.roc_auc_score(*pair, **given), rel=1e-9)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("margin", [1000, 1e100])
def test_huge_margins_give_certainty_and_a_finite_loss(table_t, write, margin):
    table = table_t.append_column("x", [[-1.0] * 4 + [1.0] * 4])
    model = dlr.train(table, "y", features=["num(x)"], l2=0)
    far = pa.table({"x": np.array([-margin, margin]) / math.log(3), "y": [1, 0]})
    for data in (far, far.to_pylist(), write("far.parquet", far)):
        assert model.predict(data).tolist() == [0, 1]
    assert model.evaluate(far)["log_loss"] == approx(margin)


def test_unseen_levels_score_as_the_mean_effect_and_are_counted(command, table_t, write):
    dlr.train(table_t, "y", **samples.T_OPTIONS).save("m.dlr")
    new = write("new.parquet", {"g": ["a", "c", "d", None], "y": [0, 1, 0, 1]})
    for arguments in (["predict", "-o", "p.parquet"], ["evaluate"]):
        (note,) = json.loads(command(*arguments, "m.dlr", new, "--json").stdout)["notes"]
        assert "g" in note and "3 rows" in note
    assert pq.read_table("p.parquet")["prediction"].to_pylist() == approx([0.25, 0.5, 0.5, 0.5])


def test_the_threshold_is_stored_and_can_be_overridden(command, table_t, write):
    data = write("t.parquet", table_t)
    command("train", data, "--target", "y", "--l2", 0, "--threshold", 0.8, "-o", "m.dlr")
    for override, labels in ([], [0] * 8), (["--threshold", 0.5], [0] * 4 + [1] * 4):
        command("predict", "m.dlr", data, "-o", "p.parquet", *override)
        assert pq.read_table("p.parquet")["label"].to_pylist() == labels


def test_one_class_has_a_loss_but_no_auc(table_t):
    result = dlr.train(table_t, "y", l2=0).evaluate(table_t[1:4])
    assert result["log_loss"] == approx(-math.log(0.75))
    assert result["auc"] is None


def test_evaluate_refuses_a_label_that_training_never_saw(table_t):
    with pytest.raises(dlr.InputError, match="7"):
        dlr.train(table_t, "y").evaluate(pa.table({"g": ["a", "b"], "y": [0, 7]}))


def test_no_rows_give_no_predictions(model, mixed, write):
    assert model.predict(mixed[:0]).shape == (0,)
    assert model.predict(write("empty.parquet", mixed[:0])).shape == (0,)


def test_a_needed_column_that_is_absent_is_an_error(model, mixed, write):
    lacking = mixed.drop_columns("city")
    for data in (lacking, lacking.to_pylist()[0], lacking.to_pandas(), write("t.parquet", lacking)):
        with pytest.raises(dlr.InputError, match="city"):
            model.predict(data)
