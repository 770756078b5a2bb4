"""Versions, history, rollback, locks and kills."""

import json

import pytest

import dlr
from dlr.data.storage import locate
from dlr.nightly import lock
from scripts.nights import kills


def versions(site):
    return sorted(path.name[8:10] for path in (site.folder / "registry/versions").iterdir())


@pytest.mark.parametrize("options", [{}, {"fresh": True}, {"force": True}])
def test_running_twice_changes_no_byte(site, options):
    site.night(5)
    version = site.night(6, **options)["version"]
    before = site.snapshot()
    assert site.night(6, "unchanged", **options)["version"] == version
    site.night(5, "unchanged")
    assert site.snapshot() == before


def test_a_version_has_its_model_and_the_record_of_its_run(site):
    folder = site.folder / "registry/versions" / site.night(5)["version"]
    assert (folder / "model.dlr").read_bytes() == site.current.read_bytes()
    record = json.loads((folder / "run.json").read_text())
    assert record["data"]["bytes"] == sum(site.path(day).stat().st_size for day in range(1, 6))
    assert record["settings"]["target"] == "y"
    assert record["gate"]["limits"]["max_psi"] == 0.25
    loss = dlr.load(site.current).evaluate(site.path(5))["log_loss"]
    assert record["metrics"]["candidate"]["log_loss"] == pytest.approx(loss)


def test_an_earlier_date_does_not_replace_a_later_model(site):
    site.night(7)
    assert "later date" in site.night(6, "refused")["reasons"][0]


def test_history_shows_each_night(site, command):
    assert "No runs yet" in command("history", site.job).stdout
    site.night(5)
    site.spoil(6)
    site.night(6, "refused")
    _, first, second, *rest = command("history", site.job).stdout.splitlines()
    assert first.split()[:4] == ["*", "2024-03-05-0001", "promoted", "6,000"]
    assert "refused" in second and "has drifted" in second
    assert rest[-1] == "Refused days: 2024-03-06"


def test_a_rollback_holds_until_force(site, command):
    site.night(5)
    old = site.current.read_bytes()
    site.night(6)
    command("rollback", site.job)
    for day in (6, 7):
        assert "rollback" in site.night(day, "refused")["reasons"][0]
    assert site.current.read_bytes() == old
    site.night(7, force=True)
    site.night(8)


def test_a_rollback_needs_a_whole_version(site, command):
    command("rollback", site.job, status=2)
    first = site.night(5)["version"]
    site.night(6)
    assert first in command("rollback", site.job, "2024-03-05", status=2).stderr
    (site.folder / "registry/versions" / first / "model.dlr").write_bytes(b"damaged")
    before = site.snapshot()
    command("rollback", site.job, status=2)
    assert site.snapshot() == before


def test_a_rollback_mends_a_damaged_current_model(site, command):
    version = site.night(5)["version"]
    whole = site.current.read_bytes()
    site.current.write_bytes(whole[:100])
    command("retrain", site.job, "--date", site.date(6), status=2)
    command("rollback", site.job, version)
    assert site.current.read_bytes() == whole


def test_pruning_keeps_the_newest_and_the_current(site):
    site.configure(bins=4, registry={"keep": 3})
    for day in range(5, 9):
        site.night(day)
    assert versions(site) == ["06", "07", "08"]
    dlr.rollback(site.job, "2024-03-06-0002")
    site.configure(bins=4, registry={"keep": 1})
    site.night(9, "refused")
    assert versions(site) == ["06", "08"]


def test_a_second_run_stops_with_status_1(site, command):
    with lock.locked(locate(site.current.parent)):
        for line in (["retrain", site.job, "--date", site.date(5)], ["rollback", site.job]):
            assert "another run" in command(*line, status=1).stderr
    site.night(5)


def test_a_killed_run_leaves_a_whole_model_and_no_lock(tmp_path):
    assert kills.run(tmp_path, moments=3, seed=0)


def test_a_registry_can_be_on_s3(site, s3, monkeypatch):
    site.configure(bins=4, registry={"path": s3.url, "keep": 2})
    for day in (5, 6, 7):
        site.night(day)
    site.night(7, "unchanged")
    kept = ("2024-03-06-0002", "2024-03-07-0003")
    files = [f"versions/{v}/{name}" for v in kept for name in ("model.dlr", "run.json")]
    assert s3.names() == ["current.dlr", "state.json", *files]
    assert dlr.rollback(site.job)["current"] == kept[0]
    dlr.load(f"{s3.url}/current.dlr")

    s3.write(".leases/another-machine", {"a": [1]})
    with pytest.raises(dlr.Error, match="another run"):
        site.night(8, force=True)
    monkeypatch.setattr(lock, "LEASE_SECONDS", 0)
    site.night(8, force=True)


def test_a_second_rollback_skips_the_version_that_the_first_put_aside(site):
    first = site.night(5)["version"]
    site.night(6)
    dlr.rollback(site.job)
    site.night(7, force=True)
    assert dlr.rollback(site.job)["current"] == first
