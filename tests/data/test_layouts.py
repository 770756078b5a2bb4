"""Parquet as other programs write it and lay it out."""

import datetime
from decimal import Decimal

import dask.dataframe
import duckdb
import numpy as np
import polars
import pyarrow as pa
import pyarrow.dataset
import pytest
from pytest import approx

import dlr
from tests.samples import T_COEFFICIENTS, T_OPTIONS, by_name, counts


def levels(data, term, **options):
    return counts(dlr.train(data, "y", features=[term], **options))


@pytest.mark.parametrize("codec", ["none", "snappy", "gzip", "brotli", "lz4", "zstd"])
def test_every_codec_is_read(write, table_t, codec):
    path = write("t.parquet", table_t, compression=codec, data_page_version="2.0")
    assert by_name(dlr.train(path, "y", **T_OPTIONS)) == approx(T_COEFFICIENTS)


WRITERS = {
    "pandas": lambda t, to: t.to_pandas().to_parquet(to, partition_cols=["g"]),
    "polars": lambda t, to: polars.from_arrow(t).write_parquet(to, partition_by="g"),
    "duckdb": lambda t, to: duckdb.from_arrow(t).write_parquet(to, partition_by=["g"]),
    "dask": lambda t, to: dask.dataframe.from_pandas(t.to_pandas(), 2).to_parquet(
        to, partition_on=["g"], write_metadata_file=True
    ),
}


@pytest.mark.parametrize("writer", WRITERS)
def test_each_writers_partitions_keep_their_values(tmp_path, writer):
    odd = "a b=é" if writer == "dask" else "a/b =é%"  # Dask escapes nothing
    table = pa.table({"g": [odd, odd, "c", "c"], "y": [0, 1, 0, 1]})
    WRITERS[writer](table, str(tmp_path / "t"))
    assert levels(tmp_path / "t", "*") == {f"g={odd}": 2, "g=c": 2}


def test_partition_text_is_kept_and_hives_null_is_missing(write, tmp_path):
    for value in ("01", "1", "__HIVE_DEFAULT_PARTITION__"):
        write(f"t/m={value}/000000_0", {"y": [0, 1]})
    assert levels(tmp_path / "t", "cat(m)") == {"m=01": 2, "m=1": 2, "m=(missing)": 2}


def test_markers_checksums_and_unfinished_parts_are_not_data(write, table_t, tmp_path):
    write("t/part-00000-c000", table_t)
    for name in ("_temporary/0/part-1.parquet", ".hive-staging/0", "_metadata", ".part-1"):
        write(f"t/{name}", table_t)
    for name in ("_SUCCESS", ".part-00000-c000.crc", "_committed_1", "README.md", "a_$folder$"):
        (tmp_path / "t" / name).write_text("x")
    assert dlr.train(tmp_path / "t", "y").info["rows"] == 8


@pytest.mark.parametrize(
    ("name", "mark"),
    [
        ("Delta", "_delta_log/0.json"),
        ("Hudi", ".hoodie/x"),
        ("Iceberg", "metadata/v1.metadata.json"),
    ],
)
@pytest.mark.parametrize(
    "given", ["", "t", "t/data", "t/data/d=1", "t/**/*.parquet", "t/*/*/*", "*"]
)
def test_a_table_format_is_refused_by_name(write, table_t, tmp_path, name, mark, given):
    write("t/data/d=1/0.parquet", table_t)
    write(f"t/{mark}", table_t)
    with pytest.raises(dlr.InputError, match=f"in {name} format"):
        dlr.train(tmp_path / given, "y")


@pytest.mark.parametrize("as_integer", [False, True])
def test_decimals_are_numbers(write, as_integer):
    x = pa.array([Decimal("0.30"), Decimal("0.29"), Decimal("7.00"), None], pa.decimal128(9, 2))
    path = write("t.parquet", {"x": x, "y": [0, 1, 0, 1]}, store_decimal_as_integer=as_integer)
    assert list(levels(path, "bin(x, edges=[0.3])").values()) == [1, 2, 1]
    assert levels(path, "cat(x)") == {"x=0.29": 1, "x=0.3": 1, "x=7": 1, "x=(missing)": 1}


def test_old_timestamps_reach_beyond_the_range_of_nanoseconds(write):
    times = [datetime.datetime(1500, 3, 1, 5), datetime.datetime(9999, 12, 31, 23)]
    options = {"use_deprecated_int96_timestamps": True, "store_schema": False}
    path = write("t.parquet", {"t": times, "y": [0, 1]}, **options)
    assert levels(path, "hour(t)") == {"hour(t)=5": 1, "hour(t)=23": 1}


