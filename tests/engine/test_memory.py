import re
import subprocess
import sys

import numpy as np
import pyarrow as pa
import pytest

import dlr
from dlr.engine.store import Store


@pytest.mark.parametrize("levels", [20_000, 70_000])
def test_newton_is_refused_when_it_cannot_fit_and_the_named_solver_works(levels):
    rows = np.arange(3 * levels)
    table = pa.table({"g": rows % levels, "y": rows % 7 == 0})
    options = {"target": "y", "features": ["cat(g)"], "memory_limit": "1GB"}
    with pytest.raises(dlr.InputError, match="lbfgs"):
        dlr.train(table, solver="newton", **options)
    assert dlr.train(table, solver="lbfgs", **options).converged
    assert dlr.train(table, **options).info["solver"] == "lbfgs"


@pytest.mark.parametrize("budgets", [(1e9, 1e9), (0, 0), (20_000, 20_000), (1e9, 0)])
def test_the_store_gives_back_what_it_got_within_any_budget(tmp_path, budgets):
    store = Store(budgets[0], str(tmp_path))
    arrays = {("run", size): np.arange(size) for size in (0, 1, 1000, 5001)}
    for key, array in arrays.items():
        store.put(key, array)
    store.resize(budgets[1])
    assert store.resident <= budgets[1]
    assert all(np.array_equal(store.get(key), array) for key, array in arrays.items())
    store.close()
    assert not list(tmp_path.iterdir())


@pytest.mark.skipif(sys.platform != "linux", reason="it reads its peak from /proc")
def test_plain_numbers_beyond_the_limit_stay_within_it(write, tmp_path):
    values = np.random.default_rng(0).random((29, 500_000), np.float32)
    first = write("data/0.parquet", {f"x{j}": column for j, column in enumerate(values)})
    for number in range(1, 10):
        first.with_stem(str(number)).hardlink_to(first)
    script = f"""import dlr
dlr.train({str(first.parent)!r}, "x0", family="gaussian", binning="none", memory_limit="500MB")
print(open("/proc/self/status").read())"""
    status = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert 1024 * int(re.search(r"VmHWM:\s+(\d+)", status)[1]) < 500e6
