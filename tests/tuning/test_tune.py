import json

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from scipy.special import expit

import dlr

PLANTED = {"cross(x1, x7)", "cross(c1, c3)", "cross(x12, c2)"}


def thirty_columns(rows, seed, planted):
    """Correlated numbers and categories with effects of their own, and the margin."""
    truth, rng = np.random.default_rng(0), np.random.default_rng(seed + 1)
    factors, columns, margin = rng.normal(size=(3, rows)), {}, np.full(rows, -1.0)
    for j in range(20):
        columns[f"x{j}"] = x = 0.5 * factors[j % 3] + 0.87 * rng.normal(size=rows)
        margin += truth.normal(0, 0.25) * x + truth.normal(0, 0.2) * np.sin(2 * x)
    codes = [rng.integers(3 + 2 * j, size=rows) for j in range(10)]
    for j, code in enumerate(codes):
        columns[f"c{j}"] = np.char.add("level ", code.astype(str))
        margin += truth.normal(0, 0.3, 3 + 2 * j)[code]
    if planted:
        margin += 0.6 * columns["x1"] * columns["x7"]
        margin += truth.normal(0, 0.6, (5, 9))[codes[1], codes[3]]
        margin += truth.normal(0, 0.6, 7)[codes[2]] * columns["x12"]
    return columns, margin, rng


def clicks(rows, seed, planted):
    columns, margin, rng = thirty_columns(rows, seed, planted)
    return pa.table(columns | {"y": rng.random(rows) < expit(margin)})


def crosses(model):
    return {term["name"] for term in model.info["terms"] if term["name"].startswith("cross")}


@pytest.mark.parametrize("seed", [0, 1])
def test_the_search_finds_the_planted_crosses_and_no_others(seed):
    assert crosses(dlr.train(clicks(12_000, seed, True), "y", search_crosses=10)) == PLANTED
    assert crosses(dlr.train(clicks(12_000, seed, False), "y", search_crosses=10)) == set()


def test_the_search_stops_at_the_number_asked_for():
    found = crosses(dlr.train(clicks(12_000, 0, True), "y", search_crosses=2))
    assert len(found) == 2
    assert found < PLANTED


@pytest.mark.parametrize("units", [1e-3, 1e3])
def test_the_search_allows_for_the_dispersion(units):
    for planted, expected in ((True, PLANTED), (False, set())):
        columns, margin, rng = thirty_columns(6000, 0, planted)
        data = columns | {"y": units * rng.normal(margin, 2)}
        assert crosses(dlr.train(data, "y", family="gaussian", search_crosses=10)) == expected


@pytest.fixture(scope="module")
def tuned():
    data = clicks(6000, 0, True)
    return data, dlr.train(data, "y", tune=True)


def test_tuning_beats_the_default_on_new_rows(tuned):
    data, model = tuned
    new = clicks(20_000, 5, True)
    assert model.evaluate(new)["log_loss"] < 0.95 * dlr.train(data, "y").evaluate(new)["log_loss"]


def test_the_printed_options_give_the_same_model(tuned):
    data, model = tuned
    again = dlr.train(data, "y", **model.info["tuned"])
    assert again.coefficients()["name"] == model.coefficients()["name"]
    np.testing.assert_allclose(again.predict(data), model.predict(data), atol=1e-4)


def test_a_tuned_model_exports_and_reports(tuned, tmp_path):
    data, model = tuned
    scored = duckdb.sql(model.export("sql")).fetchnumpy()
    np.testing.assert_allclose(scored["prediction"], model.predict(data), atol=1e-9)
    model.report(data, tmp_path / "report.html")
    for name in crosses(model):
        assert name in model.export("scorecard")
        assert name in (tmp_path / "report.html").read_text()


def test_strengths_that_the_user_sets_are_kept():
    terms = ["bin(x1, 8, smooth=12.345)", "cat(c1, l2=0.777)", 'bin(x2, monotone="up")', "num(x3)"]
    model = dlr.train(clicks(3000, 0, False), "y", features=terms, tune=True)
    first, second, *_ = model.info["tuned"]["features"]
    assert "smooth=12.345" in first
    assert second == "cat(c1, l2=0.777)"


def test_tuning_gives_the_same_bytes_on_a_cluster(command, write, cluster, tmp_path):
    write("data.parquet", clicks(3000, 0, True).select(["x1", "x7", "c1", "c3", "y"]))
    train = ("train", "data.parquet", "--target", "y", "--tune")
    features = json.loads(command(*train, "-o", "a.dlr", "--json").stdout)["tuned"]["features"]
    printed = command(*train, "-o", "b.dlr", "--scheduler", cluster).stdout
    assert (tmp_path / "a.dlr").read_bytes() == (tmp_path / "b.dlr").read_bytes()
    assert all(term in printed for term in features)


def test_the_ridge_of_many_rare_levels_comes_near_their_true_precision():
    rng = np.random.default_rng(0)
    user = rng.integers(30_000, size=200_000)
    y = rng.random(len(user)) < expit(rng.normal(0, 0.3, 30_000)[user])
    model = dlr.train({"user": user, "y": y}, "y", features=["cat(user)"], tune=True)
    (term,) = model.info["tuned"]["features"]
    assert float(term.partition("l2=")[2][:-1]) == pytest.approx(1 / 0.3**2, rel=0.35)


def test_several_classes_are_tuned():
    columns, margin, rng = thirty_columns(8000, 0, True)
    chosen = np.argmax(np.outer([0, 1, -1], margin) + rng.gumbel(size=(3, 8000)), axis=0)
    data = pa.table(columns | {"y": chosen}).select(["x1", "x7", "x2", "c1", "c3", "y"])
    options = {"family": "multinomial", "holdout": 0.3}
    plain, model = dlr.train(data, "y", **options), dlr.train(data, "y", tune=True, **options)
    assert {"cross(x1, x7)", "cross(c1, c3)"} <= crosses(model)
    assert model.info["metrics"]["log_loss"] < plain.info["metrics"]["log_loss"]


def test_tuning_adult_beats_boosted_trees(shared_data):
    from sklearn.ensemble import HistGradientBoostingClassifier
    from sklearn.metrics import log_loss

    train, test = (
        pq.read_table(shared_data / f"real/adult_{part}.parquet") for part in ("train", "test")
    )
    frame = pa.concat_tables([train, test]).to_pandas(strings_to_categorical=True)
    y, rows = frame.pop("income"), len(train)
    trees = HistGradientBoostingClassifier(early_stopping=True, random_state=0).fit(
        frame[:rows], y[:rows]
    )
    ours = dlr.train(train, "income", tune=True).evaluate(test)["log_loss"]
    assert ours < log_loss(y[rows:], trees.predict_proba(frame[rows:]))
