"""What the recipes share: insisting on TLS, and keeping a cluster up until Ctrl-C."""

import signal
import sys
import time
from contextlib import suppress
from typing import Any

from distributed.security import Security

# Dask's pages and metrics have no login. Reach them through an SSH tunnel.
PRIVATE_PAGES = {"dashboard_address": "127.0.0.1:0"}


def keys() -> Security:
    security = Security()
    if not security.require_encryption:
        sys.exit("run cluster/make-tls, and set DASK_CONFIG as it says")
    return security


def serve(cluster: Any) -> None:
    """Prints the value for --scheduler."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with cluster, suppress(KeyboardInterrupt):
        print(cluster.scheduler_address, flush=True)
        while True:
            time.sleep(3600)
