import json

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from pytest import approx
from sklearn import metrics as sk

import dlr


def exactly(value):
    return approx(value, rel=1e-9, abs=1e-12)


def binary(size, shift, seed=0):
    random = np.random.default_rng(seed)
    x = random.normal(size=size)
    columns = {"x": x, "w": random.gamma(2, size=size), "g": random.choice(list("abc"), size)}
    return pa.table(columns | {"y": random.logistic(size=size) < 1.5 * x + shift})


def assert_two_classes(found, y, p, w, threshold, within):
    called, weighted = p >= threshold, {"sample_weight": w}
    assert found["log_loss"] == exactly(sk.log_loss(y, p, **weighted))
    assert found["brier"] == exactly(sk.brier_score_loss(y, p, **weighted))
    for name in ("accuracy", "precision", "recall", "f1"):
        assert found[name] == exactly(getattr(sk, f"{name}_score")(y, called, **weighted))
    cells = sk.confusion_matrix(y, called, **weighted).ravel()
    assert [found["confusion"][cell] for cell in ("tn", "fp", "fn", "tp")] == exactly(cells)
    false, true, _ = sk.roc_curve(y, p, **weighted)
    areas = {
        "auc": sk.auc(false, true),
        "gini": 2 * sk.auc(false, true) - 1,
        "ks": np.abs(true - false).max(),
        "average_precision": sk.average_precision_score(y, p, **weighted),
    }
    assert {name: found[name] for name in areas} == approx(areas, rel=0, abs=within)


@pytest.mark.parametrize(
    ("size", "shift", "term", "within"),
    [(5000, -1, "bin(x, 4)", 1e-9), (5000, -1, "num(x)", 1e-9), (600_000, -8, "num(x)", 1e-4)],
    ids=["ties", "no ties", "one in a thousand, of many rows"],
)
def test_weighted_metrics_of_two_classes_equal_scikit_learns(size, shift, term, within):
    table = binary(size, shift)
    model = dlr.train(table[:50_000], "y", features=[term], weight="w")
    found, p = model.evaluate(table, by="g", threshold=0.05), model.predict(table)
    y, w, g = (table[name].to_numpy() for name in "ywg")
    assert_two_classes(found, y, p, w, 0.05, within)
    assert list(found["segments"]) == list("abc")
    for name, segment in found["segments"].items():
        assert_two_classes(segment, y[g == name], p[g == name], w[g == name], 0.05, within)


def test_hundreds_of_segments_are_each_judged_on_their_own_rows(write):
    table = binary(6000, 0).append_column("shop", [np.arange(6000) // 20])
    model = dlr.train(table, "y", features=["num(x)"])
    found = model.evaluate(write("a.parquet", table, row_group_size=1010), by="shop")["segments"]
    last = table[-20:]
    assert len(found) == 300
    assert found["299"]["auc"] == exactly(sk.roc_auc_score(last["y"], model.predict(last)))


def test_calibration_and_lift_are_by_tenths_of_the_rows():
    table = binary(1000, -1)
    model = dlr.train(table, "y", features=["num(x)"])
    found, p = model.evaluate(table), model.predict(table)
    rates = table["y"].to_numpy()[np.argsort(p)].reshape(10, -1).mean(axis=1)
    assert [tenth["actual"] for tenth in found["calibration"]] == exactly(rates)
    assert found["lift"][0]["lift"] == exactly(rates[-1] / rates.mean())


def test_trials_count_as_that_many_rows():
    grouped = pa.table({"g": list("abcd"), "n": [4, 5, 2, 3], "y": [1, 3, 2, 0]})
    model = dlr.train(grouped, "y", features=["g"], trials="n")
    y = np.array([1, 0, 0, 0, 1, 1, 1, 0, 0, 1, 1, 0, 0, 0])
    p = np.repeat(model.predict(grouped), grouped["n"])
    assert_two_classes(model.evaluate(grouped), y, p, None, 0.5, 1e-9)


@pytest.mark.parametrize(("family", "power"), [("gaussian", 0), ("poisson", 1), ("gamma", 2)])
def test_metrics_of_regressions_equal_scikit_learns(family, power, write, tmp_path):
    table = binary(2000, 0)
    y = 1.0 + np.random.default_rng(1).poisson(np.exp(table["x"].to_numpy() / 2))
    table, weighted = table.append_column("z", [y]), {"sample_weight": table["w"].to_numpy()}
    model = dlr.train(table, "z", features=["x"], weight="w", family=family)
    found, p = model.evaluate(write("a.parquet", table, row_group_size=300)), model.predict(table)
    assert found["mean_deviance"] == exactly(
        sk.mean_tweedie_deviance(y, p, power=power, **weighted)
    )
    assert found["rmse"] == exactly(sk.root_mean_squared_error(y, p, **weighted))
    assert found["mae"] == exactly(sk.mean_absolute_error(y, p, **weighted))
    assert found["r2"] == exactly(sk.r2_score(y, p, **weighted))


@pytest.mark.parametrize("kind", ["softmax", "ovr", "ovo"])
def test_metrics_of_several_classes_equal_scikit_learns(kind):
    table = binary(2000, 0)
    y = np.digitize(np.random.default_rng(1).normal(table["x"].to_numpy()), [-1, 0.5])
    table, weighted = table.append_column("z", [y]), {"sample_weight": table["w"].to_numpy()}
    model = dlr.train(table, "z", features=["x"], weight="w", family="multinomial", multiclass=kind)
    found, p = model.evaluate(table), model.predict(table)
    assert found["log_loss"] == exactly(sk.log_loss(y, p, **weighted))
    assert found["brier"] == exactly(sk.brier_score_loss(y, p, **weighted))
    assert np.array(found["confusion"]) == exactly(sk.confusion_matrix(y, p.argmax(1), **weighted))
    f1 = sk.f1_score(y, p.argmax(1), average=None, **weighted)
    for k, each in enumerate(found["classes"].values()):
        assert each["f1"] == exactly(f1[k])
        assert each["auc"] == exactly(sk.roc_auc_score(y == k, p[:, k], **weighted))


def test_a_segment_of_one_class_or_of_nulls_is_listed(command, write, mixed):
    dlr.train(mixed, "y").save("m.dlr")
    path = write("a.parquet", mixed)
    by_target = json.loads(command("evaluate", "m.dlr", path, "--by", "y", "--json").stdout)
    assert by_target["segments"]["1"]["auc"] is None
    assert by_target["segments"]["1"]["rows"] == pc.sum(mixed["y"]).as_py()
    assert "(missing)" in command("evaluate", "m.dlr", path, "--by", "city").stdout
    assert "limit" in command("evaluate", "m.dlr", path, "--by", "income", status=2).stderr
