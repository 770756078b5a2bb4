"""A scheduler and workers on loopback, as processes that can be killed and frozen."""

from __future__ import annotations

import asyncio
import multiprocessing
import os
import signal
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from distributed import Client, Scheduler, Worker

HOST = "127.0.0.1"
PATIENCE = 120  # seconds; only a hang takes this long
# Forked from a process that has done the imports, a new worker costs a fraction of a second.
_processes = multiprocessing.get_context("forkserver")
_processes.set_forkserver_preload(["scripts.drill.warm"])


def spawn(function: Callable[..., None], *arguments: Any) -> tuple[Any, Any]:
    """A process, and our end of a pipe whose other end is the function's first argument."""
    ours, theirs = _processes.Pipe()
    process = _processes.Process(target=function, args=(theirs, *arguments), daemon=True)
    process.start()
    theirs.close()
    return process, ours


def receive(pipe: Any) -> Any:
    if not pipe.poll(PATIENCE):
        raise TimeoutError(f"no answer in {PATIENCE} seconds")
    return pipe.recv()


def until(condition: Callable[[], Any]) -> None:
    end = time.monotonic() + PATIENCE
    while not condition():
        if time.monotonic() > end:
            raise TimeoutError(f"still not so after {PATIENCE} seconds")
        time.sleep(0.05)


def _serve(pipe: Any, kind: Any, log: Path, prepare: Any, options: dict[str, Any]) -> None:
    async def serve() -> None:
        async with kind(host=HOST, dashboard_address=f"{HOST}:0", **options) as server:
            pipe.send(server.address)
            await server.finished()

    os.dup2(os.open(log, os.O_WRONLY | os.O_CREAT | os.O_APPEND), 2)
    if prepare:
        prepare()
    asyncio.run(serve())


class Rig:
    def __init__(
        self, folder: Path, workers: int, memory: str = "4GB", prepare: Any = None
    ) -> None:
        """`prepare` runs first in the scheduler's process."""
        self.folder, self.memory = folder, memory
        self.workers: dict[str, Any] = {}  # the process at each address
        folder.mkdir(parents=True, exist_ok=True)
        self.scheduler, self.address = self._start(Scheduler, prepare, port=0, dashboard=False)
        for _ in range(workers):
            self.join()

    def _start(self, kind: Any, prepare: Any, **options: Any) -> tuple[Any, str]:
        process, pipe = spawn(_serve, kind, self.folder / "log", prepare, options)
        return process, receive(pipe)

    def join(self, prepare: Callable[[], None] | None = None, port: int = 0) -> str:
        """`prepare` runs first in the new process."""
        process, address = self._start(
            Worker,
            prepare,
            scheduler_ip=self.address,
            port=port,
            nthreads=1,
            memory_limit=self.memory,
            local_directory=str(self.folder / "workers"),
        )
        self.workers[address] = process
        return address

    def kill(self, address: str) -> None:
        process = self.workers.pop(address)
        process.kill()
        process.join()

    def restart(self, address: str) -> None:
        """At the same address, so that it looks like the old worker but has nothing."""
        self.kill(address)
        with self.client() as client:
            until(lambda: address not in client.nthreads())
        self.join(port=int(address.rpartition(":")[2]))

    def retire(self, address: str) -> None:
        with self.client() as client:
            client.retire_workers([address], close_workers=True)
        self.kill(address)

    def freeze(self, address: str) -> None:
        os.kill(self.workers[address].pid, signal.SIGSTOP)

    def thaw(self, address: str) -> None:
        os.kill(self.workers[address].pid, signal.SIGCONT)

    def client(self) -> Any:
        return Client(self.address, set_as_default=False)

    def close(self) -> None:
        for address in list(self.workers):
            self.kill(address)
        self.scheduler.kill()
        self.scheduler.join()
