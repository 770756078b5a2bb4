"""Fit one peer and print one JSON object. The only argument is the request, as JSON."""

import json
import sys
import time
from importlib import import_module
from pathlib import Path

from bench.measure import own_peak_bytes
from bench.peers import Peer
from bench.peers.encode import Source


def main(library: str, settings: dict[str, object], folder: str, binned: bool) -> None:
    fitted = import_module(Peer(library).module).fit(Source(Path(folder), binned), **settings)
    # Taken before the objective, which is the benchmark's need and must not count against the peer.
    report = {"ended": time.time(), "peak_bytes": own_peak_bytes()}
    print(json.dumps({**report, "objective": fitted.objective()}))


if __name__ == "__main__":
    main(**json.loads(sys.argv[1]))
