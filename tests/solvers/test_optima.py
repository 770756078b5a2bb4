"""L1, the elastic net, gradient descent and nested levels reach independent optima."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from scipy.special import expit, xlogy
from sklearn.linear_model import ElasticNet, LogisticRegression
from sklearn.metrics import log_loss

import dlr
from dlr.glm.coupling import Coupling
from tests import reference

ROWS, WIDTH = 500, 12
PLAIN = {"binning": "none", "standardize": False}


@pytest.fixture(scope="module")
def numbers():
    rng = np.random.default_rng(4)
    x = rng.normal(size=(ROWS, WIDTH)) + 0.5 * rng.normal(size=(ROWS, 1))
    utility = np.stack([0 * x[:, 0], x[:, 0] - x[:, 1], x[:, 2] - 0.3 * x[:, 3]], axis=1)
    return x, utility + rng.gumbel(size=utility.shape)


def train(x, y, **options):
    model = dlr.train(pd.DataFrame(x).add_prefix("x").assign(y=y), "y", **PLAIN, **options)
    return model, model.coefficients()["coef"].to_numpy().reshape(-1, WIDTH + 1)[:, 1:]


def penalty(coef, l1, l2):
    return l1 * np.abs(coef).sum() + l2 / 2 * np.square(coef).sum()


@pytest.mark.parametrize(("l1", "l2"), [(8, 0), (8, 20), (0, 5), (1000, 0)])
@pytest.mark.parametrize(("family", "classes"), [("binomial", 2), ("multinomial", 3)])
def test_classifiers_reach_scikit_learns_objective_and_zeros(numbers, family, classes, l1, l2):
    x, y = numbers[0], numbers[1][:, :classes].argmax(axis=1)
    model, coef = train(x, y, family=family, l1=l1, l2=l2)
    if l1 < ROWS:
        options = {"solver": "saga", "tol": 1e-10, "max_iter": 5000, "random_state": 0}
        peer = LogisticRegression(C=1 / (l1 + l2), l1_ratio=l1 / (l1 + l2), **options).fit(x, y)
        expected, shares = peer.coef_, peer.predict_proba(x)
    else:  # only the intercepts are left
        expected, shares = 0 * coef, np.tile(np.bincount(y) / ROWS, (ROWS, 1))
    best = log_loss(y, shares) + penalty(expected, l1, l2) / ROWS
    reached = log_loss(y, model.predict(pd.DataFrame(x).add_prefix("x")))
    assert reached + penalty(coef, l1, l2) / ROWS == pytest.approx(best, rel=1e-8)
    assert model.info["objective"] == pytest.approx(best, rel=1e-8)
    assert ((coef == 0) == (expected == 0)).all()
    assert (coef == 0).any() == bool(l1)


@pytest.mark.parametrize(("l1", "l2"), [(40, 0), (40, 100)])
def test_a_gaussian_elastic_net_matches_scikit_learn(numbers, l1, l2):
    x, y = numbers[0], numbers[1][:, 1]
    peer = ElasticNet((l1 + l2) / ROWS, l1_ratio=l1 / (l1 + l2), tol=1e-14).fit(x, y)
    _, (coef,) = train(x, y, family="gaussian", l1=l1, l2=l2)
    np.testing.assert_allclose(coef, peer.coef_, atol=1e-6)
    assert ((coef == 0) == (peer.coef_ == 0)).all()


def test_gradient_descent_reaches_the_optimum(numbers):
    x, y = numbers[0], numbers[1][:, :2].argmax(axis=1)
    model, _ = train(x, y, solver="gd")
    assert model.converged and model.info["solver"] == "gd"
    assert model.info["objective"] == pytest.approx(reference.newton(x, y).objective, rel=1e-7)


@pytest.fixture(scope="module")
def nested():
    """Two kinds of children, each inside its parents; and their indicators, by name."""
    rng, rows, frame = np.random.default_rng(5), 30_000, {}
    for name, size in (("a", 1500), ("b", 1100)):
        child = (size * rng.random(rows) ** 2).astype(int)
        frame |= {name: child, f"{name}_parent": child % 15}
    margin = sum(rng.normal(0, 0.4, values.max() + 1)[values] for values in frame.values())
    frame = pd.DataFrame(frame)
    frame["binomial"] = rng.binomial(1, expit(margin))
    frame["poisson"] = rng.poisson(500 * np.exp(margin))
    return frame


def indicators(frame, model):
    """The model's columns, rebuilt from their names."""
    names = pd.Index(model.coefficients()["name"].to_pylist())
    places = [names.get_indexer(f"{name}=" + frame[name].astype(str)) for name in frame.columns[:4]]
    places = np.column_stack([np.zeros(len(frame), int), *places])
    starts = np.arange(0, places.size + 1, places.shape[1])
    return scipy.sparse.csr_array((np.ones(places.size), places.ravel(), starts))


def train_nested(frame, family, **options):
    terms = [f"cat({name})" for name in frame.columns[:4]]
    model = dlr.train(frame, family, family=family, features=terms, **options)
    assert model.converged and model.info["columns"] > 2200
    return model, indicators(frame, model), model.coefficients()["coef"].to_numpy()


def test_nested_levels_with_large_counts_reach_the_optimum(nested, monkeypatch):
    solves, solve = [], Coupling.solve
    monkeypatch.setattr(Coupling, "solve", lambda *given: solves.append(1) or solve(*given))
    model, x, coef = train_nested(nested, "poisson")
    assert solves, "this data no longer needs the coupled preconditioner"

    y, ridge, best = nested.poisson.to_numpy(), np.sign(np.arange(len(coef)), dtype=float), coef
    for _ in range(2):  # exact Newton steps: the objective is convex, so any start will do
        mean = np.exp(x @ best)
        hessian = (x.T @ (x * mean[:, None])).toarray() + np.diag(ridge)
        step = scipy.linalg.solve(hessian, x.T @ (mean - y) + ridge * best, assume_a="pos")
        best = best - step
    assert np.abs(step).max() < 1e-6
    mean = np.exp(x @ best)
    objective = (np.sum(xlogy(y, y / mean) - y + mean) + ridge @ best**2 / 2) / len(y)
    assert model.info["objective"] == pytest.approx(objective, rel=1e-7)
    np.testing.assert_allclose(coef, best, atol=1e-2)


def test_a_wide_elastic_net_meets_the_conditions_of_an_optimum(nested):
    _, x, coef = train_nested(nested, "binomial", l1=1, l2=1)
    gradient = (x.T @ (expit(x @ coef) - nested.binomial.to_numpy()) + coef)[1:]
    zero = coef[1:] == 0
    assert 0.2 < zero.mean() < 0.9
    assert np.abs(gradient[zero]).max() <= 1.01
    np.testing.assert_allclose(gradient[~zero], -np.sign(coef[1:][~zero]), atol=0.05)
