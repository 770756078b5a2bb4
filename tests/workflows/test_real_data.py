"""On public data, every solver and place gives what an independent solve gives."""

import numpy as np
import pandas as pd
import pytest

import dlr
from tests import reference

SETS = {  # the target, its positive value, and the columns to use if not all
    "adult_train": ("income", ">50K", None),
    "bank_marketing": ("y", "yes", None),
    "flights": ("late", True, ["month", "sched_dep_time", "carrier", "origin", "dest", "distance"]),
}


@pytest.fixture(scope="module", params=SETS)
def solved(request, shared_data):
    target, positive, features = SETS[request.param]
    path = shared_data / "real" / f"{request.param}.parquet"
    options = {"target": target, "features": features, "tol": 1e-12}
    frame = pd.read_parquet(path)
    labelled = frame[target].notna().to_numpy()
    frame = frame[labelled]
    edges = reference.printed_edges(dlr.train(path, **options).coefficients())
    x = reference.one_hot(frame[features or frame.columns.drop(target)], edges)
    return path, options, labelled, reference.newton(x, frame[target] == positive)


@pytest.mark.parametrize("solver", ["newton", "lbfgs"])
def test_the_fit_equals_an_independent_solve(solved, solver, place, record_property):
    path, options, labelled, expected = solved
    model = dlr.train(path, solver=solver, **options, **place)
    objective = abs(model.info["objective"] / expected.objective - 1)
    probability = np.abs(model.predict(path, **place)[labelled] - expected.probabilities).max()
    record_property("differences", f"objective {objective:.1e}, probability {probability:.1e}")
    assert model.converged
    assert model.info["solver"] == solver
    assert model.info["skipped_rows"] == (~labelled).sum()
    assert objective < 1e-7
    assert probability < 1e-5


def test_a_column_that_defines_the_target_is_named_as_a_leak(command, shared_data):
    flights = shared_data / "real" / "flights.parquet"
    result = command("train", flights, "--target", "late", "-o", "m.dlr")
    (note,) = [line for line in result.output.splitlines() if "--exclude arr_delay" in line]
    assert "leak" in note


def test_honest_columns_are_not_called_leaks(shared_data):
    model = dlr.train(shared_data / "real" / "adult_train.parquet", target="income")
    assert not [note for note in model.notes if "leak" in note]
