import numpy as np
import pytest
from sklearn.metrics import log_loss

import dlr
from tests import reference, samples

EDGES = {"age": list(range(22, 90, 4)), "income": list(range(30, 72, 3))}
TERMS = ["city", "member", *(f"bin({name}, edges={edges})" for name, edges in EDGES.items())]


def optimum(table):
    x = reference.one_hot(table.drop_columns("y").to_pandas(), EDGES)
    return reference.newton(x, table["y"]).objective


@pytest.fixture(scope="module")
def solved():
    table = samples.mixed(300_000)
    return table, optimum(table)


@pytest.mark.filterwarnings("ignore::dlr.ConvergenceWarning")
@pytest.mark.parametrize("order", [None, "y", "city"])
def test_three_passes_come_close_however_the_rows_are_sorted(solved, write, order):
    table, best = solved
    path = write("t.parquet", table.sort_by(order) if order else table, row_group_size=50_000)
    model = dlr.train(path, "y", features=TERMS, solver="sgd", max_passes=3)
    coef = np.array(model.coefficients()["coef"][1:])
    reached = log_loss(table["y"], model.predict(table)) + coef @ coef / 2 / len(table)
    assert model.info["objective"] == pytest.approx(reached, rel=1e-9)
    assert 0 <= reached / best - 1 < 1e-3


@pytest.mark.parametrize("batch_size", [None, 100])
def test_a_converged_fit_is_within_its_tolerance(mixed, batch_size):
    model = dlr.train(mixed, "y", features=TERMS, solver="sgd", batch_size=batch_size)
    assert model.converged
    assert 0 <= model.info["objective"] / optimum(mixed) - 1 < 1e-3


def test_batches_of_one_row_reach_the_fit(table_t):
    model = dlr.train(table_t, "y", solver="sgd", batch_size=1, **samples.T_OPTIONS)
    assert model.predict({"g": ["a", "b"]}) == pytest.approx([0.25, 0.75], abs=0.02)


def test_the_seed_decides_the_fit(mixed):
    options = {"solver": "sgd", "batch_size": 500}
    fits = [samples.by_name(dlr.train(mixed, "y", seed=seed, **options)) for seed in (1, 1, 2)]
    assert fits[0] == fits[1] != fits[2]
