"""Runs that get SIGKILL: half at a seeded time, and half at a seeded step of their writing.

The writing is too brief for a timer to hit, and is where a kill could do harm.
"""

from __future__ import annotations

import datetime
import itertools
import multiprocessing
import os
import random
import signal
import sys
import threading
import time
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import dlr
from dlr.data.storage import Location
from scripts.nights.job import job_text

FIRST, DAYS, ROWS = datetime.date(2024, 3, 1), 4, 4000
JOB = job_text(DAYS) + "keep = 2\n"
_STEPS = ("open", "os.rename", "os.mkdir", "os.remove")


def _add_day(folder: Path, number: int) -> datetime.date:
    generator, date = np.random.default_rng(number), FIRST + datetime.timedelta(number)
    x = generator.normal(size=ROWS)
    (day := folder / "data" / f"date={date}").mkdir(parents=True)
    pq.write_table(pa.table({"x": x, "y": x > generator.logistic(size=ROWS)}), day / "0.parquet")
    return date


def die() -> None:
    os.kill(os.getpid(), signal.SIGKILL)


def _night(job: Path, date: datetime.date, step: int | None, seconds: float, report: Any) -> None:
    """Dies at `step`, or after `seconds`. If it lives, it reports how many of each it took."""
    steps, registry, began = itertools.count(), str(job.parent / "registry"), time.monotonic()

    def watch(event: str, arguments: tuple[Any, ...]) -> None:
        if event in _STEPS and str(arguments[0]).startswith(registry) and next(steps) == step:
            die()

    def removing(location: Location, remove: Any = Location.remove) -> None:
        watch("os.remove", (location.path,))  # Arrow removes files without an audit event
        remove(location)

    sys.addaudithook(watch)
    Location.remove = removing  # type: ignore[method-assign]
    timer = threading.Timer(seconds or 3600, die)
    timer.daemon = True
    timer.start()
    dlr.retrain(job, date)
    timer.cancel()
    report.send((next(steps), time.monotonic() - began))


def _attempt(job: Path, date: datetime.date, step: int | None, seconds: float) -> Any:
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["dlr.api", "dlr.nightly.commands"])
    ours, theirs = context.Pipe()
    process = context.Process(target=_night, args=(job, date, step, seconds, theirs))
    process.start()
    process.join()
    assert process.exitcode in (0, -signal.SIGKILL), process.exitcode
    return None if process.exitcode else ours.recv()


def run(folder: Path, moments: int, seed: int) -> bool:
    job, current = folder.resolve() / "job.toml", folder / "registry" / "current.dlr"
    job.write_text(JOB)
    dates = (_add_day(folder, number) for number in itertools.count())
    for date in list(itertools.islice(dates, DAYS + 2))[DAYS:]:
        dlr.retrain(job, date)
    steps, seconds = _attempt(job, next(dates), None, 0)
    chance, left = random.Random(seed), Counter[str]()
    order = itertools.cycle(chance.sample(range(steps), steps))  # so that no step is missed
    while left.total() < moments:
        before, date = current.read_bytes(), next(dates)
        timed = left.total() % 2
        moment = (None, chance.uniform(0, seconds)) if timed else (next(order), 0)
        if _attempt(job, date, *moment):
            continue  # it ended first
        after = current.read_bytes()
        dlr.load(current)
        result = dlr.retrain(job, date)
        served = (folder / "registry/versions" / result["current"] / "model.dlr").read_bytes()
        assert result["status"] == ("promoted" if after == before else "unchanged"), result
        assert result["current"].startswith(str(date))
        assert current.read_bytes() == served and after in (before, served)
        left["old" if after == before else "new"] += 1
    print(
        f"Writing has {steps} steps. "
        f"{moments} kills left the old model {left['old']} times and the new one {left['new']} "
        "times, always whole; each next run succeeded"
    )
    return True
