"""Bad days are refused and kept out; good ones and accepted changes get through."""

import json
import shutil

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import dlr
from dlr.nightly.gate import psi


def rarer(rows):
    return rows | {"y": rows["y"] * (np.cumsum(rows["y"]) % 10 == 0)}


FAULTS = [
    (lambda rows: rows | {"y": 1 - rows["y"]}, "flipped labels"),
    (rarer, "the rate of the target y"),
    (lambda rows: rows | {"x": pa.nulls(len(rows["x"]), pa.float64())}, "missing in 100%"),
    (lambda rows: rows | {"x": rows["x"] * 2.54}, "x has drifted"),
    (lambda rows: {name: v[: len(v) // 10] for name, v in rows.items()}, "it has only"),
]


@pytest.mark.parametrize("term", ["x", "num(x)"])
@pytest.mark.parametrize(("rate", "size"), [(0.003, 30_000), (0.5, 3000)])
def test_five_kinds_of_bad_day_are_refused_and_the_next_night_promotes(bare, term, rate, size):
    for day in range(1, 16):
        bare.put(day, bare.rows(day, size, rate))
    bare.configure(features=[term, "g"], bins=8, window={"days": 8})
    bare.night(5)
    for day, (fault, reason) in zip(range(6, 16, 2), FAULTS, strict=True):
        bare.put(day, fault(bare.rows(day, size, rate)))
        before = bare.current.read_bytes()
        assert reason in " ".join(bare.night(day, "refused")["reasons"])
        assert bare.current.read_bytes() == before
        assert day not in bare.fitted(day + 1)


@pytest.mark.parametrize("term", ["x", "num(x)"])
@pytest.mark.parametrize(
    "fault",
    [
        lambda rows: rows | {"x": pa.nulls(1500)},
        lambda rows: rows | {"x": np.full(1500, np.nan)},
        lambda rows: rows | {"g": pa.nulls(1500, pa.string())},
        lambda rows: rows | {"g": np.char.upper(rows["g"])},
        lambda rows: rows | {"y": pa.nulls(1500, pa.int64())},
        lambda rows: rows | {"y": np.zeros(1500, int)},
        lambda rows: {"g": rows["g"], "y": rows["y"]},
        lambda rows: {name: values[:0] for name, values in rows.items()},
    ],
    ids=["untyped", "nan", "no text", "renamed", "no labels", "one class", "dropped", "no rows"],
)
def test_other_broken_days_are_refused_and_the_next_night_promotes(site, term, fault):
    site.configure(features=[term, "g"], bins=4)
    site.night(5)
    site.put(6, fault(site.rows(6)))
    site.night(6, "refused")
    assert site.fitted(7) == [3, 4, 5]


def test_a_refusal_is_status_4_and_is_repeated_without_a_write(site, command):
    site.night(5)
    site.spoil(6)
    first = command("retrain", site.job, "--date", site.date(6), status=4)
    assert "has drifted" in first.stderr
    before = site.snapshot()
    again = command("retrain", site.job, "--date", site.date(6), "--json", status=4)
    assert json.loads(again.stdout)["status"] == "refused"
    assert site.snapshot() == before


def test_a_refused_day_comes_back_when_its_files_change(site):
    site.night(5)
    site.spoil(6)
    site.night(6, "refused")
    assert site.fitted(7) == [3, 4, 5]
    site.spoil(6)
    assert site.fitted(8) == [4, 5, 7]
    site.put(6)
    assert site.fitted(9) == [5, 6, 7, 8]


def test_a_day_that_arrives_late_is_refused_and_then_used(site):
    site.night(5)
    shutil.rmtree(site.path(6).parent)
    assert "empty" in site.night(6, "refused")["reasons"][0]
    site.put(6)
    site.night(6)


def test_a_bad_day_on_a_missed_night_is_left_out(site):
    site.night(5)
    site.spoil(6)
    assert site.fitted(7) == [3, 4, 5]


def test_a_bad_day_in_a_long_outage_is_left_out(site):
    site.night(5)
    site.spoil(7)
    assert site.fitted(9) == [5, 6, 8]


def test_a_missed_day_with_no_labels_is_left_out(site):
    site.night(5)
    site.put(6, site.rows(6) | {"y": pa.nulls(1500, pa.int64())})
    assert site.fitted(7) == [3, 4, 5]


@pytest.mark.parametrize("term", ["bin(x, 4)", "num(x)"])
def test_one_forced_night_lets_a_lasting_change_through(site, term):
    site.configure(features=[term, "g"])
    site.night(5)
    for day in range(6, 11):
        site.spoil(day)
    site.night(6, "refused")
    assert site.night(6, force=True)["overruled"]
    for day in range(7, 11):
        assert day - 1 in site.fitted(day)


def test_a_worse_model_is_refused(site):
    site.night(5)
    site.configure(features=["g"])
    assert "holdout loss" in site.night(6, "refused")["reasons"][0]
    assert dlr.history(site.job)["refused_days"] == []


def test_a_fit_that_does_not_converge_is_refused(site):
    site.configure(max_passes=1)
    assert "did not converge" in site.night(5, "refused")["reasons"][0]
    assert not site.current.exists()


def test_a_wider_limit_is_tried_on_a_refused_night(site):
    site.night(5)
    site.put(6, site.rows(6, 600))
    site.night(6, "refused")
    site.configure(features=["bin(x, 4)", "g"], gate={"min_day_share": 0.1})
    site.night(6)
    assert 6 in site.fitted(7)


def test_psi_follows_its_formula():
    assert psi(np.array([1.0, 3]), np.array([2.0, 2])) == pytest.approx(np.log(3) / 4)


def response(family, rows, day):
    random, z = np.random.default_rng(100 + day), (rows["x"] - 50) / 20
    return {
        "poisson": lambda: random.poisson(np.exp(z)),
        "gamma": lambda: random.gamma(3, np.exp(z)),
        "gaussian": lambda: random.normal(z),
        "multinomial": lambda: np.digitize(z + random.logistic(size=len(z)), [-1, 1]),
    }[family]()


@pytest.mark.parametrize("family", ["poisson", "gamma", "gaussian", "multinomial"])
def test_other_families_promote_good_days_and_refuse_a_shifted_target(site, family):
    site.configure(family=family, bins=4)
    for day in range(1, 11):
        rows = site.rows(day)
        y = response(family, rows, day)
        if day == 10:
            y = np.minimum(y, 1) if family == "multinomial" else y + 10
        site.put(day, rows | {"y": y})
    for day in range(5, 10):
        site.night(day)
    assert "of the target y" in site.night(10, "refused")["reasons"][0]
    assert dlr.history(site.job)["runs"][0]["holdout_loss"] > 0


def test_new_units_get_new_edges_once_the_old_days_are_skipped(site):
    site.night(5)
    for day in range(6, 11):
        site.spoil(day)
    site.night(6, force=True)
    old = [str(site.date(day)) for day in range(1, 6)]
    site.configure(features=["bin(x, 4)", "g"], window={"skip_dates": old})
    assert site.fitted(7, fresh=True, force=True) == [6]
    assert site.fitted(8) == [6, 7]


def test_forcing_a_fit_that_did_not_converge_is_status_3(site, command):
    site.configure(max_passes=1)
    command("retrain", site.job, "--date", site.date(5), "--force", status=3)


@pytest.mark.parametrize("one_file", [False, True])
@pytest.mark.parametrize("broken", [fault for fault, _ in FAULTS[:3]])
def test_broken_days_stay_refused_after_they_fill_the_window(bare, write, one_file, broken):
    tables = []

    def arrive(day, fault):
        rows = fault(bare.rows(day))
        tables.append(pa.table(rows | {"date": [bare.date(day)] * 1500}))
        write("data/all.parquet", pa.concat_tables(tables)) if one_file else bare.put(day, rows)

    bare.configure(bins=4)
    for day in range(1, 17):
        arrive(day, broken if day > 5 else dict)
        if day >= 5:
            result = bare.night(day, "refused" if day > 5 else "promoted", fresh=day == 12)
    assert "--force" in result["reasons"][0]
    assert bare.fitted(16, force=True) == [12, 13, 14, 15]
    for day in (17, 18):
        arrive(day, broken)
        assert len(bare.fitted(day)) == 4


@pytest.mark.parametrize("days", [1, 4])
def test_good_days_end_a_fault_that_outlasted_the_window(site, days):
    site.configure(bins=4, window={"days": days})
    site.night(5)
    for day in range(6, 11):
        site.put(day, rarer(site.rows(day)))
        site.night(day, "refused")
    for day in (11, 12):
        site.put(day)
    site.night(11, "refused")
    assert site.fitted(12) == [11]


@pytest.mark.parametrize("fault", [FAULTS[0][0], rarer, FAULTS[4][0]])
def test_a_backfill_keeps_its_unusual_days_and_loses_the_one_that_it_broke(site, fault):
    site.put(3, site.rows(3, 500))  # a quiet day, taken on trust with the first window
    site.night(5)
    for day in (2, 3, 5):
        pq.write_table(pq.read_table(site.path(day), partitioning=None), site.path(day))
    site.put(4, fault(site.rows(4)))
    assert site.fitted(6) == [2, 3, 5]


def test_one_forced_night_is_enough_with_several_held_out_days(site):
    site.configure(features=["bin(x, 4)", "g"], window={"holdout_days": 3})
    for day in range(8, 14):
        site.put(day, site.rows(day, 600))
    site.night(7)
    site.night(8, "refused")
    site.night(8, force=True)
    for day in range(9, 14):
        site.night(day)


def test_a_day_that_allows_no_threshold_is_refused_and_force_keeps_the_old_one(site):
    site.configure(bins=4, threshold="cost=1:4")
    site.night(5)
    chosen = dlr.load(site.current).info["threshold"]
    site.put(6, site.rows(6) | {"y": np.zeros(1500, int)})
    assert "both classes" in site.night(6, "refused")["reasons"][-1]
    shutil.rmtree(site.path(7).parent)
    for day in (6, 7):
        assert "threshold" in " ".join(site.night(day, force=True)["notes"])
        assert dlr.load(site.current).info["threshold"] == chosen != 0.5


def test_fresh_takes_up_a_new_class(site):
    site.configure(family="multinomial", bins=4)
    for day in range(1, 9):
        rows = site.rows(day)
        y = response("multinomial", rows, day)
        site.put(day, rows | {"y": np.where(np.arange(1500) < 30 * (day > 5), 7, y)})
    site.night(5)
    with pytest.raises(dlr.InputError, match="none of the classes"):
        site.night(6)
    assert 6 in site.fitted(7, fresh=True)
    site.night(8)


def test_with_every_accepted_day_gone_a_refusal_lasts_until_force(site):
    site.configure(bins=4, window={"days": 1})
    site.night(5)
    site.spoil(6)
    site.night(6, "refused")
    for day in range(1, 6):
        shutil.rmtree(site.path(day).parent)
    assert "no accepted day" in site.night(8, "refused")["notes"][0]
    assert site.fitted(8, force=True) == [7]
