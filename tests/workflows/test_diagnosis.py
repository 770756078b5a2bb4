"""Separation, aliased columns, copies, and targets that a family can't have."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import dlr

X = [1.0, 2, 3, 4]
LEVELS = list("aaabbbcc")
SEPARATED = {
    "complete": ({"x": X, "y": [0, 0, 1, 1]}, "x", ()),
    "quasi": ({"x": [1.0, 2, 2, 3], "y": [0, 0, 1, 1]}, "x", ()),
    "huge units": ({"x": np.multiply(X, 1e9), "y": [0, 0, 1, 1]}, "x", ()),
    "probit": ({"x": X, "y": [0, 0, 1, 1]}, "x", ("--link", "probit")),
    "cloglog": ({"x": X, "y": [0, 0, 1, 1]}, "x", ("--link", "cloglog")),
    "level": ({"g": LEVELS, "y": [0, 1, 0, 1, 1, 0, 1, 1]}, "g=c", ()),
    "no counts": ({"g": LEVELS, "y": [2, 1, 0, 3, 1, 4, 0, 0]}, "g=c", ("--family", "poisson")),
    "softmax": ({"g": LEVELS, "y": [0, 1, 2, 0, 1, 2, 0, 1]}, "g=c", ("--family", "multinomial")),
}
PLAIN = ("--target", "y", "--binning", "none", "-o", "m.dlr", "--json")


@pytest.fixture(scope="module")
def frame():
    rng = np.random.default_rng(2)
    x, z, g = *rng.normal(size=(2, 300)), rng.choice(list("abc"), 300)
    y = (x + rng.logistic(size=300) > 0).astype(int)
    return pd.DataFrame({"x1": x, "z": z, "g": g, "y": y})


def table(model):
    return model.coefficients().to_pandas().set_index("name")[["coef", "se"]]


@pytest.mark.parametrize("solver", ["newton", "lbfgs"])
@pytest.mark.parametrize("kind", SEPARATED)
def test_separation_is_named_and_a_penalty_cures_it(command, write, kind, solver):
    columns, culprit, options = SEPARATED[kind]
    term = "num(x)" if "x" in columns else "cat(g)"
    train = ("train", write("d.parquet", columns), *PLAIN, "-f", term, "--solver", solver, *options)
    report = json.loads(command(*train, "--l2", 0, status=3).stdout)
    assert not report["converged"]
    assert any(f"separation: {culprit} " in note and "--l2" in note for note in report["notes"])
    command(*train, "--l2", 1)


@pytest.mark.parametrize("solver", ["gd", "sgd"])
@pytest.mark.parametrize("kind", ["complete", "level"])
def test_first_order_solvers_never_call_separation_converged(command, write, kind, solver):
    columns = SEPARATED[kind][0]
    options = ("-f", "num(x)" if "x" in columns else "cat(g)", "--l2", 0, "--max-passes", 100)
    command("train", write("d.parquet", columns), *PLAIN, *options, "--solver", solver, status=3)


@pytest.mark.parametrize("solver", ["newton", "lbfgs"])
@pytest.mark.parametrize(
    "alias",
    [lambda f: 2 * f.x1, lambda f: f.x1 - 3 * f.z + 7, lambda f: (f.g == "b") * 1.0],
    ids=["multiple", "combination", "indicator"],
)
def test_an_aliased_column_is_named_and_changes_nothing(frame, alias, solver):
    terms = ["num(x1)", "num(z)", "g"]
    without = dlr.train(frame, "y", features=terms, l2=0)
    frame = frame.assign(x2=alias(frame))
    model = dlr.train(frame, "y", features=[*terms, "num(x2)"], l2=0, solver=solver)
    assert any("aliased" in note and "x2" in note for note in model.notes)
    assert table(model).loc["x2"].isna().all()
    assert_allclose(table(model).drop("x2"), table(without), rtol=1e-7)
    assert_allclose(model.predict(frame), without.predict(frame), rtol=1e-7)
    assert model.info["aic"] == pytest.approx(without.info["aic"])


@pytest.mark.parametrize("copies", [2, 5])
@pytest.mark.parametrize(("source", "term"), [("x1", "num({})"), ("x1", "bin({}, 4)"), ("g", "{}")])
def test_copies_share_an_effect_equally_and_are_named(frame, copies, source, term):
    names = [f"c{i}" for i in range(copies)]
    frame = frame.assign(**dict.fromkeys(names, frame[source]))
    model = dlr.train(frame, "y", features=[term.format(name) for name in names])
    # k copies under a penalty of 1 act as one column under a penalty of 1/k.
    single = table(dlr.train(frame, "y", features=[term.format("c0")], l2=1 / copies)).coef
    assert_allclose(table(model).coef[1:], np.tile(single[1:] / copies, copies), atol=1e-6)
    assert any("copies" in note and all(name in note for name in names) for note in model.notes)


def test_a_count_of_zero_adds_to_the_poisson_deviance():
    model = dlr.train({"y": [0, 2]}, "y", family="poisson", l2=0)
    assert model.info["deviance"] == pytest.approx(2.772589, abs=1e-6)


@pytest.mark.parametrize(
    ("options", "value"),
    [
        (("--family", "poisson"), "-3"),
        (("--family", "poisson"), "inf"),
        (("--family", "gamma"), "0"),
        (("--family", "gamma"), "-2.5"),
        (("--family", "gaussian"), "-inf"),
        (("--trials", "n"), "17"),
        (("--trials", "n"), "-1"),
    ],
)
def test_a_target_out_of_range_is_named_with_its_file(command, write, tmp_path, options, value):
    write("d/good.parquet", {"x": X, "n": [9] * 4, "y": X})
    write("d/bad.parquet", {"x": X, "n": [9] * 4, "y": [1, 2, float(value), 3]})
    message = command("train", "d", *PLAIN, *options, status=2).stderr
    assert "bad.parquet" in message and f" {value}" in message
    assert not (tmp_path / "m.dlr").exists()


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"family": "poisson", "link": "probit"}, "probit"),
        ({"family": "poisson", "class_weight": "balanced"}, "class-weight"),
        ({"link": "probit", "class_weight": "balanced"}, "class-weight"),
        ({"family": "gaussian", "sample_negatives": 0.5}, "sample-negatives"),
        ({"family": "poisson", "trials": "z"}, "trials"),
        ({"l1": 1, "solver": "gd"}, "L1"),
    ],
)
def test_options_that_do_not_go_together_are_refused(frame, options, words):
    with pytest.raises(dlr.Error, match=words):
        dlr.train(frame, "y", **options)
