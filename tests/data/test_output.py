"""An output appears whole or not at all, and never replaces an input."""

import math
from pathlib import Path

import dask.dataframe as dd
import polars as pl
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import pytest

import dlr


@pytest.fixture(autouse=True)
def files(command, write, table_t):
    table = table_t.append_column("x", [[0.0] * 4 + [1.0] * 4])
    write("data/t.parquet", table)
    dlr.train(table, "y", features=["num(x)"]).save("m.parquet")
    Path("link.parquet").symlink_to("data/t.parquet")
    Path("linked").symlink_to("data")


def snapshot():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


@pytest.mark.parametrize(
    "line",
    [
        "train data/t.parquet --target y -o data/t.parquet",
        "train data --target y -o data/../data/t.parquet",
        "train data/*.parquet --target y -o linked/t.parquet",
        "train link.parquet --target y -o data/t.parquet",
        "train link.parquet --target y -o link.parquet",
        "train data --target y -o data",
        "predict m.parquet data -o data/t.parquet",
        "predict m.parquet data -o data",
        "predict m.parquet data -o .",
        "predict m.parquet data -o m.parquet",
        "predict m.parquet link.parquet -o linked",
    ],
)
def test_an_input_is_never_replaced(command, line):
    before = snapshot()
    command(*line.split(), status=2)
    assert snapshot() == before


@pytest.mark.parametrize("out", ["p.parquet", "parts"])
def test_an_error_in_the_last_rows_keeps_the_earlier_predictions(command, write, out):
    command("predict", "m.parquet", "data", "-o", out)
    write("new/1.parquet", {"x": [0.0] * 2**18})
    write("new/2.parquet", {"x": [1, math.inf]})
    before = snapshot()
    assert "2.parquet" in command("predict", "m.parquet", "new", "-o", out, status=2).stderr
    assert snapshot() == before


def test_a_second_run_replaces_all_the_parts_of_the_first(command, write):
    write("many.parquet", {"x": [0.0] * 300_000})
    for data in ("many.parquet", "data"):
        command("predict", "m.parquet", data, "-o", "parts")
    assert pq.read_table("parts").num_rows == 8


def test_a_folder_of_other_files_is_not_replaced(command, write, table_t):
    write("mine/part-0.parquet", table_t)
    before = snapshot()
    command("predict", "m.parquet", "data", "-o", "mine", status=2)
    assert snapshot() == before


@pytest.mark.parametrize("lazily", [ds.dataset, dd.read_parquet, pl.scan_parquet])
def test_a_lazy_input_is_not_replaced_but_earlier_predictions_are(table_t, write, lazily):
    path, model = write("t.parquet", table_t), dlr.train(table_t, "y")
    with pytest.raises(dlr.InputError, match="replace the input"):
        model.predict_to(lazily(path), path)
    assert pq.read_table(path) == table_t
    for name in ("p.parquet", "p.csv") * 2:
        assert model.predict_to(lazily(path), path.with_name(name))["rows"] == 8
