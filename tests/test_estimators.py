"""The scikit-learn estimators, against scikit-learn's own."""

import os
from contextlib import nullcontext

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from distributed import Client
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import linear_model
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import dlr

ROWS = 600
RNG = np.random.default_rng(6)
X = RNG.normal(0.5, size=(ROWS, 5)) * (RNG.random((ROWS, 5)) < 0.6)
CLASSES = np.argmax(X[:, :3] * [1, 2, -1] + RNG.gumbel(size=(ROWS, 3)), axis=1)
Y = np.where(CLASSES == 1, "yes", "no")
AMOUNTS = RNG.gamma(3, np.exp(0.3 * X[:, 0]))
WEIGHTS = RNG.uniform(0, 2, ROWS)
EXACT = {"solver": "newton-cholesky", "tol": 1e-12}


def assert_same_fit(found, expected):
    assert_allclose(found.coef_, expected.coef_, atol=1e-5)
    assert_allclose(found.intercept_, expected.intercept_, atol=1e-5)


@pytest.mark.parametrize("estimator", [dlr.LogisticRegression(), dlr.GLM()], ids=repr)
def test_scikit_learns_checks_pass(estimator):
    results = check_estimator(estimator, on_fail=None, on_skip=None)
    assert {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"} == {}


@pytest.mark.parametrize("y", [Y, CLASSES], ids=["two", "three"])
@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array], ids=["dense", "sparse"])
@pytest.mark.parametrize(
    "options", [{"C": 0.1}, {"fit_intercept": False}, {"class_weight": "balanced"}], ids=str
)
def test_logistic_regression_matches_scikit_learn(y, form, options):
    found = dlr.LogisticRegression(**options).fit(form(X), y, WEIGHTS)
    expected = linear_model.LogisticRegression(**EXACT, **options).fit(X, y, WEIGHTS)
    assert_same_fit(found, expected)
    assert_allclose(found.predict_proba(form(X)), expected.predict_proba(X), atol=1e-5)
    assert_array_equal(found.predict(form(X)), expected.predict(X))


@pytest.mark.parametrize("intercept", [True, False])
def test_class_weights_and_l1_match_scikit_learn(intercept):
    options = {"class_weight": {"yes": 3}, "C": 0.05, "l1_ratio": 0.7, "fit_intercept": intercept}
    peer = linear_model.LogisticRegression(solver="saga", tol=1e-10, max_iter=5000, **options)
    assert_same_fit(dlr.LogisticRegression(**options).fit(X, Y), peer.fit(X, Y))


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize(("family", "power"), [("gaussian", 0), ("poisson", 1), ("gamma", 2)])
def test_glm_matches_scikit_learn(family, power, intercept):
    found = dlr.GLM(family, link="log", l2=6, tol=1e-14, fit_intercept=intercept).fit(X, AMOUNTS)
    options = {"power": power, "link": "log", "alpha": 6 / ROWS, "fit_intercept": intercept}
    expected = linear_model.TweedieRegressor(**options, **EXACT).fit(X, AMOUNTS)
    assert_same_fit(found, expected)
    assert_allclose(found.predict(X), expected.predict(X), rtol=1e-4)


@pytest.mark.parametrize("link", ["inverse", "identity"])
def test_a_link_that_forbids_a_margin_of_zero_fits_without_an_intercept(link):
    ones = np.column_stack([np.ones(ROWS), X])
    found = dlr.GLM("gamma", link=link, l2=0, fit_intercept=False).fit(ones, AMOUNTS)
    expected = dlr.GLM("gamma", link=link, l2=0).fit(X, AMOUNTS)
    assert_allclose(found.coef_, [expected.intercept_, *expected.coef_], atol=1e-5)


def test_no_intercept_and_no_valid_start_is_an_error():
    with pytest.raises(dlr.Error, match="fit an intercept"):
        dlr.GLM("gamma", fit_intercept=False).fit([[-1], [1], [2]], [1, 2, 3])


def test_a_grid_search_over_a_pipeline_scores_as_scikit_learn_does():
    def scores(estimator):
        pipeline, grid = make_pipeline(StandardScaler(), estimator), {"logisticregression__C": Cs}
        search = GridSearchCV(pipeline, grid, cv=3, scoring="neg_log_loss", error_score="raise")
        return search.fit(X, Y).cv_results_["mean_test_score"]

    Cs = [0.01, 1]
    expected = scores(linear_model.LogisticRegression(**EXACT))
    assert_allclose(scores(dlr.LogisticRegression()), expected, rtol=1e-6)


def test_one_hot_input_matches_scikit_learn():
    x = OneHotEncoder().fit_transform(X.round())
    expected = linear_model.LogisticRegression(**EXACT).fit(x, Y)
    assert_same_fit(dlr.LogisticRegression().fit(x, Y), expected)


@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array], ids=["dense", "sparse"])
def test_dask_arrays_are_fitted_where_they_lie(place, form):
    driver = os.getpid() if place else None

    class Chunk:
        """A matrix that can be made, and unpickled, on a worker alone."""

        def __init__(self, values):
            assert os.getpid() != driver, "a chunk was gathered"
            self.matrix = form(values)

        def __reduce__(self):
            return type(self), (self.matrix,)

        def __getattr__(self, name):
            return getattr(self.matrix, name)

        def __getitem__(self, rows):
            return self.matrix[rows]

    x = da.from_array(X, chunks=(170, -1)).map_blocks(Chunk, meta=form(X[:0]))
    y, weights = da.from_array(CLASSES, chunks=250), da.from_array(WEIGHTS, chunks=100)
    with Client(place["scheduler"]) if place else nullcontext():
        found = dlr.LogisticRegression().fit(x, y, weights)
        lazy = found.predict_proba(x)
        assert isinstance(lazy, da.Array)
        shares = lazy.compute()
    expected = linear_model.LogisticRegression(**EXACT).fit(X, CLASSES, WEIGHTS)
    assert_same_fit(found, expected)
    assert_allclose(shares, expected.predict_proba(X), atol=1e-5)


def test_a_dask_frame_keeps_its_column_names():
    frame = dd.from_pandas(pd.DataFrame(X, columns=list("abcde")).assign(y=AMOUNTS), npartitions=3)
    found = dlr.GLM().fit(frame[list("abcde")], frame.y)
    expected = linear_model.Ridge().fit(X, AMOUNTS)
    assert_same_fit(found, expected)
    assert list(found.feature_names_in_) == list("abcde")
    assert_allclose(found.predict(frame[list("abcde")]).compute(), expected.predict(X))


def test_separation_warns():
    with pytest.warns(ConvergenceWarning, match="separation"):
        dlr.LogisticRegression(C=np.inf).fit([[1], [2], [3], [4]], [0, 0, 1, 1])
