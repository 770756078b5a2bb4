"""Passes on a `distributed` cluster, whose workers may come and go."""

from __future__ import annotations

import concurrent.futures
import logging
import operator
import signal
import sys
import tempfile
import uuid
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from multiprocessing import resource_tracker
from pathlib import Path
from typing import Any

import dask
from dask.system import CPU_COUNT
from distributed import Client, KilledWorker, LocalCluster

from dlr import progress
from dlr.data.source import Source
from dlr.data.storage import failing_as
from dlr.engine import site
from dlr.engine.chunks import Chunks, NotHere, Span, fold, frontier
from dlr.engine.memory import Budget, Needs
from dlr.engine.placement import cut_for, share_out
from dlr.engine.roster import POLL_SECONDS, Roster, deadline
from dlr.engine.runner import Runner, T
from dlr.errors import RunError, first_line
from dlr.settings import Settings

_ATTEMPTS = 10  # of one task; past that it is what kills the workers
_LEAN = {"distributed.worker.profile.enabled": False}  # no dashboard is there to show it


@dataclass(frozen=True)
class Attempt:
    span: Span
    worker: str
    future: Any  # Dask's; the task lives as long as this does


class ClusterRunner(Runner):
    def __init__(self, client: Any, budget: Budget, folder: str | None) -> None:
        super().__init__(budget, folder)
        self.threads = CPU_COUNT
        self.roster = Roster(client)
        self.terms = site.Terms(uuid.uuid4().hex, folder, Needs(), 0 if budget.workers else None)
        self._owners: dict[str | None, dict[int, str]] = {}
        self._plans: dict[str, tuple[dict[str, int], list[Span], dict[Span, str]]] = {}
        self._sent: set[tuple[str, Any]] = set()  # a worker, and a parcel or partition that it has

    def reserve(self, needs: Needs, what: str, advice: str = "") -> None:
        workers = self.budget.workers
        self.budget.require(needs if workers else replace(needs, task=0), what, advice)
        blocks = self.budget.spare(needs) / workers if workers else None
        self.terms = replace(self.terms, needs=needs, blocks=blocks)

    def forget(self, token: str) -> None:
        self.terms = replace(self.terms, forgotten=(*self.terms.forgotten, token))

    def check_access(self, source: Source) -> None:
        ends = [f.pieces[0] for f in source.fragments[:1] + source.fragments[-1:]]
        files = [piece.stored for piece in ends if hasattr(piece, "stored")]
        workers = self.roster.wait() if files else {}
        futures = [self.roster.submit(name, "check", site.unreadable, files) for name in workers]
        answers = [self.roster.result_of(future) for future in futures]
        concurrent.futures.wait(answers, min(10, self.roster.silence))
        for worker, answer in zip(workers, answers, strict=True):
            if not answer.cancel() and not answer.exception() and answer.result():
                advice = "put the data on shared or object storage, and give workers credentials"
                if any(file.is_text for file in source.files):
                    advice = "convert the CSV to Parquet, or give a --cache-dir that workers share"
                raise RunError(
                    f"the worker at {worker} can't read the data: {answer.result()}; {advice}"
                )

    def reduce(self, chunks: Chunks, function: Callable[[Any], T], name: str) -> T:
        results = self._gather(chunks, function, name)
        total: T = fold(
            chunks.items, (0, len(chunks.items)), lambda s: results.pop(s, None), operator.add
        )
        return total

    def stream(self, chunks: Chunks, function: Callable[[Any], T], name: str) -> Iterator[T]:
        wave = 4 * sum(self.roster.wait().values())
        for low in range(0, len(chunks.items), wave):
            some = Chunks(chunks.loader, chunks.items[low : low + wave])
            with progress.reporting_to(progress.Listener()):
                results = self.reduce(some, partial(_in_list, function), name)
            yield from results
            progress.current().advance(low + len(some.items), len(chunks.items))

    def _plan(self, chunks: Chunks, spans: list[Span] | None = None) -> dict[Span, str]:
        """Made anew only when the workers have changed. Within a pass, the `spans` stay."""
        threads, items = self.roster.wait(), chunks.items
        known = self._plans.get(chunks.token)
        if known and known[0] == threads and spans in (None, known[1]):
            return known[2]
        owners = self._owners.setdefault(chunks.loader.cached_as or chunks.token, {})
        if spans is not None:
            return share_out(items, spans, threads, owners)
        spans = cut_for(items, threads)
        self._plans[chunks.token] = threads, spans, share_out(items, spans, threads, owners)
        return self._plans[chunks.token][2]

    def _gather(self, chunks: Chunks, function: Any, name: str) -> dict[Span, Any]:
        plan = self._plan(chunks)
        spans, waiting = list(plan), dict(plan)
        running: dict[concurrent.futures.Future[Any], Attempt] = {}
        results: dict[Span, Any] = {}
        tries: Counter[Span] = Counter()
        try:
            while waiting or running:
                for attempt in self._submit(chunks, waiting, function, name):
                    running[self.roster.result_of(attempt.future)] = attempt
                waiting = {}
                done, _ = concurrent.futures.wait(running, POLL_SECONDS, "FIRST_COMPLETED")
                alive = self.roster.alive() if not done else None
                for fetch, attempt in list(running.items()):
                    if fetch not in done and (alive is None or attempt.worker in alive):
                        continue
                    del running[fetch]
                    if (result := self._outcome(fetch, attempt)) is not None:
                        results[attempt.span] = result.value
                        covered = sum(high - low for low, high in results)
                        progress.current().advance(covered, len(chunks.items))
                        continue
                    tries[attempt.span] += 1
                    if tries[attempt.span] > _ATTEMPTS:
                        raise RunError(
                            f"{_ATTEMPTS} workers in a row died on the same rows, most likely for "
                            "lack of memory; give workers more, or fewer threads"
                        )
                    whole = next(s for s in spans if s[0] <= attempt.span[0] < s[1])
                    waiting[attempt.span] = self._plan(chunks, spans)[whole]
        finally:
            for fetch, attempt in running.items():
                fetch.cancel()
                attempt.future.release()
        return results

    def _outcome(self, fetch: concurrent.futures.Future[Any], attempt: Attempt) -> Any:
        """The sealed result, or None if the task must be sent again."""
        try:
            result = None if fetch.cancel() else fetch.result()
        except (KilledWorker, concurrent.futures.CancelledError, OSError):
            result = None
        except Exception:
            self.roster.alive()  # if the scheduler is the cause, say so
            raise
        finally:
            attempt.future.release()
        if isinstance(result, site.Sealed):
            return result
        if result is not None and not isinstance(result.error, NotHere):
            raise result.error
        self._sent = {entry for entry in self._sent if entry[0] != attempt.worker}
        return None

    def _submit(
        self, chunks: Chunks, waiting: dict[Span, str], function: Any, name: str
    ) -> Iterator[Attempt]:
        items, loader = chunks.items, chunks.loader
        tasks = [part for task in waiting.items() for part in self._by_partition(chunks, *task)]
        lazy = [items[span[0]].task for span, _, needed in tasks if needed]
        partitions = iter(self.roster.client.compute(lazy) if lazy else ())
        had = set(self._sent)  # tasks on a worker run in any order, so each brings what is new
        for span, worker, needed in tasks:
            key, parcels = (chunks.token, *span), {}
            if (worker, loader.token) not in had:
                parcels[loader.token] = loader
            if (worker, key) not in had:
                some = items[slice(*span)]
                parcels[key] = [i if i.task is None else i.holding(None) for i in some]  # type: ignore[index, assignment]
            self._sent |= {(worker, loader.token), (worker, key)}
            inputs = [next(partitions)] if needed else []
            if needed and loader.cached_as:
                self._sent.add((worker, (loader.cached_as, items[span[0]].number)))
            lease = self.roster.leases.get(worker)
            order = site.Sealed(
                (self.terms, lease and lease.key, loader.token, key, parcels, function)
            )
            yield Attempt(
                span, worker, self.roster.submit(worker, name, site.run_task, order, *inputs)
            )

    def _by_partition(
        self, chunks: Chunks, span: Span, worker: str
    ) -> list[tuple[Span, str, bool]]:
        """A task that needs Dask partitions takes one, since it holds all its inputs at once."""
        some, cached = chunks.items[slice(*span)], chunks.loader.cached_as
        if some[0].task is None or all((worker, (cached, i.number)) in self._sent for i in some):
            return [(span, worker, False)]
        parts = frontier(some, 1, split_fragments=False)
        return [((span[0] + low, span[0] + high), worker, True) for low, high in parts]


