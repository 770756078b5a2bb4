"""Keep data sets on disk, so that each is drawn or prepared once."""

import hashlib
import math
import tempfile
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow import csv

from bench import generate
from bench.datasets import TARGET, Dataset
from bench.real import RealTable


def materialise(dataset: Dataset | RealTable, cache: Path) -> Path:
    """The folder that holds the data set's files, written now if need be."""
    folder = cache / f"{dataset.name}-{dataset.rows or 'all'}-{_fingerprint(dataset)}"
    if not folder.exists():
        cache.mkdir(parents=True, exist_ok=True)
        # Renamed into place, so that an interrupted run leaves no half of a data set to be timed.
        with tempfile.TemporaryDirectory(dir=cache, prefix=".partial-") as scratch:
            draft = Path(scratch, folder.name)
            # In another process, because Linux starts a child's peak memory at its parent's.
            with ProcessPoolExecutor(1, mp_context=get_context("spawn")) as pool:
                pool.submit(_write, dataset, draft).result()
            draft.rename(folder)
    return folder


def count_rows(folder: Path) -> int:
    return sum(_rows(path) for path in folder.iterdir())


def _rows(path: Path) -> int:
    if path.suffix != ".csv":
        return int(pq.read_metadata(path).num_rows)
    with path.open("rb") as lines:
        return sum(1 for _ in lines) - 1


def preload(folder: Path) -> None:
    """Read the files once, so that whoever runs first does not pay for a cold page cache."""
    for path in folder.iterdir():
        with path.open("rb") as file:
            while file.read(2**20):
                pass


def _fingerprint(dataset: Dataset | RealTable) -> str:
    """Changes with the description and with the generator, so stale files are never reused."""
    recipe = repr(dataset).encode() + Path(generate.__file__).read_bytes()
    return hashlib.sha256(recipe).hexdigest()[:8]


def _write(dataset: Dataset | RealTable, folder: Path) -> None:
    folder.mkdir()
    parts = [dataset.read()] if isinstance(dataset, RealTable) else _parts(dataset)
    for number, table in enumerate(parts):
        if isinstance(dataset, Dataset) and dataset.csv:
            csv.write_csv(table, folder / f"part-{number:05d}.csv")
        else:
            pq.write_table(table, folder / f"part-{number:05d}.parquet")


def _parts(dataset: Dataset) -> Iterator[pa.Table]:
    size = dataset.rows_per_file
    numbers = range(math.ceil(dataset.rows / size))
    parts = (generate.draw_part(dataset, number) for number in numbers)
    if not dataset.sorted_by_target:
        return parts
    whole = pa.concat_tables(parts).sort_by(TARGET)
    return (whole.slice(number * size, size) for number in numbers)
