"""Several classes, imbalance, and every family's model file."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

import dlr

ROWS = 6000
PLAIN = {"features": ["num(x)", "cat(g)"], "standardize": False}


@pytest.fixture(scope="module")
def frame():
    rng = np.random.default_rng(3)
    x, g = rng.normal(size=ROWS), rng.integers(3, size=ROWS)
    utility = np.stack([0 * x, x - 1, g - x - 3]) + rng.gumbel(size=(3, ROWS))
    return pd.DataFrame(
        {
            "x": x,
            "g": g,
            "kind": np.array(list("pqr"))[utility.argmax(axis=0)],
            "rare": rng.binomial(1, expit(x + 0.3 * g - 3.3)),
            "count": rng.poisson(np.exp(0.2 * x)).clip(0, 5),
            "n": 5,
            "amount": rng.gamma(3, np.exp(0.1 * x)),
        }
    )


def columns(frame):
    return np.column_stack([frame.x, np.eye(3)[frame.g]])


def exact(frame, y, **options):
    estimator = LogisticRegression(solver="newton-cholesky", tol=1e-12, **options)
    return estimator.fit(columns(frame), y)


def coefficients(model, prefix=""):
    found = model.coefficients().to_pandas().set_index("name").coef
    return found[[prefix + name for name in ("intercept", "x", "g=0", "g=1", "g=2")]].to_numpy()


@pytest.mark.parametrize("solver", ["newton", "lbfgs"])
def test_softmax_matches_scikit_learn(frame, solver):
    model = dlr.train(frame, "kind", family="multinomial", solver=solver, **PLAIN)
    expected = exact(frame, frame.kind)
    assert model.classes == list("pqr")
    assert_allclose([coefficients(model, f"{k}:")[1:] for k in "pqr"], expected.coef_, atol=1e-4)
    assert_allclose(model.predict(frame), expected.predict_proba(columns(frame)), atol=1e-4)


def test_one_against_the_rest_equals_separate_fits(frame):
    model = dlr.train(frame, "kind", family="multinomial", multiclass="ovr", **PLAIN)
    alone = []
    for kind in "pqr":
        each = exact(frame, frame.kind == kind)
        assert_allclose(
            coefficients(model, f"{kind}:"), [*each.intercept_, *each.coef_[0]], 0, 1e-6
        )
        alone.append(each.predict_proba(columns(frame))[:, 1])
    assert_allclose(model.predict(frame), (alone / np.sum(alone, axis=0)).T, atol=1e-6)


def test_one_against_one_equals_separate_fits_on_each_pair(frame):
    model = dlr.train(frame, "kind", family="multinomial", multiclass="ovo", **PLAIN)
    against = dict.fromkeys("pqr", 1.0)
    for a, b in combinations("pqr", 2):
        pair = frame[frame.kind.isin([a, b])]
        each = exact(pair, pair.kind == b)
        found = coefficients(model, f"{b} vs {a}:")
        assert_allclose(found, [*each.intercept_, *each.coef_[0]], atol=1e-6)
        odds = np.exp(each.decision_function(columns(frame)))
        against[a], against[b] = against[a] + odds, against[b] + 1 / odds
    shares = 1 / np.array(list(against.values()))
    assert_allclose(model.predict(frame), (shares / shares.sum(axis=0)).T, atol=1e-6)


@pytest.mark.parametrize(("target", "family"), [("rare", "binomial"), ("kind", "multinomial")])
def test_balanced_keeps_the_weighted_labels_but_true_probabilities(frame, tmp_path, target, family):
    model = dlr.train(frame, target, family=family, class_weight="balanced", **PLAIN)
    shares = frame[target].value_counts(normalize=True).sort_index().to_numpy()
    assert_allclose(model.predict(frame).mean(axis=0), shares[1] if target == "rare" else shares)
    model.save(tmp_path / "m.dlr")
    dlr.load(tmp_path / "m.dlr").predict_to(frame, tmp_path / "out.parquet")
    expected = exact(frame, frame[target], class_weight="balanced").predict(columns(frame))
    assert_array_equal(pd.read_parquet(tmp_path / "out.parquet").label, expected)


def test_balanced_moves_the_threshold_to_about_the_rate(frame):
    model = dlr.train(frame, "rare", class_weight="balanced", **PLAIN)
    assert model.info["threshold"] == pytest.approx(frame.rare.mean(), rel=0.1)


@pytest.mark.parametrize("more", [{}, {"class_weight": "balanced"}], ids=["alone", "balanced"])
def test_sampling_negatives_keeps_probabilities_true(frame, more):
    model = dlr.train(frame, "rare", sample_negatives=0.25, **PLAIN, **more)
    assert model.info["rows"] == ROWS
    assert model.coefficients()["count"][0].as_py() < 0.35 * ROWS
    # About 1,400 negatives are kept, so their total weight is off by about 2%.
    assert model.predict(frame).mean() == pytest.approx(frame.rare.mean(), rel=0.07)


def test_sampled_negatives_get_the_robust_error_of_their_weights(frame):
    model = dlr.train(frame[["rare"]], "rare", sample_negatives=0.25, l2=0)
    (row,) = model.coefficients().to_pylist()
    positives = frame.rare.sum()
    kept = row["count"] - positives
    assert model.info["standard_errors"] == "robust"
    assert row["coef"] == pytest.approx(np.log(positives / (4 * kept)))
    assert row["se"] == pytest.approx(np.sqrt(1 / positives + 1 / kept))


@pytest.mark.parametrize(
    "options",
    [
        {"target": "rare", "link": "cloglog"},
        {"target": "rare", "l1": 20},
        {"target": "count", "trials": "n", "link": "probit"},
        {"target": "count", "family": "poisson", "offset": "amount", "se": "robust"},
        {"target": "amount", "family": "gaussian"},
        {"target": "amount", "family": "gamma"},
        *(
            {"target": "kind", "family": "multinomial", "multiclass": way}
            for way in ("softmax", "ovr", "ovo")
        ),
    ],
    ids=lambda options: "-".join(map(str, options.values())),
)
def test_a_loaded_model_is_the_one_that_was_saved(frame, command, write, options):
    model = dlr.train(frame, l2=0, **PLAIN, **options)
    model.save("m.dlr")
    loaded = dlr.load("m.dlr")
    assert loaded.coefficients(0.95).equals(model.coefficients(0.95))
    assert_array_equal(loaded.predict(frame), model.predict(frame))
    assert command("show", "m.dlr").stdout.strip() == model.summary()
    command("predict", "m.dlr", write("d.parquet", frame), "-o", "out.parquet")
    written = pd.read_parquet("out.parquet").filter(like="prediction")
    assert_allclose(written.squeeze(), model.predict(frame))
