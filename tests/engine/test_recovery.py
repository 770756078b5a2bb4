"""Workers come and go, and the result does not change by a bit."""

from collections import Counter

import dask
import dask.dataframe as dd
import pyarrow.parquet as pq
import pytest

import dlr
from dlr.engine.runner import running
from dlr.settings import Settings
from scripts.drill import faults
from scripts.drill.rig import until
from tests import samples
from tests.engine.cues import during, worker_of


@pytest.fixture(scope="module")
def model(many_files):
    return dlr.train(many_files, **faults.OPTIONS)


def kill_one(rig):
    return lambda: rig.kill(next(iter(rig.workers)))


@pytest.mark.parametrize(
    "plan", [faults.Plan.of(seed) for seed in (3, 4, 10, 19, 22, 27)], ids=lambda plan: plan.fault
)
def test_a_fault_changes_no_byte_of_the_model(rig, many_files, tmp_path, plan):
    expected = faults.undisturbed(many_files, tmp_path, solver=plan.solver)
    assert faults.disturbed(rig, plan, many_files, tmp_path) == expected


def test_a_worker_that_stays_frozen_is_given_up(rig, many_files):
    victim = next(iter(rig.workers))
    expected = dlr.train(many_files, **faults.OPTIONS).coefficients()
    with dask.config.set({"dlr.silence-timeout": 3}), during("Fitting", lambda: rig.freeze(victim)):
        found = dlr.train(many_files, scheduler=rig.address, **faults.OPTIONS)
    rig.kill(victim)
    assert found.coefficients() == expected


def test_a_new_worker_gets_a_share_and_most_blocks_stay_put(rig, many_files):
    with running(Settings(scheduler=rig.address)) as runner:
        chunks = runner.scan(runner.open(many_files, None), ["x"])
        before = runner.reduce(chunks, worker_of, "test")
        new = rig.join()
        until(lambda: new in runner.reduce(chunks, worker_of, "test"))
        after = runner.reduce(chunks, worker_of, "test")
    assert sorted(Counter(before).values()) == [6, 7]
    assert len(set(after)) == 3
    assert max(Counter(after).values()) <= 5
    assert all(now in (then, new) for then, now in zip(before, after, strict=True))


@pytest.mark.parametrize("name", ["one.parquet", "parts"])
def test_predictions_survive_a_killed_worker(rig, many_files, model, command, name):
    model.save("m.dlr")
    command("predict", "m.dlr", many_files, "-o", f"calm-{name}")
    with during("Predicting", kill_one(rig), results=1):
        model.predict_to(many_files, name, scheduler=rig.address)
    assert pq.read_table(name) == pq.read_table(f"calm-{name}")


def test_metrics_survive_a_killed_worker(rig, many_files, model):
    with during("Evaluating", kill_one(rig), results=1):
        found = model.evaluate(many_files, scheduler=rig.address)
    assert found == model.evaluate(many_files)


def test_a_dask_frame_is_read_again_after_a_worker_is_killed(rig):
    frame = dd.from_pandas(samples.mixed(3000).to_pandas(), npartitions=5)
    with during("Fitting", lambda: rig.kill(next(iter(rig.workers))), results=3):
        found = dlr.train(frame, "y", scheduler=rig.address)
    assert found.coefficients() == dlr.train(frame, "y").coefficients()
