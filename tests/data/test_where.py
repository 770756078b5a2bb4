import datetime
from decimal import Decimal

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import dlr
from dlr.data.where import parse

ROWS = pa.table(
    {
        "id": np.arange(8),
        "n": [1, 2, 3, None, 5, 6, 2**53, 2**53 + 1],
        "x": pa.array([0.1, 0.2, None, 0.4, 0.5, 0.6, 0.7, 0.8], pa.float32()),
        "s": ["JFK", "EWR", None, "JFK", "é", "LGA", "EWR", "JFK"],
        "a b": [True, False, None, True] * 2,
        "price": [Decimal(i) / 10 for i in range(8)],
        "day": [datetime.date(2024, 1, 1 + i) for i in range(8)],
        "t": pa.array(np.arange(8) * 3600, pa.timestamp("s", "Asia/Tokyo")),
        "u": [{"k": i} for i in range(8)],
        "y": [0, 1] * 4,
    }
)


@pytest.fixture(scope="module")
def model():
    return dlr.train(ROWS, "y", features=["num(id)"])


@pytest.mark.parametrize(
    ("where", "sql"),
    [
        ("n <= 5 and s == 'JFK'", "n <= 5 AND s = 'JFK'"),
        ("n != 2", "n <> 2"),
        ("not (n > 2 or s == 'EWR')", "NOT (n > 2 OR s = 'EWR')"),
        ("2 <= n < 6", "n >= 2 AND n < 6"),
        ("n > 2.5", "n > 2"),
        ("n in [1, 2.5, 3]", "n IN (1, 3)"),
        (f"n == {2**53 + 1}", f"n = {2**53 + 1}"),
        ("n > -1 and n > id", "n > id"),
        ("s in ('JFK', 'é')", "s IN ('JFK', 'é')"),
        ("s not in ['JFK']", "s <> 'JFK'"),
        ("s in ['JFK', None]", "s = 'JFK' OR s IS NULL"),
        ("s in []", "false"),
        ("s is None", "s IS NULL"),
        ("x is not None", "x IS NOT NULL"),
        ("x <= 0.2", "id <= 1"),
        ("col('a b')", '"a b"'),
        ("not col('a b')", 'NOT "a b"'),
        ("price >= 0.3", "price >= 0.3"),
        ("day >= '2024-01-06'", "day >= '2024-01-06'"),
        ("t < '1970-01-01 11:00'", "id < 2"),
        ("t < '1970-01-01T03:00Z'", "id < 3"),
        ("u.k > 5", "u.k > 5"),
    ],
)
def test_a_filter_keeps_the_rows_that_sql_keeps(model, write, tmp_path, where, sql):
    path, out = write("t.parquet", ROWS, row_group_size=2), tmp_path / "out.parquet"
    model.predict_to(path, out, keep=["id"], where=where)
    expected = duckdb.from_arrow(ROWS).filter(sql).select("id").fetchall()
    assert [(i,) for i in pq.read_table(out)["id"].to_pylist()] == expected


@pytest.mark.parametrize(
    "where",
    ["m == 1", "m == '01'", "m < 2 and y >= 0", "m in [1, 3]", "m != 2", "not m >= 2",
     "m not in [2]", "m is not None and m != '02'"],
)  # fmt: skip
def test_an_excluded_partition_is_never_opened(write, table_t, tmp_path, where):
    write("m=01/0.parquet", table_t)
    for value in ("02", "__HIVE_DEFAULT_PARTITION__"):
        write(f"m={value}/0.parquet", table_t).write_text("damaged")
    assert dlr.train(tmp_path, "y", where=where).info["rows"] == 8


def test_an_excluded_row_group_is_never_read(write):
    path = write("t.parquet", ROWS.select(["id", "y"]), row_group_size=4)
    content = path.read_bytes()
    path.write_bytes(content[:4] + b"\xff" * 30 + content[34:])
    assert dlr.train(path, "y", where="id >= 4").info["rows"] == 4
    with pytest.raises(dlr.InputError, match="can't be read"):
        dlr.train(path, "y", where="id >= 3")


@pytest.mark.parametrize(
    "where",
    ["open('ran', 'w')", "n == open('ran', 'w')", "n = 1", "n + 1 > 2", "", "nn > 1", "n > 'a'",
     "s > 3", "day > 5", "s in 'JFK'", "n > 100 and n < 0", "not " * 5000 + "n", "n in [1, 'a']"],
    ids=lambda where: where[:20],
)  # fmt: skip
def test_a_bad_filter_is_an_input_error_and_is_never_run(command, write, tmp_path, where):
    path = write("t.parquet", ROWS)
    command("train", path, "--target", "y", "--where", where, "-o", "m.dlr", status=2)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("where", "rows"), [("t >= '2024-01-01 05:00'", 8), ("t < '9999-12-31'", 8)]
)
def test_open_ended_times_compare_with_dates_of_another_file(write, where, rows):
    times = [datetime.datetime(2024, 1, 1, 10), datetime.datetime(9999, 12, 31)]
    paths = [
        write("a.parquet", {"t": [datetime.date(2024, 1, 1)] * 4, "y": [0, 1] * 2}),
        write("b.parquet", {"t": times * 4, "y": [0, 0, 1, 1] * 2}),
    ]
    assert dlr.train(paths, "y", features=["month(t)"], where=where).info["rows"] == rows


@pytest.mark.parametrize(
    ("where", "kept"),
    [
        (f"id == {10**18 + 1}", [1]),
        (f"id in [{10**18}, {10**18 + 3}]", [0, 3]),
        ("paid == due", [0, 1, 2, 3]),
        ("x in [0]", [0, 1]),
        ("x != 0", [2]),
        ("x not in [0]", [2]),
    ],
)
def test_long_ids_decimals_zeros_and_nan_compare_exactly(where, kept):
    amounts = ["0.07", "1.13", "1234.56", "0.57"]
    table = pa.table(
        {
            "row": range(4),
            "id": pa.array([Decimal(10**18 + n) for n in range(4)], pa.decimal128(38)),
            "paid": pa.array(map(Decimal, amounts), pa.decimal128(12, 2)),
            "due": list(map(float, amounts)),
            "x": [0.0, -0.0, 2.0, float("nan")],
        }
    )
    assert table.filter(parse(where).mask(table))["row"].to_pylist() == kept
