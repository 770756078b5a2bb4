"""Crosses, hashes, calendar terms, bags and pooling, against matrices built in plain Python."""

import datetime
from collections import Counter
from decimal import Decimal
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
import pytest
from pytest import approx

import dlr
from tests.samples import by_name, counts

ZONE = ZoneInfo("America/New_York")


def bucket(text, bits):
    """FNV-1a, then one step of SplitMix64, from their published definitions."""
    state = 0xCBF29CE484222325
    for byte in text.encode():
        state = (state ^ byte) * 0x100000001B3 % 2**64
    state = (state + 0x9E3779B97F4A7C15) % 2**64
    state = (state ^ state >> 30) * 0xBF58476D1CE4E5B9 % 2**64
    state = (state ^ state >> 27) * 0x94D049BB133111EB % 2**64
    return (state ^ state >> 31) >> 64 - bits


def levels(x, term, **options):
    table = pa.table({"x": x, "y": np.arange(len(x)) % 2})
    return counts(dlr.train(table, "y", features=[term], **options))


@pytest.fixture(scope="module")
def table():
    random = np.random.default_rng(0)

    def some(values):
        return [values[i] for i in random.integers(0, len(values), 300)]

    start = datetime.datetime(2024, 1, 1, tzinfo=datetime.UTC)
    times = [(start + datetime.timedelta(hours=211 * i)).astimezone(ZONE) for i in range(40)]
    return pa.table(
        {
            "city": some(["Oslo", "Tromsø", "Rome", None]),
            "age": some([5, 29, 30, 64, None]),
            "user": some([7, -3, 2**53, 2**53 + 1, None]),
            "member": some([True, False]),
            "price": some([Decimal("1.50"), Decimal("20.00"), None]),
            "t": some([*times, None]),
            "day": some([time.date() for time in times]),
            "tags": some([["a"], ["b", "a", "b"], ["c", None], [], None]),
            "y": some([0, 1]),
        }
    )


def name(value):
    return "(missing)" if value is None else str(value)


def clock(time, form):
    return name(time and time.strftime(form).removeprefix("0"))


def items(tags):
    return ["(missing)"] if tags is None else list(set(tags) - {None})


def age(years):
    return name(years and ("(-inf, 30)" if years < 30 else "[30, inf)"))


KINDS = {
    "cross(city, bin(age, edges=[30]))": lambda r: [f"{name(r['city'])} & {age(r['age'])}"],
    "cross(city, cat(user), hour(t))": lambda r: [
        f"{name(r['city'])} & {name(r['user'])} & {clock(r['t'], '%H')}"
    ],
    "hash(user, bits=6)": lambda r: [bucket(name(r["user"]), 6)],
    "hash(cross(city, member), bits=3)": lambda r: [
        bucket(f"{name(r['city'])} & {str(r['member']).lower()}", 3)
    ],
    "hash(bag(tags), bits=1)": lambda r: [bucket(tag, 1) for tag in items(r["tags"])],
    "hour(t)": lambda r: [clock(r["t"], "%H")],
    "weekday(t)": lambda r: [clock(r["t"], "%a")],
    "month(day)": lambda r: [r["day"].month],
    "bag(tags)": lambda r: items(r["tags"]),
    'cat(city, groups={"north": ["Oslo", "Tromsø"]})': lambda r: [
        "north" if r["city"] in ("Oslo", "Tromsø") else name(r["city"])
    ],
}


@pytest.mark.parametrize("term", KINDS)
def test_a_term_makes_the_matrix_that_plain_python_does(table, write, term):
    paths = [write(f"{low}.parquet", table.slice(low, 100)) for low in (0, 100, 200)]
    design = dlr.design(paths, "y", features=[term])
    names = [name.partition("=")[2] for name in design.names]
    found = [
        {names[j]: row[j] for j in np.flatnonzero(row)} for row in design.X.compute().toarray()
    ]
    assert found == [Counter(map(str, KINDS[term](row))) for row in table.to_pylist()]


@pytest.mark.parametrize(
    ("value", "pinned"), [("Oslo", 2393), ("Tromsø", 306), (7, 2953), (7.0, 2953)]
)
def test_buckets_never_change(value, pinned):
    assert bucket(str(value).removesuffix(".0"), 12) == pinned
    assert levels([value] * 2, "hash(x, bits=12)")[f"hash(x)={pinned}"] == 2


