"""Night after night of New York's flights, with the default gate."""

from __future__ import annotations

import datetime
import json
from pathlib import Path

import dlr

CHOSEN = ["carrier", "origin", "dest", "sched_dep_time", "num(distance)", "weekday(time_hour)"]
LEAKS = ["dep_time", "dep_delay", "arr_time", "arr_delay", "air_time"]  # known only after take-off
LEAST_PROMOTED = 0.9


def run(folder: Path, flights: Path, first: datetime.date, nights: int, star: bool) -> bool:
    job = folder / "job.toml"
    job.write_text(
        f'data = {json.dumps(str(flights.resolve()))}\ntarget = "late"\n'
        + (f"exclude = {json.dumps(LEAKS)}\n" if star else f"features = {json.dumps(CHOSEN)}\n")
        + '[window]\ncolumn = "time_hour"\n[registry]\npath = "registry"\n'
    )
    promoted = 0
    for night in range(nights):
        result = dlr.retrain(job, first + datetime.timedelta(night))
        promoted += result["status"] == "promoted"
        for reason in result["reasons"]:
            print(f"night of {result['date']}: {reason}")
    print(f"{promoted} of {nights} nights promoted")
    return promoted >= LEAST_PROMOTED * nights
