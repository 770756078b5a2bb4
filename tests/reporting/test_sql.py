import datetime
import math
from decimal import Decimal
from functools import cache

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import sqlglot
from pytest import approx
from sqlglot import exp

import dlr

ODD = ["it's", 'a "b"', '"', "back\\", "\\'; --", "<b>", "=1+1", "a & b", "(missing)", "", "é\n%s`"]
TERMS = [
    "bin(x, edges=[-1, 0.1, 0.7], special=[-99.9])",
    "bin(single, edges=[0.1, 0.7], special=[-99.9])",
    "cat(single)",
    "num(x)",
    "num(flag)",
    "cat(flag)",
    "bin(price, edges=[0.1, 0.7])",
    "cat(price)",
    "cat(day)",
    'cat(code, groups={"low": [0, 1, None], 5: [6]})',
    'cat(text, groups={"<b>": ["=1+1"]})',
    "hour(utc)",
    "weekday(naive)",
    "month(day)",
    "cross(text, flag)",
    "cross(bin(x, 3), weekday(day), code)",
]
RICH_TERMS = ["hour(zoned)", "weekday(zoned)", "month(zoned)", "bag(tags)", "bag(codes)"]
FITS = {
    "logit": {},
    "pooled": {"max_levels": 5, "threshold": 0.3},
    "unpenalised": {"l2": 0, "features": ["code", "num(x)", "cross(code, flag)", "bin(x, 3)"]},
    "intercept": {"features": ["constant"]},
    "probit": {"link": "probit", "offset": "shift"},
    "cloglog": {"link": "cloglog", "offset": "shift"},
    "poisson": {"target": "count", "family": "poisson", "offset": "shift"},
    "gaussian": {"target": "size", "family": "gaussian"},
    "gamma": {"target": "size", "family": "gamma", "link": "log"},
    "inverse": {"target": "size", "family": "gamma", "link": "inverse", "features": ["code"]},
    **{
        kind: {"target": "class", "family": "multinomial", "multiclass": kind}
        for kind in ("softmax", "ovr", "ovo")
    },
    "rich": {"features": RICH_TERMS},
}


@cache
def rows(new=False):
    """Every type, with nulls and values on edges. New rows also have values never trained on."""
    random, size = np.random.default_rng(int(new)), 600

    def some(values, unseen=(), type_=None):
        pool = pa.array([*values, None, *(unseen if new else ())], type_)
        return pool.take(random.integers(0, len(pool), size))

    numbers = [-99.9, -1.0, 0.1, 0.7, math.nextafter(0.7, 0), 2.5, math.nan]
    seconds = pa.array(random.integers(16e8, 17e8, size), mask=random.random(size) < 0.05 * new)
    days = [datetime.date(2024, month, 9) for month in range(1, 8)]
    return pa.table(
        {
            "id": np.arange(size),
            "constant": np.ones(size),
            "x": some(numbers, [-0.0, 40.0]),
            "single": some(numbers, [math.inf, 3], pa.float32()),
            "flag": some([True, False]),
            "price": some(map(Decimal, ["-1", "0.1", "0.7"]), [Decimal(9)], pa.decimal128(38, 24)),
            "day": some(days[:5], days[5:]),
            "code": some(range(-1, 7), [99]),
            "text": some(ODD, ["new", "(rare)", "IT'S"]),
            "utc": seconds.cast(pa.timestamp("s", "UTC")),
            "naive": seconds.cast(pa.timestamp("s")),
            "zoned": seconds.cast(pa.timestamp("s", "America/New_York")),
            "tags": some([[], ODD[:3], ODD[2:], ["<b>", "<b>", None]], [["new", "<b>"]]),
            "codes": some([[1], [1, -2], []], [[7]]),
            "shift": random.normal(size=size) * (20 if new else 0.3),
            "y": random.random(size) < 0.4,
            "count": random.poisson(2, size),
            "size": random.gamma(5, size=size),
            "class": random.choice(ODD[:4], size),
        }
    )


