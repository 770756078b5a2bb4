import dask.array
import numpy as np
import pyarrow as pa
import pytest
import scipy.sparse
from pytest import approx

import dlr
from tests import reference, samples


def test_the_design_holds_the_values_that_its_names_say(write, place):
    columns = {"g": ["b", "a", None, "a", "b"], "x": [1, 2, None, 6, 9.0], "y": [0, 1, 1, 0, None]}
    features = ["g", "num(x)"]
    design = dlr.design(write("t.parquet", columns), target="y", features=features, **place)
    assert isinstance(design.X, dask.array.Array)
    chunk = design.X.blocks[0].compute()
    assert scipy.sparse.issparse(chunk) and chunk.format == "csr"
    assert dict(zip(design.names, design.X.compute().toarray().T.tolist(), strict=True)) == {
        "g=a": [0, 1, 0, 1],
        "g=b": [1, 0, 0, 0],
        "g=(missing)": [0, 0, 1, 0],
        "x": [1, 2, 3, 6],
        "x=(missing)": [0, 0, 1, 0],
    }
    assert design.y.compute().tolist() == [0, 1, 1, 0]


def test_another_solver_on_the_design_finds_the_trained_model(write):
    path = write("t.parquet", samples.mixed(300_000), row_group_size=50_000)
    design, model = dlr.design(path, "y", bins=4), dlr.train(path, "y", bins=4, tol=1e-14)
    assert design.X.numblocks[0] > 1
    expected = reference.newton(design.X.compute(), design.y.compute())
    named = dict(zip(["intercept", *design.names], expected.coef, strict=True))
    assert samples.by_name(model) == approx(named, abs=1e-6)


@pytest.mark.parametrize("role", ["weight", "offset"])
def test_the_design_carries_weights_and_offsets(table_t, role):
    values = np.arange(1.0, 9)
    design = dlr.design(table_t.append_column("v", pa.array(values)), "y", **{role: "v"})
    assert design.names == ["g=a", "g=b"]
    assert getattr(design, role).compute() == approx(values)
