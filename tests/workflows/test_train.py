import math

import numpy as np
import pyarrow as pa
import pytest
from pytest import approx
from sklearn.linear_model import LogisticRegression

import dlr
from tests import reference
from tests.samples import T_COEFFICIENTS, T_OPTIONS, by_name

TERMS = ["bin(age, edges=[30, 50, 70])", "city", "num(income)"]
SOLVERS = pytest.mark.parametrize("solver", ["newton", "lbfgs"])


@SOLVERS
def test_table_t_has_its_closed_form_fit(table_t, solver):
    model = dlr.train(table_t, target="y", solver=solver, **T_OPTIONS)
    errors = {"intercept": math.sqrt(4 / 3), "g=a": None, "g=b": math.sqrt(8 / 3)}
    assert by_name(model) == approx(T_COEFFICIENTS, abs=1e-9)
    assert by_name(model, "se") == approx(errors, abs=1e-9)
    assert by_name(model, "count") == {"intercept": 8, "g=a": 4, "g=b": 4}


@SOLVERS
@pytest.mark.parametrize(
    ("low", "high"), [(1000, 1000.001), (0, 1e-9), (-1e12, 1e12), (1.7e9, 1.7e9 + 1)]
)
def test_a_slope_is_found_at_any_location_and_scale(table_t, low, high, solver):
    table = table_t.append_column("x", pa.array([float(low)] * 4 + [float(high)] * 4))
    model = dlr.train(table, target="y", features=["num(x)"], l2=0, solver=solver)
    assert model.converged
    assert by_name(model)["x"] == approx(2 * math.log(3) / (high - low), rel=1e-7, abs=0)


@SOLVERS
@pytest.mark.parametrize("standardize", [True, False])
def test_weights_offsets_and_scaling_follow_the_stated_objective(mixed, solver, standardize):
    random = np.random.default_rng(1)
    weight, offset = random.uniform(0, 3, len(mixed)), random.normal(size=len(mixed))
    table = mixed.append_column("w", [weight]).append_column("o", [offset])
    options = {"weight": "w", "offset": "o", "l2": 30, "standardize": standardize, "tol": 1e-14}
    model = dlr.train(table, "y", features=["city", "num(age)"], solver=solver, **options)

    age = mixed["age"].to_numpy()
    x = np.column_stack([age, reference.one_hot(mixed.to_pandas()[["city"]], {}).toarray()])
    l2 = np.full(x.shape[1], 30.0)
    l2[0] *= np.cov(age, aweights=weight, ddof=0) if standardize else 1
    expected = reference.newton(x, mixed["y"], l2, weight, offset)
    assert model.info["objective"] == approx(expected.objective, rel=1e-10)
    assert by_name(model)["age"] == approx(expected.coef[1], rel=1e-6)
    assert model.predict(table) == approx(expected.probabilities, abs=1e-7)


def test_l2_is_one_over_c_in_scikit_learn(mixed):
    x = reference.one_hot(mixed.to_pandas()[["age", "city"]], {"age": [30, 50, 70]})
    peer = LogisticRegression(C=1 / 20, solver="newton-cholesky", tol=1e-12).fit(x, mixed["y"])
    model = dlr.train(mixed, "y", features=TERMS[:2], l2=20, tol=1e-14)
    assert model.predict(mixed) == approx(peer.predict_proba(x)[:, 1], abs=1e-7)


@pytest.mark.parametrize("l2", [0, 5])
@pytest.mark.parametrize("features", [TERMS, ["bin(income, 6)", 'bin(age, 4, method="uniform")']])
def test_a_weight_equals_repeating_the_row(mixed, l2, features):
    times = np.random.default_rng(2).integers(0, 4, len(mixed))
    options = {"target": "y", "features": features, "l2": l2, "tol": 1e-14}
    weighted = dlr.train(mixed.append_column("w", [times]), weight="w", **options)
    repeated = dlr.train(mixed.take(np.repeat(np.arange(len(mixed)), times)), **options)
    assert by_name(weighted) == approx(by_name(repeated), abs=1e-7)
    assert by_name(weighted, "se") == approx(by_name(repeated, "se"), abs=1e-7)
    assert weighted.info["objective"] == approx(repeated.info["objective"], rel=1e-12)


@pytest.mark.parametrize("shift", [0.5, -40.0])
def test_a_constant_offset_moves_only_the_intercept(table_t, shift):
    model = dlr.train(table_t.append_column("o", [[shift] * 8]), "y", offset="o", **T_OPTIONS)
    assert by_name(model) == approx(T_COEFFICIENTS | {"intercept": -math.log(3) - shift})


@pytest.mark.parametrize("solver", ["newton", "lbfgs", "sgd"])
def test_a_perfect_fit_ends(solver):
    table = pa.table({"g": ["a", "b"] * 500, "y": [0, 1] * 500})
    model = dlr.train(table, "y", l2=1e-3, solver=solver)
    assert model.converged
    assert model.predict(table) == approx(table["y"].to_numpy(), abs=1e-3)


@SOLVERS
def test_a_rare_level_is_fitted_too(solver):
    y = np.append(np.arange(200_000) % 10 == 0, [True, True, True, False])
    table = pa.table({"g": ["common"] * 200_000 + ["rare"] * 4, "y": y})
    model = dlr.train(table, "y", l2=1e-6, solver=solver)
    assert model.predict({"g": "rare"}) == approx([0.75], abs=1e-3)


def test_running_out_of_passes_warns_now_and_at_every_use(mixed):
    with pytest.warns(dlr.ConvergenceWarning):
        model = dlr.train(mixed, "y", max_passes=1)
    assert not model.converged
    for use in (model.predict, model.evaluate):
        with pytest.warns(dlr.ConvergenceWarning):
            use(mixed)


def test_the_order_of_coefficients_depends_on_the_values_alone(mixed):
    shuffled = mixed.take(np.random.default_rng(3).permutation(len(mixed)))
    assert list(by_name(dlr.train(shuffled, "y"))) == list(by_name(dlr.train(mixed, "y")))
