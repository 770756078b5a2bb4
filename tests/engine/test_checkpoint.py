import errno
import os
import shutil

import pytest

import dlr
from dlr.engine import journal
from dlr.engine.threads import ThreadRunner
from scripts.drill import faults
from tests.engine.cues import during


@pytest.fixture
def passes(monkeypatch):
    """The passes that were computed, not replayed. Past `limit` of them, Ctrl-C is pressed."""

    class Passes:
        count, limit = 0, None

    def reduce(runner, chunks, function, name, reduce=ThreadRunner.reduce):
        if name == "pass":
            if Passes.count == Passes.limit:
                raise KeyboardInterrupt
            Passes.count += 1
        return reduce(runner, chunks, function, name)

    monkeypatch.setattr(ThreadRunner, "reduce", reduce)
    return Passes


@pytest.fixture
def train(many_files, tmp_path):
    def train(data=many_files, **options):
        options = faults.OPTIONS | {"checkpoint": tmp_path / "saved"} | options
        return dlr.train(data, **options).coefficients()

    return train


@pytest.mark.parametrize("options", [*({"solver": name} for name in faults.SOLVERS), {"l1": 3}])
def test_a_resumed_fit_repeats_no_pass_and_ends_the_same(train, passes, options):
    expected = train(checkpoint=None, **options)
    whole, passes.count, passes.limit = passes.count, 0, 3
    with pytest.raises(KeyboardInterrupt):
        train(**options)
    passes.limit = None
    assert train(**options) == expected
    assert passes.count == whole


@pytest.mark.parametrize("damage", [lambda b: b[:-9], lambda b: b[:99] + b"?" * 9 + b[108:]])
def test_a_damaged_journal_costs_only_time(train, tmp_path, damage):
    expected, path = train(), tmp_path / "saved" / "passes.journal"
    path.write_bytes(damage(path.read_bytes()))
    assert train() == expected


def test_a_checkpoint_from_threads_resumes_on_a_cluster(train, cluster):
    assert train() == train(scheduler=cluster)


def test_a_checkpoint_of_other_settings_is_refused(train):
    train()
    with pytest.raises(dlr.InputError, match=r"other settings \(l2\); remove it"):
        train(l2=2)


def test_a_checkpoint_of_other_data_is_refused(train, many_files, tmp_path):
    data = shutil.copytree(many_files, tmp_path / "data")
    train(data)
    shutil.copy(data / "01.parquet", data / "00.parquet")
    with pytest.raises(dlr.InputError, match="other data; remove it"):
        train(data)


def test_a_checkpoint_serves_one_run_at_a_time(train):
    def second_run():
        with pytest.raises(dlr.RunError, match="another run is using the checkpoint"):
            train()

    with during("Fitting", second_run):
        train()


def test_a_full_disk_under_the_checkpoint_ends_the_run(train, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "")

    monkeypatch.setattr(journal, "_SYNC_SECONDS", 0)
    with (
        during("Fitting", lambda: monkeypatch.setattr(os, "fsync", full)),
        pytest.raises(dlr.RunError, match=r"the checkpoint in .*: the disk is full"),
    ):
        train()
