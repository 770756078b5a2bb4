"""The workers that can be used now, with a deadline on every question to the scheduler."""

from __future__ import annotations

import asyncio
import concurrent.futures
import time
import uuid
from collections.abc import Awaitable, Callable
from typing import Any

import dask
from dask.utils import parse_timedelta

from dlr import progress
from dlr.engine import site
from dlr.errors import RunError

POLL_SECONDS = 0.25


def deadline(name: str, default: str) -> float:
    """Set in Dask's configuration, as dlr.worker-timeout or DASK_DLR__WORKER_TIMEOUT."""
    return float(parse_timedelta(dask.config.get(f"dlr.{name}-timeout", default)))


class Roster:
    def __init__(self, client: Any) -> None:
        self.client = client
        self.address = client.scheduler.address
        self.patience = deadline("worker", "60s")  # with no worker to use
        self.silence = deadline("silence", "30s")  # from a worker or the scheduler
        self.leases: dict[str, Any] = {}
        self._release = site.release_of_code()
        self._checks: dict[str, concurrent.futures.Future[Any]] = {}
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
            return self.client.submit(function, *arguments, key=key, workers=[worker], pure=False)
        except Exception:
            self._identity()  # if the scheduler is the cause, say so
            raise

    def result_of(self, future: Any) -> concurrent.futures.Future[Any]:
        return self.soon(lambda: self.client.gather(future, asynchronous=True))

    def wait(self) -> dict[str, int]:
        """The threads of each worker that answers and has been checked. At least one."""
        began, told = time.monotonic(), False
        while not (threads := self._ready()):
            waited = time.monotonic() - began
            if waited > self.patience:
                raise RunError(
                    f"the cluster at {self.address} has had no working worker for "
                    f"{self.patience:.0f} seconds; start some, and run again"
                )
            if waited > 5 and not told:
                progress.current().note(f"waiting up to {self.patience:.0f} seconds for a worker")
                told = True
            time.sleep(POLL_SECONDS / 5)
        return threads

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
        for address in self._checks.keys() - threads.keys():
            self._checks.pop(address).cancel()
            self.leases.pop(address, None)
        new = [address for address in threads if address not in self._checks]
        for address in new:
            self.leases[address] = self.submit(address, "lease", site.release_check())
            self._checks[address] = self.result_of(self.leases[address])
        # The first time, wait a little for all, or the quickest would get every block.
        if len(new) == len(threads):
            concurrent.futures.wait(self._checks.values(), min(10, self.silence))
        return {address: count for address, count in threads.items() if self._is_checked(address)}

    def _is_checked(self, address: str) -> bool:
        check = self._checks[address]
        if not check.done():
            return False
        if check.cancelled() or check.exception():
            del self._checks[address]  # it died meanwhile; if it is back, it is asked again
            return False
        if check.result() != self._release:
            has = f"dlr {check.result()}" if check.result() else "no dlr"
            raise RunError(
                f"the worker at {address} has {has}, but this is dlr {self._release}; "
                "install the same one on every worker, and restart them"
            )
        return True

    def close(self) -> None:
        for check in self._checks.values():
            check.cancel()
        self._checks.clear()
        for lease in self.leases.values():
            lease.release()
        self.leases.clear()
