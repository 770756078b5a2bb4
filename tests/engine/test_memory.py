import re
import subprocess
import sys

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import dlr
from dlr import progress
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


@pytest.fixture
def numbers(write):
    """Five million rows, in ten files."""
    values = np.random.default_rng(0).random((29, 500_000), np.float32)
    first = write("data/0.parquet", {f"x{j}": column for j, column in enumerate(values)})
    for number in range(1, 10):
        first.with_stem(str(number)).hardlink_to(first)
    return first.parent


def peak_of(*arguments):
    if sys.platform != "linux":
        pytest.skip("it reads its peak from /proc")
    script = """import atexit
from dlr.cli.main import main
atexit.register(lambda: print(open("/proc/self/status").read()))
main()"""
    status = subprocess.check_output([sys.executable, "-c", script, *arguments], text=True)
    return 1024 * int(re.search(r"VmHWM:\s+(\d+)", status)[1])


def test_plain_numbers_beyond_the_limit_stay_within_it(numbers, tmp_path):
    line = ["--target=x0", "--family=gaussian", "--binning=none", "-o", tmp_path / "m.dlr"]
    assert peak_of("train", numbers, *line, "--memory-limit=500MB") < 500e6


@pytest.mark.parametrize(("more", "limit"), [([], 550), (["--explain=3"], 750)])
def test_predictions_stay_within_the_limit(numbers, tmp_path, more, limit):
    rows = pq.read_table(numbers / "0.parquet")[:1000]
    dlr.train(rows, "x0", family="gaussian", binning="none").save(model := tmp_path / "m.dlr")
    line = ["predict", model, numbers, "-o", tmp_path / "p.parquet", f"--memory-limit={limit}MB"]
    peak_of(*line, *more, "--where=x0 < 0.001")  # compiling is not what is measured
    assert peak_of(*line, *more) < limit * 1e6


def test_held_out_rows_that_cannot_be_scored_are_refused_before_the_fit(numbers, write):
    small = write("small.parquet", pq.read_table(numbers / "0.parquet")[:1000])
    phases = []
    listener = progress.Listener()
    listener.phase = phases.append
    with progress.reporting_to(listener), pytest.raises(dlr.InputError, match="held-out rows"):
        dlr.train(small, "x0", family="gaussian", valid=[numbers], memory_limit="350MB")
    assert phases and "Fitting" not in phases
