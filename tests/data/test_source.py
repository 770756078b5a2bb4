import datetime

import dask.dataframe
import pandas as pd
import polars
import pyarrow as pa
import pyarrow.dataset
import pytest
from pytest import approx

import dlr
from tests.samples import T_COEFFICIENTS, T_OPTIONS, by_name


def fit(data, **options):
    return by_name(dlr.train(data, "y", **T_OPTIONS, **options))


@pytest.mark.parametrize("cuts", [[0, 8], range(9), [0, 0, 3, 3, 8, 8]])
def test_how_rows_are_cut_into_files_changes_nothing(table_t, write, tmp_path, cuts):
    paths = [
        write(f"t/{i % 2}/{i}.parquet", table_t[cuts[i] : cuts[i + 1]])
        for i in range(len(cuts) - 1)
    ]
    for data in (paths, tmp_path / "t", f"{tmp_path}/t/*/*.parquet", (tmp_path / "t").as_uri()):
        assert fit(data) == approx(T_COEFFICIENTS)


def test_a_hive_partition_is_a_column_and_markers_are_not_data(table_t, write, tmp_path):
    write("t/g=a/0.parquet", table_t[:4].select(["y"]))
    write("t/g=b/0.parquet", table_t[4:].select(["y"]))
    (tmp_path / "t" / "_SUCCESS").touch()
    assert fit(tmp_path / "t") == approx(T_COEFFICIENTS)


def test_levels_match_by_value_whatever_the_order_of_a_dictionary(table_t, write, tmp_path):
    for part, levels in enumerate([["a", "b"], ["unused", "b", "a"]]):
        half = table_t[part::2]
        codes = pa.array([levels.index(level) for level in half["g"].to_pylist()], pa.int8())
        write(
            f"{part}.parquet",
            half.set_column(0, "g", pa.DictionaryArray.from_arrays(codes, levels)),
        )
    assert fit(tmp_path) == approx(T_COEFFICIENTS)


FRAMES = {
    "arrow": lambda table: table,
    "dataset": pyarrow.dataset.dataset,
    "pandas": lambda table: table.to_pandas(),
    "categorical": lambda table: table.to_pandas().astype({"g": "category"}),
    "polars": polars.from_arrow,
    "dask": lambda table: dask.dataframe.from_pandas(table.to_pandas(), npartitions=3),
}


@pytest.mark.parametrize("kind", FRAMES)
def test_every_kind_of_frame_trains_predicts_and_evaluates(table_t, kind, place):
    frame = FRAMES[kind](table_t)
    model = dlr.train(frame, "y", **T_OPTIONS, **place)
    assert by_name(model) == approx(T_COEFFICIENTS)
    assert model.predict(frame, **place) == approx([0.25] * 4 + [0.75] * 4)
    assert model.evaluate(frame, **place)["auc"] == approx(0.75)


DAMAGE = {
    "truncated": lambda content: content[: len(content) // 2],
    "no bytes": lambda content: b"",
    "not parquet": lambda content: b"some text\n",
    "bad pages": lambda content: content[:4] + b"\xff" * 40 + content[44:],
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_file_among_good_ones_is_named(table_t, write, tmp_path, damage):
    _, bad, _ = (write(f"{name}.parquet", table_t) for name in "abc")
    bad.write_bytes(DAMAGE[damage](bad.read_bytes()))
    with pytest.raises(dlr.InputError, match=r"b\.parquet"):
        fit(tmp_path)


def test_no_files_and_no_rows_are_errors(table_t, write, tmp_path):
    with pytest.raises(dlr.InputError, match=r"no .*files"):
        fit(tmp_path)
    with pytest.raises(dlr.InputError, match="no rows"):
        fit(write("t.parquet", table_t[:0]))


def test_a_dask_frame_with_an_empty_first_partition_keeps_its_lists():
    frame = pd.DataFrame({"n": range(12), "tags": [["a"], ["a", "b"]] * 6, "y": [0, 1, 1] * 4})
    with dask.config.set({"dataframe.convert-string": False}):
        lazy = dask.dataframe.from_pandas(frame, npartitions=3)
    found = dlr.train(lazy[lazy.n > 3], "y", features=["bag(tags)"])
    assert by_name(found) == approx(by_name(dlr.train(frame[4:], "y", features=["bag(tags)"])))


def test_a_date_beside_zoned_times_stays_on_its_day(write):
    monday = datetime.date(2024, 1, 1)
    noon = pa.array([datetime.datetime(2024, 1, 2, 17)] * 2, pa.timestamp("us", "America/New_York"))
    paths = [
        write(f"{n}.parquet", {"t": t, "y": [0, 1]}) for n, t in enumerate([[monday] * 2, noon])
    ]
    names = by_name(dlr.train(paths, "y", features=["weekday(t)"]))
    assert [name[-3:] for name in names][1:] == ["Mon", "Tue"]