@pytest.mark.parametrize(
    "term",
    [*KINDS, "bin(age, special=[5], min_share=0.3)", "cat(price)", "cat(t)", "cat(day)", "price"],
)
def test_one_row_scores_as_it_does_in_a_batch(table, tmp_path, term):
    dlr.train(table[:260], "y", features=[term], min_count=2).save(tmp_path / "m.dlr")
    model, new = dlr.load(tmp_path / "m.dlr"), table[260:]
    expected = model.predict(new)
    assert np.ptp(expected) > 0
    assert [model.predict(row)[0] for row in new.to_pylist()] == approx(expected, abs=1e-12)
    frame = new.to_pandas(integer_object_nulls=True)
    assert [model.predict(frame[i : i + 1])[0] for i in range(40)] == approx(expected, abs=1e-12)


def test_cells_and_levels_that_look_alike_stay_apart():
    a = ["x_y", "x", "x & y", "x", "(missing)", None, '"(missing)"', "(rare)"]
    b = ["z", "y_z", "z", "y & z", "z", "z", "z", "z"]
    model = dlr.train({"a": a, "b": b, "y": [0, 1] * 4}, "y", features=["cross(a, b)"])
    assert list(counts(model).values()) == [1] * 8
    assert list(levels(a[4:], "x").values()) == [1] * 4


def test_long_ids_stay_apart_and_seven_is_seven_in_any_type():
    data = {"x": [2**53, 2**53 + 1, 7, 7], "y": [0, 0, 1, 1]}
    model = dlr.train(data, "y", features=["cat(x)"])
    assert counts(model) == {"x=7": 2, f"x={2**53}": 1, f"x={2**53 + 1}": 1}
    margin = by_name(model)["intercept"] + by_name(model)["x=7"]
    for seven in (7.0, Decimal("7.00"), "7"):
        for rows in ({"x": seven}, pa.table({"x": [seven]})):
            assert model.predict(rows) == approx([1 / (1 + np.exp(-margin))])


@pytest.mark.parametrize(("x", "shown"), [(["3,5", "3,5"], "3,5"), (["1.5", "2.5", "n/a"], "n/a")])
def test_decimals_as_text_are_levels_only_when_cat_says_so(x, shown):
    with pytest.raises(dlr.InputError, match=f'"x".*{shown}'):
        levels(x, "x")
    assert f"x={shown}" in levels(x, "cat(x)")


def test_special_codes_get_bins_of_their_own_and_stay_out_of_the_edges():
    found = levels([999] * 50 + [-1] * 3 + list(range(100)), "bin(x, 4, special=[-1, 999])")
    assert (found.pop("x=999"), found.pop("x=-1")) == (50, 3)
    assert list(found.values()) == [25] * 4


def test_no_bin_is_smaller_than_min_share():
    found = levels(list(range(100)), "bin(x, 20, min_share=0.12)")
    assert len(found) > 3 and min(found.values()) >= 12


@pytest.mark.parametrize("option", [{"min_count": 3}, {"max_levels": 2}])
def test_rare_levels_are_pooled(option):
    assert levels(list("aaaabbbccd"), "x", **option) == {"x=a": 4, "x=b": 3, "x=(rare)": 3}


def test_common_levels_are_counted_exactly_among_very_many_rare_ones(write):
    x = np.arange(10, 600_010)
    x[::1000], x[-500:] = 1, 2
    path = write("t.parquet", {"x": x, "y": np.arange(len(x)) % 3 == 0}, row_group_size=100_000)
    model = dlr.train(path, "y", features=["cat(x)"], max_levels=2)
    assert counts(model) == {"x=1": 600, "x=2": 500, "x=(rare)": 598_900}


@pytest.mark.parametrize(
    ("term", "cause"),
    [
        ("hash(user, bits=29)", "28"),
        (f"cross({'city, ' * 9})", "8 terms"),
        ("cross(" * 50 + "city" + ")" * 50, "limit of 40"),
        (f"bin(age, edges={list(range(30_000))})", "limit of 100,000"),
        ("bin(age, 10000000000)", "bins"),
        ("cross(city, tags)", "bag"),
        ("cross(city, num(age))", "num"),
        ("hour(day)", '"day"'),
        ("hour(city)", '"city"'),
        ("bag(city)", '"city"'),
    ],
    ids=range(10),
)
def test_a_term_past_a_limit_or_of_the_wrong_type_is_refused(table, term, cause):
    with pytest.raises(dlr.InputError, match=cause):
        dlr.train(table, "y", features=[term])


def test_too_many_columns_are_refused():
    table = pa.table([pa.array([0, 1])] * 50_001, ["y", *map(str, range(50_000))])
    with pytest.raises(dlr.InputError, match="limit of 50,000"):
        dlr.train(table, "y")