@cache
def fitted(name):
    return dlr.train(rows(), **{"target": "y", "features": TERMS} | FITS[name])


def assert_same(found, model, table, folder):
    model.predict_to(table, folder / "out.parquet")
    for column, expected in pq.read_table(folder / "out.parquet").to_pydict().items():
        close = expected if column == "label" else approx(expected, rel=1e-9, abs=1e-9)
        assert found[column] == close, column


@pytest.mark.parametrize("name", [name for name in FITS if name != "rich"])
def test_sql_equals_predict(name, dialect, database, tmp_path):
    model, table = fitted(name), rows(new=True).drop_columns(["tags", "codes"])
    found = database(table, model.export("sql", dialect=dialect, keep=["id"]))
    assert found["id"] == table["id"].to_pylist()
    assert_same(found, model, table, tmp_path)


@pytest.mark.parametrize("dialect", ["duckdb", "postgres"])
def test_sql_reads_lists_and_times_in_their_own_zone(dialect, database, tmp_path):
    model, table = fitted("rich"), rows(new=True)
    assert_same(database(table, model.export("sql", dialect=dialect)), model, table, tmp_path)


@pytest.mark.parametrize("dialect", ["duckdb", "postgres"])
def test_a_field_of_a_struct_is_read_from_its_struct(dialect, database, tmp_path):
    shop = rows().select(["x", "code"]).to_struct_array()
    table = pa.table({"shop": shop, "a.b": rows()["flag"], "y": rows()["y"]})
    model = dlr.train(table, "y", features=["shop.x", "shop.code", "a.b"])
    assert_same(database(table, model.export("sql", dialect=dialect)), model, table, tmp_path)
    with pytest.raises(dlr.InputError, match=r"shop\.x.*struct"):
        model.export("sql", dialect="sqlite")


@pytest.fixture(scope="module")
def flights(shared_data):
    table = pq.read_table(shared_data / "real" / "flights.parquet")
    terms = ["dep_delay", "num(air_time)", "tailnum", "cross(origin, dest)", "hour(time_hour)"]
    model = dlr.train(table.take(np.arange(0, 100_000, 10)), "late", features=terms)
    return model, table.take(np.arange(1, len(table), 150))


def test_sql_equals_predict_on_flights_with_thousands_of_levels(
    flights, dialect, database, tmp_path
):
    model, table = flights
    assert len(model.coefficients()) > 2000
    assert_same(database(table, model.export("sql", dialect=dialect)), model, table, tmp_path)


@cache
def many_terms():
    random = np.random.default_rng(0)
    values = random.normal(size=(300, 5)) * 10.0 ** random.integers(-30, 30, (300, 1))
    table = pa.table({f"x{i}": random.choice(row, 100) for i, row in enumerate(values)})
    terms = [f"bin(x{i}, edges={sorted(row.tolist())})" for i, row in enumerate(values)]
    table = table.append_column("y", pa.array(random.random(100) < 0.5))
    return dlr.train(table, "y", features=terms, l2=30), table


def test_hundreds_of_terms_put_values_on_an_edge_in_the_right_bin(dialect, database, tmp_path):
    model, table = many_terms()
    assert_same(database(table, model.export("sql", dialect=dialect)), model, table, tmp_path)


def test_points_follow_from_the_odds_and_add_up(dialect, database):
    model, table = fitted("logit"), rows(new=True).drop_columns(["tags", "codes"])
    scale = {"base_score": 500, "base_odds": 10, "pdo": 40}
    found = database(table, model.export("sql", dialect=dialect, points=True, **scale))
    p = model.predict(table)
    assert found["points"] == approx(500 + 40 * np.log2((1 - p) / p / 10), rel=0, abs=1e-9)
    base = float(model.export("scorecard", **scale).splitlines()[1].split(",")[2])
    parts = np.array([v for name, v in found.items() if name.startswith("points_")], float)
    assert found["points"] == approx(base + parts.sum(axis=0), rel=0, abs=1e-9)


@cache
def oddly_named():
    names = [name for name in ODD if name]
    table = pa.table(dict.fromkeys(names, rows()["text"]) | {"y": rows()["y"]})
    return dlr.train(table, "y", features=names), table, names


