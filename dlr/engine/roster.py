"""The workers that can be used now, with a deadline on every question to the scheduler."""

from __future__ import annotations

import asyncio
import concurrent.futures
import time
import uuid
import warnings
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

import dask
from dask.utils import parse_timedelta
from distributed import KilledWorker

from dlr import progress
from dlr.engine import site
from dlr.errors import RunError, first_line

POLL_SECONDS = 0.25
_CHECK_SECONDS = 10  # to wait for the slower workers' checks before starting without them
_FRESH_SECONDS = 1  # for which short passes may go by one list of the workers


def deadline(name: str, default: str) -> float:
    """Set in Dask's configuration, as dlr.worker-timeout or DASK_DLR__WORKER_TIMEOUT."""
    return float(parse_timedelta(dask.config.get(f"dlr.{name}-timeout", default)))


@dataclass(frozen=True)
class Lease:
    """The task that checks a worker's dlr. The worker keeps the run's state while it is held."""

    future: Any  # Dask's
    check: concurrent.futures.Future[Any]


class Roster:
    def __init__(self, client: Any) -> None:
        self.client = client
        self.address = client.scheduler.address
        self.patience = deadline("worker", "60s")  # with no worker to use
        self.silence = deadline("silence", "30s")  # from a worker or the scheduler
        self._leases: dict[str, Lease] = {}
        self._release = site.release_of_code()
        self._latest: tuple[float, dict[str, int]] = 0, {}  # the last answer of `wait`, and when
        self._heard: dict[str, tuple[float, float]] = {}  # its last heartbeat, and when we saw it

    def soon(self, work: Callable[[], Awaitable[Any]]) -> concurrent.futures.Future[Any]:
        """Unlike the client's own blocking calls, this can be waited for with a deadline."""

        async def run() -> Any:
            return await work()

        return asyncio.run_coroutine_threadsafe(run(), self.client.loop.asyncio_loop)

    def submit(self, worker: str, name: str, function: Any, *arguments: Any) -> Any:
        """The pin is hard, or the scheduler would move tasks away from their blocks."""
        key = f"dlr-{name}-{uuid.uuid4().hex}"
        try:
            with warnings.catch_warnings():  # a wide model's coefficients are large by nature
                warnings.filterwarnings("ignore", "Sending large graph")
                return self.client.submit(function, *arguments, key=key, workers=[worker])
        except Exception:
            self._identity()  # if the scheduler is the cause, say so
            raise

    def result_of(self, future: Any) -> concurrent.futures.Future[Any]:
        return self.soon(lambda: future)  # a cancelled `gather` would leave a task that logs

    def wait(self, fresh: bool = True) -> dict[str, int]:
        """The threads of each worker that answers and has been checked. At least one."""
        began, told = time.monotonic(), False
        if not fresh and self._latest[1] and began - self._latest[0] < _FRESH_SECONDS:
            return self._latest[1]
        while not (threads := self._ready()):
            now = time.monotonic()
            busy = bool(self._leases)  # a check waits its turn behind the tasks of others
            if now - began > self.patience and not busy:
                raise RunError(
                    f"the cluster at {self.address} has had no working worker for "
                    f"{self.patience:g} seconds; start some, and run again"
                )
            if now - began > 5 and not told:
                absent = f"waiting up to {self.patience:g} seconds for a worker"
                progress.current().note("waiting for workers that are busy" if busy else absent)
                told = True
            time.sleep(POLL_SECONDS / 5)
        self._latest = time.monotonic(), threads
        return threads

    def lease_of(self, worker: str) -> str:
        return str(self._leases[worker].future.key) if worker in self._leases else ""

    def dismiss(self, worker: str, lease: str) -> None:
        """The worker drops what it has of the run. If it is still there, it is checked again."""
        if lease and self.lease_of(worker) == lease:
            held = self._leases.pop(worker)
            held.check.cancel()
            held.future.release()

    def alive(self) -> dict[str, int]:
        now, threads = time.monotonic(), {}
        for address, worker in self._identity()["workers"].items():
            beat, seen = self._heard.get(address, (None, now))
            self._heard[address] = worker["last_seen"], seen if beat == worker["last_seen"] else now
            if now - self._heard[address][1] < self.silence and worker["status"] == "running":
                threads[address] = worker["nthreads"]
        return threads

    def _identity(self) -> Any:
        try:
            if self.client.status == "running":
                return self.soon(lambda: self.client.scheduler.identity(n_workers=-1)).result(
                    self.silence
                )
        except (OSError, RuntimeError, AttributeError, concurrent.futures.CancelledError):
            pass
        raise RunError(f"lost the scheduler at {self.address}; run again when it is back") from None

    def _ready(self) -> dict[str, int]:
        threads = self.alive()
        for address in self._leases.keys() - threads.keys():
            self.dismiss(address, self.lease_of(address))
        new = [address for address in threads if address not in self._leases]
        for address in new:
            future = self.submit(address, "lease", site.by_name("release_of_code"))
            self._leases[address] = Lease(future, self.result_of(future))
        # The first time, wait a little for all, or the quickest would get every block.
        if len(new) == len(threads):
            checks = [lease.check for lease in self._leases.values()]
            concurrent.futures.wait(checks, min(_CHECK_SECONDS, self.silence))
        return {address: count for address, count in threads.items() if self._is_checked(address)}

    def _is_checked(self, address: str) -> bool:
        check = self._leases[address].check
        if not check.done():
            return False
        try:
            has = f"dlr {check.result()}"
        except (KilledWorker, concurrent.futures.CancelledError, OSError):
            self.dismiss(address, self.lease_of(address))  # it died meanwhile
            return False
        except Exception as error:
            self._identity()  # if the scheduler is the cause, say so
            has = f"no working dlr ({first_line(error)})"
        if has != f"dlr {self._release}":
            raise RunError(
                f"the worker at {address} has {has}, but this is dlr {self._release}; "
                "install the same one on every worker, and restart them"
            )
        return True

    def close(self) -> None:
        for address in list(self._leases):
            self.dismiss(address, self.lease_of(address))
