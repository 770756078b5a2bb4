"""A run shares a cluster without disturbing others, and leaves nothing behind."""

import os
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from unittest import mock

import dask
import psutil
import pytest
from dask.utils import key_split
from distributed import get_task_stream
from threadpoolctl import threadpool_info, threadpool_limits

import dlr
from dlr.engine import roster
from dlr.engine.store import Store
from scripts.drill import faults
from scripts.drill.measure import counting_passes, with_rows
from scripts.drill.rig import Rig, until
from tests.engine import cues


def belongings(dask_worker, folder):
    return {
        "tasks": len(dask_worker.state.tasks),
        "stores": sum(not store.closed for store in Store._all),
        "threads": [t.name for t in threading.enumerate() if t.name.startswith("dlr")],
        "files": [f.path for f in psutil.Process().open_files() if folder in f.path],
        "blas": {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"},
        "environment": dict(os.environ),
        "config": repr(dask.config.config),
    }


@contextmanager
def fitting(data, folder, *options):
    """The command, in the middle of a fit that never ends. It is then killed."""
    line = [sys.executable, "-m", "dlr", "train", data, "--target", "y", "-o", folder / "m.dlr"]
    with subprocess.Popen(
        [*line, *cues.ENDLESS, *options], stderr=subprocess.PIPE, text=True
    ) as driver:
        try:
            assert any("Fitting" in text for text in driver.stderr)
            yield driver
        finally:
            driver.kill()


@pytest.mark.parametrize("ending", ["success", "killed"])
def test_a_run_leaves_nothing_on_workers(rig, many_files, tmp_path, ending):
    cache = tmp_path / "cache"
    rig.kill(next(iter(rig.workers)))
    rig.kill(next(iter(rig.workers)))
    rig.join(cues.no_memory)
    with rig.client() as client:
        client.run(lambda: threadpool_limits(2, "blas") and None)
        (before,) = client.run(belongings, folder=str(cache)).values()

        def now():
            return next(iter(client.run(belongings, folder=str(cache)).values()))

        def has_blocks():
            assert now()["stores"] == 1
            assert cache.exists()

        if ending == "killed":
            with fitting(many_files, tmp_path, "--scheduler", rig.address, "--cache-dir", cache):
                has_blocks()
        else:
            with cues.during("Fitting", has_blocks):
                dlr.train(many_files, "y", scheduler=rig.address, cache_dir=cache)
        until(lambda: now() == before)
        until(lambda: not client.run_on_scheduler(lambda dask_scheduler: len(dask_scheduler.tasks)))
    assert not list(cache.iterdir())


def test_a_killed_driver_takes_its_own_workers_and_their_files_along(many_files, tmp_path):
    cache = tmp_path / "cache"
    with fitting(many_files, tmp_path, "--workers", "1", "--cache-dir", cache) as driver:
        children = psutil.Process(driver.pid).children(recursive=True)
        assert list(cache.iterdir())

    def is_over(child):
        try:
            return child.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    until(lambda: all(map(is_over, children)))
    assert not list(cache.iterdir())


def test_two_runs_at_once_each_get_their_own_result(rig, many_files):
    meeting = threading.Barrier(2, timeout=120)

    def train(bins, **where):
        return dlr.train(many_files, "y", bins=bins, **where).coefficients()

    def together(bins):
        with cues.during("Fitting", meeting.wait):
            return train(bins, scheduler=rig.address)

    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(together, (4, 64))) == [train(4), train(64)]


def test_workers_that_are_busy_for_others_are_waited_for(rig, many_files):
    with rig.client() as client, dask.config.set({"dlr.worker-timeout": "0.1s"}):
        others = [client.submit(time.sleep, 2, workers=[w], pure=False) for w in rig.workers]
        until(lambda: all(client.processing().values()) or any(f.done() for f in others))
        with mock.patch.object(roster, "_CHECK_SECONDS", 0):
            assert dlr.train(many_files, "y", scheduler=rig.address).converged


def test_tasks_have_readable_names(rig, many_files):
    with rig.client() as client, get_task_stream(client) as stream:
        dlr.train(many_files, "y", scheduler=rig.address)
    names = {key_split(task["key"]) for task in stream.data}
    assert names == {f"dlr-{name}" for name in ("lease", "check", "survey", "encode", "pass")}


def test_the_scheduler_needs_no_dlr(many_files, tmp_path):
    with closing(Rig(tmp_path, 1, prepare=cues.no_dlr)) as rig:
        assert dlr.train(many_files, "y", scheduler=rig.address).converged


def test_ten_times_the_rows_bring_the_driver_no_more_traffic(rig, many_files, tmp_path):
    def typical_pass(files):
        data = with_rows(many_files, files * faults.BLOCK_ROWS, tmp_path / str(files))
        with counting_passes() as passes:
            dlr.train(data, "y", features=["x"], solver="lbfgs", scheduler=rig.address)
        return min(map(sum, passes))

    assert 0 < typical_pass(40) < 1.5 * typical_pass(4)
