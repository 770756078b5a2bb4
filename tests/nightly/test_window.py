"""Which rows a night fits on, and what it keeps from the night before."""

import datetime

import numpy as np
import pyarrow as pa
import pytest
from pyarrow import csv

import dlr

TERMS = ["num(x)", "g"]


def plain_fit(site, days, weights=None, **options):
    tables = [
        pa.table(site.rows(day) | {"w": np.full(1500, weight)})
        for day, weight in zip(days, weights or [1.0] * len(days), strict=True)
    ]
    model = dlr.train(pa.concat_tables(tables), "y", weight="w", features=TERMS, **options)
    return pytest.approx(site.coefficients(model), abs=1e-5)


def test_files_outside_the_window_are_not_read(site):
    site.configure(features=TERMS)
    for day in (1, 7):
        site.path(day).write_bytes(b"not Parquet")
    site.night(6)
    assert site.coefficients() == plain_fit(site, [2, 3, 4, 5])


def test_a_corrupt_file_in_the_window_is_named_and_can_be_skipped(site, command):
    site.night(5)
    site.path(6).write_bytes(b"not Parquet")
    assert "2024-03-06" in command("retrain", site.job, "--date", site.date(7), status=2).stderr
    site.configure(window={"skip_dates": ["2024-03-06"]}, features=["bin(x, 4)", "g"])
    site.night(6, "unchanged")
    assert site.fitted(7) == [3, 4, 5]


def stamps(date, zone):
    """From midnight to a minute before the next, on the zone's own clock."""
    start = datetime.datetime.combine(date, datetime.time())
    naive = pa.array([start + datetime.timedelta(minutes=n % 1440) for n in range(1500)])
    return pa.compute.assume_timezone(naive, zone) if zone else naive


DATES = {
    "date": lambda date: [date] * 1500,
    "timestamp": lambda date: stamps(date, None),
    "zoned": lambda date: stamps(date, "Asia/Tokyo"),
    "text": lambda date: [str(date)] * 1500,
    "number": lambda date: [int(f"{date:%Y%m%d}")] * 1500,
}


@pytest.mark.parametrize("layout", ["daily", "one", "shuffled"])
@pytest.mark.parametrize("kind", DATES)
def test_a_column_can_date_the_rows(bare, write, kind, layout):
    tables = [pa.table(bare.rows(n) | {"date": DATES[kind](bare.date(n))}) for n in range(1, 8)]
    if layout != "daily":
        order = np.random.default_rng(0).permutation if layout == "shuffled" else np.arange
        tables = [pa.concat_tables(tables).take(order(7 * 1500))]
    for number, table in enumerate(tables):
        write(f"data/{number}.parquet", table, row_group_size=2000)
    bare.configure(binning="none", cache_dir="cache")
    bare.night(5)
    assert bare.night(6)["metrics"]["candidate"]["rows"] == 1500
    assert bare.coefficients() == plain_fit(bare, [2, 3, 4, 5])


def test_a_refused_day_stays_out_of_a_file_that_is_rewritten_nightly(bare, write):
    tables = []
    for day in range(1, 9):
        rows = bare.rows(day) | {"date": [bare.date(day)] * 1500}
        tables.append(pa.table(rows | {"x": rows["x"] * (100 if day == 6 else 1)}))
        write("data/all.parquet", pa.concat_tables(tables))
        if day in (5, 6):
            bare.night(day, "promoted" if day == 5 else "refused")
        elif day > 6:
            assert 6 not in bare.fitted(day)


@pytest.mark.parametrize(("column", "words"), [("dat", '"date"'), ("g", "does not hold dates")])
def test_a_wrong_window_column_is_status_2(site, command, column, words):
    site.configure(window={"column": column})
    assert words in command("retrain", site.job, "--date", site.date(5), status=2).stderr


def test_a_window_with_no_files_is_refused(site):
    site.night(5)
    assert "empty" in site.night(25, "refused")["reasons"][0]


def test_a_partition_of_rows_with_no_date_is_ignored(site, write):
    write("data/date=__HIVE_DEFAULT_PARTITION__/0.parquet", site.rows(0))
    assert site.night(5)["fit"]["rows"] == 6000


def test_several_days_can_be_held_out(site):
    site.configure(window={"holdout_days": 3}, features=TERMS)
    assert site.night(7)["metrics"]["candidate"]["rows"] == 4500
    assert site.coefficients() == plain_fit(site, [1, 2, 3, 4])
    site.spoil(8)
    site.night(8, "refused")
    assert site.night(9)["holdout_days"] == ["2024-03-07", "2024-03-09"]


def test_the_date_defaults_to_yesterday_less_the_label_delay(site):
    today = datetime.datetime.now(datetime.UTC).date()
    site.configure(window={"label_delay_days": (today - site.date(7)).days - 1})
    assert dlr.retrain(site.job)["holdout_days"] == ["2024-03-07"]


def test_decay_equals_explicit_weights(site):
    site.configure(window={"half_life_days": 1}, features=TERMS, l2=50, cache_dir="cache")
    site.night(5)
    site.night(6)
    assert site.coefficients() == plain_fit(site, [2, 3, 4, 5], [1 / 8, 1 / 4, 1 / 2, 1.0], l2=50)


def test_a_filter_applies_to_every_day(site):
    site.configure(features=TERMS, where="x > 45")
    site.night(5)
    assert site.coefficients() == plain_fit(site, [1, 2, 3, 4], where="x > 45")


