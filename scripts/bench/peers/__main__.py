"""Fit with one library and print one JSON object. The only argument is the request, as JSON."""

import json
import sys
import time
from importlib import import_module
from pathlib import Path
from typing import Any

from bench.measure import own_peak_bytes
from bench.peers import Peer
from bench.peers.sources import SOURCES
from bench.problem import Problem


def main(
    library: str,
    settings: dict[str, Any],
    given: str,
    folder: str,
    test: str | None,
    problem: dict[str, Any],
) -> None:
    asked, driver = Problem(**problem), import_module(Peer(library).module)
    held_out = Path(test) if test else None
    source = SOURCES[given](Path(folder), asked.binned, asked.hashed, held_out, asked.crosses)
    source.load()
    started = time.time()
    fitted = driver.fit(source, asked, **settings)
    # Taken before the figures, which are the benchmark's need and must not count against the peer.
    report = {"started": started, "ended": time.time(), "peak_bytes": own_peak_bytes()}
    print(json.dumps(report | fitted.figures(asked)))


if __name__ == "__main__":
    main(**json.loads(sys.argv[1]))
