"""A night with the cache against --fresh, as whole commands, on 30 days of 400,000 rows."""

from __future__ import annotations

import datetime
import json
import os
import shutil
import statistics
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

import pyarrow.parquet as pq

import dlr
from dlr.data.storage import locate
from dlr.model import file
from scripts.nights.job import job_text

FIRST, DAYS, DAY_ROWS = datetime.date(2024, 3, 1), 30, 400_000
MAX_SHARE, MAX_GAP = 1 / 3, 1e-8
JOB = job_text(DAYS)


def _lay_out(folder: Path, tall: Path, days: int) -> None:
    """A day for each file. If there are too few, they come round again, as hard links."""
    files = sorted(tall.glob("*.parquet"))
    paths = [
        folder / "data" / f"date={FIRST + datetime.timedelta(day)}" / "0.parquet"
        for day in range(days)
    ]
    for day, path in enumerate(paths):
        path.parent.mkdir(parents=True)
        if day >= len(files):
            os.link(paths[day % len(files)], path)
            continue
        like = pq.read_metadata(files[day]).row_group(0)
        options = {"compression": like.column(0).compression, "row_group_size": like.num_rows}
        pq.write_table(pq.read_table(files[day]).slice(0, DAY_ROWS), path, **options)


def _retrain(job: Path, night: int, *flags: str) -> dict[str, Any]:
    date = FIRST + datetime.timedelta(DAYS + night)
    line = [sys.executable, "-m", "dlr", "retrain", str(job), "--date", str(date), "--json", *flags]
    began = time.monotonic()
    done = subprocess.run(line, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    result = json.loads(done.stdout) | {"wall": time.monotonic() - began}
    fit = result["fit"]
    print(
        f"{date} {' '.join(flags) or 'night':8} {result['wall']:6.2f} s ({result['seconds']:.2f} "
        f"after start-up), {fit['rows']:,} rows, {fit['passes']} passes",
        flush=True,
    )
    return result


def _cold_objective(folder: Path, night: dict[str, Any]) -> float:
    """By `train`, which knows nothing of the registry but the edges that it is given."""
    record = json.loads((folder / "registry/versions" / night["version"] / "run.json").read_text())
    terms = [
        f"bin({term['column']}, edges={term['edges']})" if "edges" in term else term["column"]
        for term in record["recipe"]["terms"]
    ]
    days = [folder / "data" / f"date={day}" for day in night["fitted_days"]]
    dlr.train(days, "y", features=terms, tol=1e-12).save(folder / "cold.dlr")
    return file.load(locate(folder / "cold.dlr")).facts.objective


def run(folder: Path, tall: Path, repeats: int) -> bool:
    _lay_out(folder, tall, DAYS + 1 + repeats)
    job, other = folder / "job.toml", folder / "fresh.toml"
    job.write_text(JOB)
    other.write_text(JOB.replace('"registry"', '"other"'))
    _retrain(job, 0, "--fresh")
    nights, fresh = [], []
    for night in range(1, repeats + 1):
        shutil.copytree(folder / "registry", folder / "other", dirs_exist_ok=True)
        nights.append(_retrain(job, night))
        fresh.append(_retrain(other, night, "--fresh"))
        shutil.rmtree(folder / "other")
    warm, cold = (statistics.median(each["wall"] for each in runs) for runs in (nights, fresh))
    gap = nights[-1]["fit"]["objective"] / _cold_objective(folder, nights[-1]) - 1
    print(f"Medians: a night {warm:.2f} s, --fresh {cold:.2f} s; a share of {warm / cold:.2f}")
    print(f"The night's objective is {gap:.1e} above a cold fit's with the same edges, relatively")
    return warm / cold <= MAX_SHARE and abs(gap) <= MAX_GAP