def _in_list(function: Callable[[Any], T], value: Any) -> list[T]:
    return [function(value)]


def connect(settings: Settings, limit: int, folder: str | None, client: Any) -> ClusterRunner:
    budget = Budget(limit, settings.workers or 0)
    budget.require(Needs(), "starting")
    with ExitStack() as cleanup:
        if client is None:
            address = settings.scheduler or _local_cluster(budget.workers, folder, cleanup)
            try:
                client = Client(address, set_as_default=False, timeout=deadline("connect", "10s"))
            except (OSError, ValueError, TypeError, RuntimeError) as error:
                cause = first_line(error.__cause__ or error)
                raise RunError(f"can't connect to the scheduler at {address}: {cause}") from error
            cleanup.callback(_close, client)
        runner = ClusterRunner(client, budget, folder)
        cleanup.callback(runner.roster.close)
        runner.roster.wait()
        runner.cleanup = cleanup.pop_all()
    return runner


def _close(client: Any) -> None:
    with suppress(OSError):  # the scheduler may be gone
        client.close(timeout=2)


def _local_cluster(workers: int, folder: str | None, cleanup: ExitStack) -> str:
    progress.current().phase("Starting workers")
    with failing_as(f"the cache folder {folder or tempfile.gettempdir()}"):
        if folder:
            Path(folder).mkdir(parents=True, exist_ok=True)
        scratch = cleanup.enter_context(tempfile.TemporaryDirectory(prefix="dlr-", dir=folder))
    cleanup.enter_context(dask.config.set({"temporary-directory": scratch} | _LEAN))
    with _ctrl_c_withheld():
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


@contextmanager
def _ctrl_c_withheld() -> Iterator[None]:
    """Threads and processes started meanwhile never get it; this thread gets it afterwards.

    A terminal sends Ctrl-C to workers too. Each would print a traceback, and be restarted.
    """
    if sys.platform == "win32":
        yield
        return
    resource_tracker.ensure_running()  # starting it later would lift the block
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
