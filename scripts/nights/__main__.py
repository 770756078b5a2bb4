"""python -m scripts.nights replay|kill|speed; see --help."""

from __future__ import annotations

import argparse
import datetime
import sys
import tempfile
from pathlib import Path

from scripts.nights import kills, replay, speed


def main() -> bool:
    parser = argparse.ArgumentParser(prog="python -m scripts.nights")
    parser.add_argument("--scratch", help="where to work; hard links need the data's disk")
    drills = parser.add_subparsers(dest="drill", required=True)
    flights = drills.add_parser("replay", help="nights of the flights, with the default gate")
    flights.add_argument("flights", type=Path)
    flights.add_argument("--first", type=datetime.date.fromisoformat, default="2013-04-01")
    flights.add_argument("--nights", type=int, default=30)
    flights.add_argument("--star", action="store_true", help="every column that does not leak")
    kill = drills.add_parser("kill", help="kill runs at seeded moments")
    kill.add_argument("--moments", type=int, default=50)
    kill.add_argument("--seed", type=int, default=0)
    timed = drills.add_parser("speed", help="a night with the cache, against --fresh")
    timed.add_argument("tall", type=Path, help="the benchmark's folder of tall")
    timed.add_argument("--repeats", type=int, default=3)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=given.scratch) as name:
        if given.drill == "replay":
            return replay.run(Path(name), given.flights, given.first, given.nights, given.star)
        if given.drill == "kill":
            return kills.run(Path(name), given.moments, given.seed)
        return speed.run(Path(name), given.tall, given.repeats)


if __name__ == "__main__":
    sys.exit(not main())
