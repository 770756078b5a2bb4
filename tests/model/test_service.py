import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa
import pytest
from pytest import approx

import dlr

TERMS = ["*", "num(income)", "cross(city, member)"]


def test_scoring_imports_no_dask(mixed, tmp_path):
    dlr.train(mixed, "y", features=TERMS).save(tmp_path / "m.dlr")
    script = f"""
import sys, dlr, pandas, pyarrow
model, row = dlr.load("m.dlr"), {mixed[:1].to_pylist()[0]}
for data in (row, pandas.DataFrame([row]), pyarrow.Table.from_pylist([row] * 100)):
    model.predict(data)
assert not {{"dask", "distributed"}} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)


def test_threads_can_share_a_model_from_its_first_use(mixed, tmp_path):
    trained = dlr.train(mixed, "y", features=TERMS)
    trained.save(tmp_path / "m.dlr")
    requests = [mixed[i : i + 1].to_pylist()[0] if i % 4 else mixed[i : i + 1] for i in range(400)]
    with ThreadPoolExecutor(8) as pool:
        found = np.concatenate(list(pool.map(dlr.load(tmp_path / "m.dlr").predict, requests)))
    assert found == approx(trained.predict(mixed[:400]), abs=1e-12)


@pytest.mark.parametrize("term", ["bin(x, edges=[0.7], special=[-99.9])", "cat(x)", "num(x)"])
def test_a_row_of_a_float32_column_scores_as_it_does_in_a_batch(term):
    x = pa.array([-99.9, 0.1, 0.7, 2, None] * 4, pa.float32())
    table = pa.table({"x": x, "y": [1, 0, 1, 0, 0] * 3 + [0, 1, 1, 0, 0]})
    model, frame = dlr.train(table, "y", features=[term]), table[:5].to_pandas()
    expected = approx(model.predict(table)[:5], abs=1e-12)
    assert model.predict(table[:5].to_pylist()) == expected
    assert model.predict(frame) == expected
    assert [model.predict({"x": value})[0] for value in frame["x"].to_numpy()] == expected


def test_a_missing_list_in_a_small_frame_is_missing():
    table = pa.table({"tags": [["a"], ["a", "b"], None, []], "y": [1, 0, 1, 0]})
    model = dlr.train(table, "y", features=["bag(tags)"])
    assert model.predict(table.to_pandas()) == approx(model.predict(table), abs=1e-12)
