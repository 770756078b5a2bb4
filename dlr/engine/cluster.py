"""Passes on a `distributed` cluster, whose workers may come and go."""

from __future__ import annotations

import concurrent.futures
import operator
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import Any

from dask.system import CPU_COUNT
from distributed import KilledWorker
from distributed.protocol.pickle import dumps

from dlr import progress
from dlr.data.listing import File
from dlr.data.source import Source
from dlr.engine import connection, site
from dlr.engine.chunks import Chunks, NotHere
from dlr.engine.memory import Budget, Needs
from dlr.engine.placement import cut_for, share_out
from dlr.engine.roster import POLL_SECONDS, Roster
from dlr.engine.runner import Runner, T
from dlr.engine.tree import Span, fold, frontier
from dlr.errors import RunError
from dlr.settings import Settings

_ATTEMPTS = 10  # of one task; past that it is what kills the workers


@dataclass(frozen=True)
class Attempt:
    span: Span
    worker: str
    lease: str
    future: Any  # Dask's; the task lives as long as this does


class ClusterRunner(Runner):
    def __init__(self, client: Any, budget: Budget, folder: str | None) -> None:
        super().__init__(budget, folder)
        self.threads = CPU_COUNT
        self.roster = Roster(client)
        self.terms = site.Terms(folder, Needs(), 0 if budget.workers else None)
        self._owners: dict[str | None, dict[int, str]] = {}
        self._plans: dict[str, tuple[dict[str, int], list[Span], dict[Span, str]]] = {}
        self._sent: set[tuple[str, Any]] = set()  # a lease, and a parcel or partition held under it
        self._files: list[File] = []  # that stand for the data when access is checked
        self._advice = ""
        self._spent: list[Attempt] = []

    def reserve(self, needs: Needs, what: str, advice: str = "") -> None:
        workers = self.budget.workers
        self.budget.require(needs if workers else replace(needs, task=0), what, advice)
        blocks = self.budget.spare(needs) / workers if workers else None
        self.terms = replace(self.terms, needs=needs, blocks=blocks)

    def forget(self, token: str) -> None:
        self.terms = replace(self.terms, forgotten=(*self.terms.forgotten, token))

    def check_access(self, source: Source) -> None:
        ends = [f.pieces[0] for f in source.fragments[:1] + source.fragments[-1:]]
        self._files = [piece.stored for piece in ends if hasattr(piece, "stored")]
        self._advice = "put the data on shared or object storage, and give workers credentials"
        if any(file.is_text for file in source.files):
            self._advice = "convert the CSV to Parquet, or give a --cache-dir that workers share"
        if self._files:
            self._require_access(list(self.roster.wait()))

    def _require_access(self, workers: list[str]) -> None:
        question = dumps(self._files)
        task = site.by_name("unreadable")
        futures = [self.roster.submit(worker, "check", task, question) for worker in workers]
        answers = [self.roster.result_of(future) for future in futures]
        concurrent.futures.wait(answers, min(10, self.roster.silence))
        for worker, answer in zip(workers, answers, strict=True):
            if not answer.cancel() and not answer.exception() and (cause := answer.result()):
                raise RunError(
                    f"the worker at {worker} can't read the data: {cause}; {self._advice}"
                )

    def reduce(self, chunks: Chunks, function: Callable[[Any], T], name: str) -> T:
        results = self._gather(chunks, function, name)
        total: T = fold(
            chunks.items, (0, len(chunks.items)), lambda s: results.pop(s, None), operator.add
        )
        return total

    def _tasks_at_once(self) -> int:
        return sum(self.roster.wait().values())

    def _plan(self, chunks: Chunks, spans: list[Span] | None = None) -> dict[Span, str]:
        """Made anew only when the workers have changed. Within a pass, the `spans` stay."""
        threads, items = self.roster.wait(fresh=spans is not None), chunks.items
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
        plan, function = self._plan(chunks), dumps(function)
        spans, waiting = list(plan), dict(plan)
        running: dict[concurrent.futures.Future[Any], Attempt] = {}
        results: dict[Span, Any] = {}
        tries: Counter[Span] = Counter()
        try:
            while waiting or running:
                for attempt in self._submit(chunks, waiting, function, name):
                    running[self.roster.result_of(attempt.future)] = attempt
                waiting = {}
                self._spent.clear()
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
        if isinstance(result, site.Sealed):
            # Dask pauses after each message, so a release now would hold up the next pass.
            self._spent.append(attempt)
            return result
        attempt.future.release()
        if result is not None and not isinstance(result.error, NotHere):
            raise self._explained(result.error, attempt.worker)
        if result is not None and isinstance(result.error, site.LeaseLost):
            self.roster.dismiss(attempt.worker, attempt.lease)
        self._sent = {entry for entry in self._sent if entry[0] != attempt.lease}
        return None

    def _explained(self, error: Exception, worker: str) -> Exception:
        if not isinstance(error, RunError):
            return error
        if self._files and not site.unreadable(dumps(self._files)):
            self._require_access([worker])  # it may have joined after the first check
        return RunError(f"on the worker at {worker}: {error}")

    def release(self) -> None:
        """Let go of all that the run has on the cluster."""
        self._spent.clear()
        self.roster.close()

    def _submit(
        self, chunks: Chunks, waiting: dict[Span, str], function: bytes, name: str
    ) -> Iterator[Attempt]:
        items, loader = chunks.items, chunks.loader
        tasks = [part for task in waiting.items() for part in self._by_partition(chunks, *task)]
        lazy = [items[span[0]].task for span, _, needed in tasks if needed]
        partitions = iter(self.roster.client.compute(lazy) if lazy else ())
        had = set(self._sent)  # tasks on a worker run in any order, so each brings what is new
        for span, worker, needed in tasks:
            key, parcels, lease = (chunks.token, *span), {}, self.roster.lease_of(worker)
            if (lease, loader.token) not in had:
                parcels[loader.token] = loader
            if (lease, key) not in had:
                some = items[slice(*span)]
                parcels[key] = [i if i.task is None else i.holding(None) for i in some]  # type: ignore[index, assignment]
            self._sent |= {(lease, loader.token), (lease, key)}
            inputs = [next(partitions)] if needed else []
            if needed and loader.cached_as:
                self._sent.add((lease, (loader.cached_as, items[span[0]].number)))
            # As bytes, which the scheduler passes on without needing dlr.
            order = dumps((self.terms, lease, loader.token, key, parcels))
            task = site.by_name("run_task")
            future = self.roster.submit(worker, name, task, order, function, *inputs)
            yield Attempt(span, worker, lease, future)

    def _by_partition(
        self, chunks: Chunks, span: Span, worker: str
    ) -> list[tuple[Span, str, bool]]:
        """A task that needs Dask partitions takes one, since it holds all its inputs at once."""
        some, cached = chunks.items[slice(*span)], chunks.loader.cached_as
        lease = self.roster.lease_of(worker)
        if some[0].task is None or all((lease, (cached, i.number)) in self._sent for i in some):
            return [(span, worker, False)]
        parts = frontier(some, 1, split_fragments=False)
        return [((span[0] + low, span[0] + high), worker, True) for low, high in parts]


def connect(settings: Settings, limit: int, folder: str | None, client: Any) -> ClusterRunner:
    budget = Budget(limit, settings.workers or 0)
    budget.require(Needs(), "starting")
    with ExitStack() as cleanup:
        if client is None:
            address = settings.scheduler or connection.local_cluster(
                budget.workers, folder, cleanup
            )
            client = connection.client_of(address, cleanup)
        runner = ClusterRunner(client, budget, folder)
        cleanup.callback(runner.release)
        runner.roster.wait()
        runner.cleanup = cleanup.pop_all()
    return runner
