"""Reaching a scheduler, or starting a cluster on this machine."""

from __future__ import annotations

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import dask
from distributed import Client, LocalCluster

from dlr import progress
from dlr.engine.processes import ctrl_c_withheld
from dlr.engine.roster import deadline
from dlr.engine.scratch import scratch_in
from dlr.errors import RunError, first_line

_LEAN = {"distributed.worker.profile.enabled": False}  # no dashboard is there to show it
_NOISY = ("client", "batched", "core", "comm.tcp")  # they log a lost scheduler, with tracebacks


def client_of(address: str, cleanup: ExitStack) -> Any:
    cleanup.enter_context(_quiet())
    try:
        client = Client(address, set_as_default=False, timeout=deadline("connect", "10s"))
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        cause = first_line(error.__cause__ or error)
        if "ssl_context" in cause:
            cause = "TLS is not set up here; set DASK_CONFIG to the dask.yaml with the keys"
        raise RunError(f"can't connect to the scheduler at {address}: {cause}") from error
    cleanup.callback(_close, client)
    return client


def _close(client: Any) -> None:
    with suppress(OSError):  # the scheduler may be gone
        client.close(timeout=2)


@contextmanager
def _quiet() -> Iterator[None]:
    """A filter of the run's own, since levels that overlapping runs put back would get mixed."""

    def nothing(record: logging.LogRecord) -> bool:
        return logging.getLogger("distributed").isEnabledFor(logging.DEBUG)

    loggers = [logging.getLogger(f"distributed.{name}") for name in _NOISY]
    for logger in loggers:
        logger.addFilter(nothing)
    try:
        yield
    finally:
        for logger in loggers:
            logger.removeFilter(nothing)


def local_cluster(workers: int, folder: str | None, cleanup: ExitStack) -> str:
    progress.current().phase("Starting workers")
    scratch = cleanup.enter_context(scratch_in(folder))
    cleanup.enter_context(dask.config.set({"temporary-directory": str(scratch)} | _LEAN))
    with ctrl_c_withheld():
        cluster = LocalCluster(
            n_workers=workers,
            threads_per_worker=1,
            host="127.0.0.1",
            protocol="tcp://",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            worker_dashboard_address="127.0.0.1:0",
            memory_limit=0,  # the run's own budget covers them
            silence_logs=logging.CRITICAL,
        )
        cleanup.enter_context(cluster)
    return str(cluster.scheduler_address)