@pytest.mark.parametrize(
    "options",
    [
        {"l2": 0},
        {"l1": 2},
        {"class_weight": "balanced"},
        {"sample_negatives": 0.5},
        {"threshold": "f1"},
        {"features": ["cross(g, bin(x, 3))", "hash(g, bits=4)", "weekday(date)"]},
    ],
    ids=lambda options: next(iter(options)),
)
def test_the_options_of_train_work_from_night_to_night(site, options):
    site.configure(bins=4, cache_dir="cache", **options)
    site.night(5)
    site.night(6)
    site.spoil(7)
    site.night(7, "refused")


def test_edges_last_until_fresh_or_changed_settings(site):
    site.night(5)
    first = site.coefficients().keys()
    site.configure(features=["bin(x, 4)", "g"], memory_limit="2GB")
    site.night(6)
    assert site.coefficients().keys() == first
    site.night(6, fresh=True)
    second = site.coefficients().keys()
    site.configure(features=["bin(x, 4)", "g"], l2=2)
    site.night(9)
    assert first != second != site.coefficients().keys()


def test_a_new_level_is_learnt_and_a_new_column_only_noted(site):
    site.configure(bins=4)
    site.night(5)
    for day in (6, 7, 8):
        rows = site.rows(day)
        rows["g"][:15] = "d"
        site.put(day, rows | {"extra": rows["x"] % 1})
    site.night(6)
    assert any('new column "extra"' in note for note in site.night(7)["notes"])
    assert "g=d" in site.coefficients()
    assert not any(name.startswith("extra") for name in site.coefficients())
    site.night(8, fresh=True, force=True)
    assert any(name.startswith("extra") for name in site.coefficients())


@pytest.mark.parametrize("fresh", [False, True])
def test_the_positive_class_stays_when_it_becomes_the_commoner(site, fresh):
    site.configure(features=TERMS)
    for day in range(1, 11):
        rows = site.rows(day, rate=0.45 if day < 6 else 0.55)
        site.put(day, rows | {"y": np.where(rows["y"], "left", "stayed")})
    site.night(5)
    site.night(10, fresh=fresh)
    assert site.coefficients()["x"] > 0


def test_the_registry_and_the_cache_may_be_hidden_inside_the_data(site):
    site.configure(registry={"path": "data/_models"}, cache_dir="data/.cache", bins=4)
    site.night(5)
    assert site.night(6)["fit"]["rows"] == 6000
    site.night(6, "unchanged")


def test_star_leaves_out_a_column_that_only_tells_the_days_apart(bare):
    for day in range(1, 17):
        bare.put(day, bare.rows(day) | {"day": [day] * 1500, "weekday": [day % 7] * 1500})
    bare.configure(window={"days": 14})
    for day in (15, 16):
        notes = " ".join(bare.night(day)["notes"])
        assert day > 15 or "only tells the days apart" in notes
        assert {name.split("=")[0] for name in bare.coefficients()} == {
            "intercept",
            "x",
            "g",
            "weekday",
        }
    bare.configure(window={"days": 14}, features=["*", "day"])
    bare.night(16, force=True)
    assert any(name.startswith("day=") for name in bare.coefficients())


def test_files_may_repeat_their_partition_key_as_a_timestamp(site):
    site.configure(features=TERMS)
    for day in range(1, 11):
        site.put(day, site.rows(day) | {"date": stamps(site.date(day), None)})
    site.night(6)
    assert site.coefficients() == plain_fit(site, [2, 3, 4, 5])


def test_a_day_may_have_partitions_of_its_own(bare, write):
    bare.configure(features=TERMS, cache_dir="cache")
    for day in range(1, 7):
        table = pa.table(bare.rows(day))
        for hour in range(3):
            name = f"data/date={bare.date(day):%Y%m%d}/hour={hour}/0.parquet"
            write(name, table.slice(500 * hour, 500))
    bare.night(5)
    bare.night(6)
    assert bare.coefficients() == plain_fit(bare, [2, 3, 4, 5])


def test_daily_csv_files_are_read_and_a_repeat_changes_nothing(bare):
    bare.configure(features=TERMS, cache_dir="cache")
    for day in range(1, 7):
        bare.path(day).parent.mkdir(parents=True)
        csv.write_csv(pa.table(bare.rows(day)), bare.path(day).with_suffix(".csv"))
    bare.night(5)
    bare.night(6)
    bare.night(6, "unchanged")
    assert bare.coefficients() == plain_fit(bare, [2, 3, 4, 5])


def test_a_job_tunes_once_and_keeps_the_strengths(site):
    site.configure(tune=True)
    for day in range(1, 7):
        site.put(day)
    terms = []
    for day in (5, 6):
        assert dlr.retrain(site.job, site.date(day))["status"] == "promoted"
        terms.append(dlr.load(site.current).fitted.columns.terms)
    assert terms[0] == terms[1]
    assert terms[0][0].smooth > 0


def test_a_missed_bad_day_does_not_vouch_for_a_refused_one_in_the_same_file(bare, write):
    bare.configure(bins=4, window={"days": 6})
    tables = []
    for day in range(1, 11):
        rows = bare.rows(day, rate=0.1 if day in (8, 9) else 0.5)
        tables.append(pa.table(rows | {"date": [bare.date(day)] * 1500}))
        write("data/all.parquet", pa.concat_tables(tables))
        if day in (7, 8):
            bare.night(day, "promoted" if day == 7 else "refused")
    assert bare.fitted(10) == [4, 5, 6, 7]