def test_odd_names_stay_names(dialect, database, tmp_path):
    (model, table, names), source = oddly_named(), "=a\"; <b>'\\"
    found = database(table, model.export("sql", dialect=dialect, table=source, keep=names), source)
    assert all(found[name] == table[name].to_pylist() for name in names)
    assert_same(found, model, table, tmp_path)


@pytest.mark.parametrize("warehouse", ["bigquery", "snowflake", "spark"])
def test_sql_for_warehouses_parses_with_its_text_intact(warehouse):
    for name in ("probit", "rich"):
        query = fitted(name).export("sql", dialect=warehouse, table="a.b", keep=["<i>'"])
        (tree,) = sqlglot.parse(query, warehouse)
        assert set(ODD) <= {node.name for node in tree.find_all(exp.Literal) if node.is_string}
        assert not list(tree.find_all(exp.Anonymous))  # functions that SQLGlot doesn't know
    model, _, names = oddly_named()
    (tree,) = sqlglot.parse(model.export("sql", dialect=warehouse), warehouse)
    assert {c.name for c in tree.find_all(exp.Column) if c.table == "source"} == set(names)


def test_results_for_bigquery_have_names_that_it_allows():
    query = fitted("rich").export("sql", dialect="bigquery", points=True)
    assert "points_bag_tags_" in sqlglot.parse_one(query, "bigquery").named_selects


@pytest.mark.parametrize(
    ("term", "target", "options"),
    [
        ("hash(text)", "duckdb", {}),
        ("bag(tags)", "sqlite", {}),
        ("bag(tags)", "duckdb", {"max_levels": 2}),
        ("hour(zoned)", "sqlite", {}),
        ("digits", "sqlite", {"features": ["num(digits)"]}),
    ],
)
def test_a_term_with_no_exact_form_is_refused_by_name(term, target, options):
    table = rows().append_column("digits", rows()["code"].cast(pa.string()))
    model = dlr.train(table, "y", **{"features": [term.replace("t)", "t, 4)")]} | options)
    with pytest.raises(dlr.InputError) as raised:
        model.export("sql", dialect=target)
    assert f"can't express {term}" in str(raised.value)


def test_duckdb_finds_nan_in_a_parquet_file(write):
    path = write("t.parquet", {"x": [0.5, 1.5, math.nan, 2.5] * 50, "y": [0, 1, 1, 0, 1] * 40})
    model = dlr.train(path, "y", features=["num(x)", "bin(x, 2)"])
    with duckdb.connect(config={"autoinstall_known_extensions": False}) as database:
        database.read_parquet(str(path)).create_view("data")
        found = [row[0] for row in database.sql(model.export("sql")).fetchall()]
    assert found == approx(model.predict(path), abs=1e-9)


def test_infinite_levels_and_a_days_last_instant_match(database, dialect):
    last = datetime.datetime(2024, 1, 31, 23, 59, 59, 999_900)
    table = pa.table(
        {
            "x": [math.inf, -math.inf, 0.0] * 20,
            "t": [last, last + datetime.timedelta(hours=5)] * 30,
            "y": [0, 1, 1, 0, 1, 1, 1, 1, 0, 0, 1, 1] * 5,
        }
    )
    model = dlr.train(table, "y", features=["cat(x)", "weekday(t)"])
    found = database(table, model.export("sql", dialect=dialect))["prediction"]
    assert found == approx(model.predict(table), abs=1e-9)


def test_names_that_differ_only_in_case_are_kept_apart_or_refused(table_t):
    table = table_t.append_column("G", table_t["g"]).append_column("Label", table_t["g"])
    assert 'AS "Label_input"' in dlr.train(table_t, "y").export("sql", keep=["Label"])
    twins = dlr.train(table, "y", features=["g", "G"])
    assert '"G"' in twins.export("sql", dialect="postgres")
    with pytest.raises(dlr.InputError, match='"g" and "G" for one column'):
        twins.export("sql")
