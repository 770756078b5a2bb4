"""What can't be survived ends the run soon, with one line that says why."""

import os
import re
import shutil
import signal
import subprocess
import sys

import dask
import pyarrow.parquet as pq
import pytest

import dlr
from scripts.drill import faults
from scripts.drill.rig import PATIENCE
from tests.engine import cues


@pytest.fixture
def failure(command, many_files, tmp_path):
    def train(rig):
        line = ["train", many_files, "--target", "y", "-o", "m.dlr", "--scheduler", rig.address]
        result = command(*line, status=1)
        assert not (tmp_path / "m.dlr").exists()
        (error,) = [text for text in result.stderr.splitlines() if not re.match(r"\[|note", text)]
        return error

    return train


def test_a_cluster_without_workers_ends_the_run(bare_rig, failure):
    with dask.config.set({"dlr.worker-timeout": "0.5s"}):
        assert "has had no working worker for 0.5 seconds" in failure(bare_rig)


def test_losing_every_worker_for_good_ends_the_run(rig, many_files):
    def kill_all():
        for address in list(rig.workers):
            rig.kill(address)

    with (
        dask.config.set({"dlr.worker-timeout": "0.5s"}),
        cues.during("Encoding", kill_all),
        pytest.raises(dlr.RunError, match="no working worker"),
    ):
        dlr.train(many_files, "y", scheduler=rig.address)


def test_a_scheduler_that_is_not_there_ends_the_run(bare_rig, failure):
    bare_rig.close()
    with dask.config.set({"dlr.connect-timeout": "0.5s"}):
        assert f"can't connect to the scheduler at {bare_rig.address}" in failure(bare_rig)


@pytest.mark.parametrize("fault", [signal.SIGKILL, signal.SIGSTOP], ids=["killed", "frozen"])
def test_a_lost_scheduler_ends_the_command_with_one_line(bare_rig, many_files, tmp_path, fault):
    bare_rig.join()
    line = [sys.executable, "-m", "dlr", "train", many_files, "--target", "y", *cues.ENDLESS]
    line += ["-o", tmp_path / "m.dlr", "--scheduler", bare_rig.address]
    environment = os.environ | {"DASK_DLR__SILENCE_TIMEOUT": "3s"}
    with subprocess.Popen(line, env=environment, stderr=subprocess.PIPE, text=True) as driver:
        try:
            assert any("Fitting" in text for text in driver.stderr)
            os.kill(bare_rig.scheduler.pid, fault)
            rest = driver.communicate(timeout=PATIENCE)[1]
        finally:
            driver.kill()
    assert [text for text in rest.splitlines() if not text.startswith("[")] == [
        f"error: lost the scheduler at {bare_rig.address}; run again when it is back"
    ]
    assert driver.returncode == 1


@pytest.mark.parametrize(
    ("flaw", "words"),
    [
        (cues.other_release, r"has dlr 0\.0\.1 .*install the same one"),
        (cues.no_dlr, r"has no working dlr .*install the same one"),
        (cues.no_data, r"can't read the data: .*00\.parquet is not there; put the data on shared"),
        (cues.full_disk, r"the block cache in .*--cache-dir.*the disk is full"),
    ],
    ids=lambda value: getattr(value, "__name__", ""),
)
def test_a_worker_that_cannot_work_is_named_with_the_remedy(rig, failure, flaw, words):
    if flaw is cues.full_disk and not os.path.exists("/dev/full"):
        pytest.skip("there is no /dev/full")
    address = rig.join(flaw)
    assert re.search(f"the worker at {address}.*{words}", failure(rig))


def test_a_late_worker_without_the_data_is_named_too(rig, many_files):
    def replace_workers():
        for address in list(rig.workers):
            rig.kill(address)
        rig.join(cues.no_data)

    with (
        cues.during("Encoding", replace_workers),
        pytest.raises(dlr.RunError, match="can't read the data"),
    ):
        dlr.train(many_files, "y", scheduler=rig.address)


def rewrite(path):
    pq.write_table(pq.read_table(path).sort_by("x"), path)


@pytest.fixture
def data(many_files, tmp_path):
    return shutil.copytree(many_files, tmp_path / "data")


@pytest.mark.parametrize("on_cluster", [False, True])
@pytest.mark.parametrize(("change", "word"), [(rewrite, "changed"), (os.remove, "vanished")])
def test_a_file_that_changes_between_two_reads_ends_the_run(rig, data, on_cluster, change, word):
    with (
        cues.during("Encoding", lambda: change(data / "05.parquet")),
        pytest.raises(dlr.RunError, match=f"05.parquet: the file {word} during the run"),
    ):
        dlr.train(data, "y", scheduler=rig.address if on_cluster else None)


def test_lost_blocks_are_not_made_again_from_new_contents(rig, data):
    def change_and_kill():
        for path in data.iterdir():
            rewrite(path)
        rig.kill(next(iter(rig.workers)))

    with (
        cues.during("Fitting", change_and_kill),
        pytest.raises(dlr.RunError, match="the file changed during the run"),
    ):
        dlr.train(data, "y", scheduler=rig.address)


def test_a_change_after_the_last_read_leaves_the_model_of_the_old_contents(rig, data):
    expected = dlr.train(data, **faults.OPTIONS).coefficients()
    with cues.during("Fitting", lambda: shutil.rmtree(data)):
        assert dlr.train(data, scheduler=rig.address, **faults.OPTIONS).coefficients() == expected