def test_struct_fields_are_columns_even_when_the_struct_changes(write, tmp_path):
    write("0.parquet", {"u": [{"at": {"city": "Oslo"}}, None], "y": [0, 1]})
    write("1.parquet", {"u": [{"age": 3, "at": {"city": "Rome"}}, {"at": None}], "y": [0, 1]})
    expected = {"u.at.city=Oslo": 1, "u.at.city=Rome": 1, "u.at.city=(missing)": 2}
    assert levels(tmp_path, "u.at.city") == expected
    assert levels(tmp_path, "cat(u.age)") == {"u.age=3": 1, "u.age=(missing)": 3}


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        (pa.array([7], pa.int32()), [7.0], ["7"]),
        (pa.array([7], pa.uint8()), [-1], ["-1", "7"]),
        (pa.array([7], pa.uint64()), [-1], ["-1", "7"]),
        (pa.array([2**64 - 1], pa.uint64()), [-1], ["-1", str(2**64 - 1)]),
        (pa.array([0.5], pa.float32()), [2**24 + 1], ["0.5", str(2**24 + 1)]),
        ([Decimal("1.5")], [7], ["1.5", "7"]),
        ([Decimal("1.5")], [0.25], ["0.25", "1.5"]),
        ([Decimal("0.3")], [0.3], ["0.3"]),
        ([None], ["a"], ["a", "(missing)"]),
        (pa.array(["a"]).dictionary_encode(), pa.array(["a"], pa.large_string()), ["a"]),
        ([b"a"], ["a"], ["a"]),
        (
            pa.array([0], pa.timestamp("ms")),
            pa.array([0], pa.timestamp("ns")),
            ["1970-01-01 00:00:00"],
        ),
        (pa.array([0], pa.date32()), pa.array([0], pa.timestamp("us")), ["1970-01-01 00:00:00"]),
    ],
)
def test_columns_match_by_name_and_their_types_widen(write, tmp_path, old, new, expected):
    write("0.parquet", {"x": old, "y": [0]})
    write("1.parquet", {"y": [1], "x": new})
    assert list(levels(tmp_path, "cat(x)")) == [f"x={name}" for name in expected]


def test_ids_that_a_float_would_round_are_not_widened(write, tmp_path):
    write("0.parquet", {"x": [2**53 + 1], "y": [0]})
    write("1.parquet", {"x": [0.5], "y": [1]})
    with pytest.raises(dlr.InputError, match=rf'0\.parquet.*"x".*{2**53 + 1}'):
        levels(tmp_path, "cat(x)")


def test_a_column_absent_from_a_file_is_missing_there_with_a_note(write, tmp_path):
    write("old.parquet", {"y": [0, 1]})
    write("new.parquet", {"y": [0, 1], "x": ["a", "a"]})
    model = dlr.train(tmp_path, "y")
    assert counts(model) == {"x=a": 2, "x=(missing)": 2}
    assert any('"x"' in note and "old.parquet" in note for note in model.notes)


def test_text_against_number_names_both_files_unless_the_column_is_unused(write, tmp_path):
    write("0.parquet", {"x": [1, 2], "y": [0, 1]})
    write("1.parquet", {"x": ["1", "2"], "y": [0, 1]})
    with pytest.raises(dlr.InputError, match=r'1\.parquet.*"x".*0\.parquet'):
        dlr.train(tmp_path, "y")
    assert dlr.train(tmp_path, "y", exclude=["x"]).info["rows"] == 4


RICH = {
    "tags": [["a", "b"], [], None, ["b"]] * 3,
    "day": [datetime.date(2024, 1, 1), None, datetime.date(2024, 1, 6)] * 4,
    "t": pa.array([0, 3600, None] * 4, pa.timestamp("s", "Asia/Tokyo")),
    "price": [Decimal("1.5"), Decimal("22.25")] * 6,
    "u": [{"city": "Oslo"}, {"city": "Rome"}, None] * 4,
    "late": [None] * 8 + [True, False] * 2,
    "y": [0, 1, 1, 0, 1, 0] * 2,
}
RICH_TERMS = ["bag(tags)", "weekday(day)", "hour(t)", "num(price)", "u.city", "late"]


def to_dask(table):
    with dask.config.set({"dataframe.convert-string": False}):
        return dask.dataframe.from_pandas(table.to_pandas(), npartitions=3)


FRAMES = {
    "pandas": pa.Table.to_pandas,
    "polars": polars.from_arrow,
    "lazy": lambda table: polars.from_arrow(table).lazy(),
    "dataset": pyarrow.dataset.dataset,
    "dask": to_dask,
}


@pytest.mark.parametrize("kind", FRAMES)
def test_frames_with_lists_dates_and_structs_give_the_model_of_the_file(write, kind, place):
    path, frame = write("t.parquet", RICH), FRAMES[kind](pa.table(RICH))
    expected = dlr.train(path, "y", features=RICH_TERMS)
    model = dlr.train(frame, "y", features=RICH_TERMS, **place)
    assert by_name(model) == approx(by_name(expected))
    assert model.predict(frame, **place) == approx(expected.predict(path))


def test_a_filtered_dask_frame_may_have_empty_partitions(mixed, place):
    rows = mixed.append_column("n", pa.array(np.arange(3000))).to_pandas()
    frame = dask.dataframe.from_pandas(rows, npartitions=5)
    options = {"features": ["city", "num(income)"], "where": "age > 30"}
    model = dlr.train(frame[frame.n > 1000], "y", **options, **place)
    assert by_name(model) == approx(by_name(dlr.train(mixed[1001:], "y", **options)), abs=1e-6)


def test_an_arrow_dataset_keeps_its_partitions_and_filter(write, table_t, tmp_path, place):
    for name in "abc":
        write(f"g={name}/0.parquet", table_t.select(["y"]).slice(4 * (name == "b"), 4))
    data = pyarrow.dataset.dataset(tmp_path, partitioning="hive")
    data = data.filter(pyarrow.dataset.field("g") != "c")
    assert by_name(dlr.train(data, "y", **T_OPTIONS, **place)) == approx(T_COEFFICIENTS)
