"""Smoothed and monotone fits against a general-purpose solver on a dense matrix."""

import numpy as np
import pytest
from scipy.optimize import LinearConstraint, minimize
from scipy.special import expit

import dlr

EDGES = [-1.5, -1, -0.5, 0, 0.5, 1, 1.5]
BINS = len(EDGES) + 1


@pytest.fixture(scope="module")
def rows():
    rng = np.random.default_rng(3)
    x, z = rng.normal(size=(2, 1500))
    y = rng.random(1500) < expit(0.5 * x + np.sin(3 * x) - 0.4 * z + 0.5 * x * z)
    x[rng.random(1500) < 0.08] = np.nan
    x[rng.random(1500) < 0.05] = 999
    return {"x": x, "z": z, "y": y}


def one_hot(rows):
    """The intervals of x, then its special and missing bins."""
    x = rows["x"]
    codes = np.select([np.isnan(x), x == 999], [BINS + 1, BINS], np.digitize(x, EDGES))
    return np.eye(BINS + 2)[codes]


def steps(width, pairs):
    return np.array([np.eye(width)[b] - np.eye(width)[a] for a, b in pairs])


def optimum(matrix, y, penalty, constraints=None):
    """Coefficients, the intercept first, and the objective for each row."""
    matrix, penalty = np.column_stack([np.ones(len(y)), matrix]), np.pad(penalty, (1, 0))

    def objective(beta):
        margin = matrix @ beta
        value = np.sum(np.logaddexp(0, margin) - y * margin) + beta @ penalty @ beta / 2
        return value / len(y), (matrix.T @ (expit(margin) - y) + penalty @ beta) / len(y)

    bounds = (
        () if constraints is None else LinearConstraint(np.pad(constraints, ((0, 0), (1, 0))), 0)
    )
    options = {"ftol": 1e-16, "maxiter": 2000}
    start = np.zeros(matrix.shape[1])
    found = minimize(
        objective, start, jac=True, method="SLSQP", constraints=bounds, options=options
    )
    return found.x, found.fun


def assert_matches(model, expected):
    assert model.converged
    assert model.info["objective"] == pytest.approx(expected[1], rel=1e-9)
    np.testing.assert_allclose(model.coefficients()["coef"], expected[0], atol=2e-5)


@pytest.mark.parametrize("solver", ["newton", "lbfgs"])
def test_smoothing_spares_missing_and_special_bins(rows, solver):
    d = steps(BINS + 2, [(i, i + 1) for i in range(BINS - 1)])
    expected = optimum(one_hot(rows), rows["y"], 2 * np.eye(BINS + 2) + 30 * d.T @ d)
    term = f"bin(x, edges={EDGES}, special=[999])"
    options = {"l2": 2, "smooth": 30, "solver": solver, "tol": 1e-13}
    assert_matches(dlr.train(rows, "y", features=[term], **options), expected)


def test_a_cross_is_smoothed_along_each_axis_with_its_own_strength(rows):
    x = np.where(np.isnan(rows["x"]), 3, np.digitize(rows["x"], [-0.5, 0.5]))
    cells = np.eye(12)[3 * x + np.digitize(rows["z"], [-0.5, 0.5])]
    down = steps(12, [(c, c + 3) for c in range(6)])  # not into the row of missing x
    across = steps(12, [(c, c + 1) for c in range(12) if c % 3 < 2])
    expected = optimum(
        cells, rows["y"], 5 * np.eye(12) + 40 * down.T @ down + 7 * across.T @ across
    )
    term = "cross(bin(x, edges=[-0.5, 0.5], smooth=40), bin(z, edges=[-0.5, 0.5]), l2=5)"
    assert_matches(dlr.train(rows, "y", features=[term], smooth=7, tol=1e-13), expected)


@pytest.mark.parametrize(("direction", "sign"), [("up", 1), ("down", -1)])
@pytest.mark.parametrize("smooth", [0, 5])
def test_monotone_terms_reach_the_constrained_optimum(rows, place, direction, sign, smooth):
    d = steps(BINS + 4, [(i, i + 1) for i in range(BINS - 1)])
    matrix = np.column_stack([one_hot(rows), rows["z"] < 0, rows["z"] >= 0])
    expected = optimum(matrix, rows["y"], np.eye(BINS + 4) + smooth * d.T @ d, sign * d)
    term = f'bin(x, edges={EDGES}, special=[999], monotone="{direction}", smooth={smooth})'
    model = dlr.train(rows, "y", features=[term, "bin(z, edges=[0])"], tol=1e-13, **place)
    assert_matches(model, expected)
    rises = sign * np.diff(model.coefficients()["coef"].to_numpy()[1 : 1 + BINS])
    assert (rises >= 0).all()
    assert (rises == 0).any()


def test_an_unpenalised_monotone_term_pools_adjacent_violators():
    rows = {"x": np.repeat([1, 2, 3, 4], [10, 10, 20, 10])}
    rows["y"] = np.concatenate([np.arange(n) < k for n, k in [(10, 2), (10, 6), (20, 6), (10, 9)]])
    model = dlr.train(rows, "y", features=['bin(x, monotone="up")'], l2=0)
    np.testing.assert_allclose(model.predict({"x": [1, 2, 3, 4]}), [0.2, 0.4, 0.4, 0.9], atol=1e-6)
    assert model.coefficients()["se"].null_count == 5


@pytest.mark.parametrize(
    ("term", "options"),
    [
        ('bin(x, monotone="up")', {"l1": 1}),
        ('bin(x, monotone="up")', {"solver": "sgd"}),
        ('cross(bin(x, monotone="up"), z)', {}),
    ],
)
def test_monotone_is_refused_where_it_could_not_hold(rows, term, options):
    with pytest.raises(dlr.InputError, match="monotone"):
        dlr.train(rows, "y", features=[term], **options)


def test_tree_edges_find_the_steps_of_the_target(place):
    rng = np.random.default_rng(0)
    x, noise = rng.integers(0, 200, (2, 40_000))
    y = rng.random(len(x)) < np.select([x < 37, x < 150], [0.1, 0.5], 0.3)
    terms = ['bin(x, 8, method="tree")', 'bin(noise, 8, method="tree")']
    model = dlr.train({"x": x, "noise": noise, "y": y}, "y", features=terms, **place)
    assert model.coefficients()["name"].to_pylist()[1:] == [
        "x=(-inf, 37)",
        "x=[37, 150)",
        "x=[150, inf)",
        "noise=(-inf, inf)",
    ]
