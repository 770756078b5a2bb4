"""Fit one peer and print one JSON object. The only argument is the request, as JSON."""

import json
import sys
import time
from importlib import import_module
from pathlib import Path
from typing import Any

from bench.measure import own_peak_bytes
from bench.peers import Peer
from bench.peers.encode import Source
from bench.problem import Problem


def main(
    library: str, settings: dict[str, Any], folder: str, binned: bool, problem: dict[str, Any]
) -> None:
    source, asked = Source(Path(folder), binned), Problem(**problem)
    fitted = import_module(Peer(library).module).fit(source, asked, **settings)
    # Taken before the objective, which is the benchmark's need and must not count against the peer.
    report = {"ended": time.time(), "peak_bytes": own_peak_bytes()}
    report |= {"objective": fitted.objective(asked), "at_zero": fitted.objective_at_zero(asked)}
    print(json.dumps(report))


if __name__ == "__main__":
    main(**json.loads(sys.argv[1]))
