"""Where a run happens, and how much memory it has, change no byte of the model."""

import re
import sys
from contextlib import suppress
from pathlib import Path

import dask
import psutil
import pyarrow.parquet as pq
import pytest

import dlr
from dlr import progress
from tests import samples

OPTIONS = {"target": "y", "features": ["*", "num(income)", "num(age)", "bin(income, 8)"]}


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """Five blocks, so that they can't be shared out evenly."""
    folder = tmp_path_factory.mktemp("data")
    for part in range(5):
        pq.write_table(samples.mixed(140_000 + part, seed=part), folder / f"{part}.parquet")
    return folder


@pytest.fixture
def model_bytes(data, tmp_path):
    def train(**options):
        dlr.train(data, **OPTIONS, **options).save(tmp_path / "m.dlr")
        return (tmp_path / "m.dlr").read_bytes()

    return train


@pytest.mark.parametrize("solver", ["newton", "lbfgs", "sgd"])
def test_threads_and_a_cluster_write_the_same_file(model_bytes, cluster, solver):
    expected = model_bytes(solver=solver, scheduler=cluster)
    for threads in (1, 3):
        with dask.config.set(num_workers=threads):
            assert model_bytes(solver=solver) == expected


class CacheWatch(progress.Listener):
    """The cache's files have no names, so they are found among the processes' open files."""

    def __init__(self, folder):
        self.folder, self.largest = folder, 0

    def status(self, text):
        for process in [psutil.Process(), *psutil.Process().children(recursive=True)]:
            for link in Path(f"/proc/{process.pid}/fd").glob("*"):
                with suppress(OSError):
                    if link.readlink().is_relative_to(self.folder):
                        self.largest = max(self.largest, link.stat().st_size)


@pytest.mark.skipif(sys.platform != "linux", reason="it finds open files in /proc")
@pytest.mark.parametrize(("workers", "solver"), [(None, "newton"), (None, "lbfgs"), (2, "lbfgs")])
def test_the_least_memory_spills_and_writes_the_same_file(model_bytes, tmp_path, workers, solver):
    cache = tmp_path / "cache"
    watch, limit, found = CacheWatch(cache), "1MB", None
    options = {"solver": solver, "workers": workers, "cache_dir": cache}
    while found is None:
        try:
            with progress.reporting_to(watch):
                found = model_bytes(memory_limit=limit, **options)
        except dlr.InputError as refusal:  # each phase says what it needs
            asked = re.search(r"needs about ([\d.]+ .B)", str(refusal))[1]
            assert asked != limit
            limit = asked
    assert watch.largest > 1e6
    assert not list(cache.iterdir())
    assert found == model_bytes(solver=solver)
