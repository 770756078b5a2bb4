"""What a run costs on a cluster: the driver's traffic, the workers' cache, and time."""

from __future__ import annotations

import os
import resource
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any
from unittest.mock import patch

import pyarrow.dataset as ds
import pyarrow.parquet as pq
from tornado.iostream import IOStream

import dlr
from dlr.engine.runner import Runner
from dlr.engine.store import Store
from scripts.drill.rig import Rig


def with_rows(source: Path, rows: int, folder: Path) -> Path:
    """About that many rows: the source's files over and over, so that no new levels appear."""
    files = sorted(source.glob("*.parquet"))
    folder.mkdir(parents=True)
    for number in range(round(rows / pq.read_metadata(files[0]).num_rows)):
        os.symlink(files[number % len(files)].resolve(), folder / f"{number:05}.parquet")
    return folder


def first_rows(source: Path, rows: int, files: int, folder: Path) -> Path:
    """The source's first rows, in files of equal size."""
    table, each = ds.dataset(source).head(rows), rows // files
    folder.mkdir(parents=True)
    for number in range(files):
        pq.write_table(table.slice(number * each, each), folder / f"{number:05}.parquet")
    return folder


@contextmanager
def counting_passes() -> Iterator[list[tuple[int, int]]]:
    """The bytes that this process's sockets send and receive in each pass."""
    passes, totals = [], [0, 0]
    write, read, add_up = IOStream.write_to_fd, IOStream.read_from_fd, Runner.add_up

    def counted(method: Any, way: int) -> Any:
        def call(stream: Any, buffer: Any) -> Any:
            size = method(stream, buffer)
            totals[way] += size or 0
            return size

        return call

    def one_pass(*arguments: Any) -> Any:
        sent, received = totals
        result = add_up(*arguments)
        passes.append((totals[0] - sent, totals[1] - received))
        return result

    with (
        patch.multiple(IOStream, write_to_fd=counted(write, 0), read_from_fd=counted(read, 1)),
        patch.object(Runner, "add_up", one_pass),
    ):
        yield passes


def _holdings() -> tuple[int, int, int]:
    stores = [store for store in Store._all if not store.closed]
    disk = sum(os.fstat(store._file.fileno()).st_size for store in stores if store._file)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024  # Linux counts KiB
    return sum(store.resident for store in stores), disk, peak


def traffic(data: Path, workers: int, memory: str, folder: Path, options: dict[str, Any]) -> str:
    """A row of a table. The median pass finds a gradient; the largest also sketches a Hessian."""
    held: list[Any] = []
    close = Runner.close

    def look_and_close(runner: Runner) -> None:
        with rig.client() as client:
            held.extend(client.run(_holdings).values())
        close(runner)

    with (
        closing(Rig(folder, workers, memory)) as rig,
        counting_passes() as passes,
        patch.object(Runner, "close", look_and_close),
    ):
        info = dlr.train(data, scheduler=rig.address, **options).info
    sent, received = zip(*passes, strict=True)
    sizes = (
        statistics.median(sent),
        statistics.median(received),
        max(received),
        *map(max, zip(*held, strict=True)),
    )
    cells = [f"{info['rows']:,}", f"{info['columns']:,}", str(workers)]
    return " | ".join(cells + [f"{size / 1e6:.3f}" for size in sizes])


def speed(data: Path, folder: Path, repeats: int) -> bool:
    """The whole command, in turns. The first turn warms the workers, and does not count."""
    line = [sys.executable, "-m", "dlr", "train", str(data), "--target", "y"]
    line += ["-o", str(folder / "model.dlr")]
    environment = os.environ | {"DASK_NUM_WORKERS": "2"}
    places = {"two threads": 0, "two workers": 2, "one worker": 1}
    times: dict[str, list[float]] = {name: [] for name in places}
    with closing(Rig(folder / "2", 2)) as two, closing(Rig(folder / "1", 1, "8GB")) as one:
        where = [[], ["--scheduler", one.address], ["--scheduler", two.address]]
        for _ in range(1 + repeats):
            for name, workers in places.items():
                began = time.perf_counter()
                subprocess.run(
                    line + where[workers], env=environment, check=True, capture_output=True
                )
                times[name].append(time.perf_counter() - began)
    for name, each in times.items():
        print(f"{name:12} {statistics.median(each[1:]):6.2f} s  {[round(t, 2) for t in each]}")
    threads, pair, single = (statistics.median(each[1:]) for each in times.values())
    print(f"two workers take {pair / threads:.2f}× the time of two threads (goal: at most 1.25)")
    print(f"two workers are {single / pair:.2f}× as fast as one (goal: at least 1.7)")
    return pair <= 1.25 * threads and single >= 1.7 * pair
