"""Passes on Dask's threaded scheduler: the default, since a task there costs the least."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import dask
import dask.local
from dask.system import CPU_COUNT

from dlr import progress
from dlr.engine.chunks import Chunk, Chunks
from dlr.engine.memory import Budget, Needs
from dlr.engine.runner import STREAMED_ROWS, Runner, T
from dlr.engine.store import Store
from dlr.engine.tree import Span, fold, frontier, run_subtree

_TASKS = 8  # for each thread: enough to even out the load, and to move a progress bar


class ThreadRunner(Runner):
    def __init__(self, budget: Budget, folder: str | None) -> None:
        super().__init__(budget, folder)
        self.cores = self.threads = int(dask.config.get("num_workers", None) or CPU_COUNT)
        self.store = Store(0, folder)
        self.pool = self.cleanup.enter_context(ThreadPoolExecutor(self.cores, "dlr"))
        self.cleanup.callback(lambda: self.store.close())  # first, so that running tasks stop
        self._filled: set[str | None] = set()

    def reserve(self, needs: Needs, what: str, advice: str = "") -> None:
        self.budget.require(needs, what, advice)
        self.threads = self.budget.threads(needs, self.cores)
        self.store.resize(self.budget.spare(needs, self.threads))

    def forget(self, token: str) -> None:
        self.store.forget(token)

    def _detached_store(self) -> Store:
        store, self.store = self.store, super()._detached_store()
        return store

    def reduce(self, chunks: Chunks, function: Callable[[Any], T], name: str) -> T:
        items, cached = chunks.items, chunks.loader.cached_as
        filled = cached is not None and cached in self._filled
        lazy = items[0].task is not None and not filled
        most = 1 if lazy else len(items) / (_TASKS * self.threads)
        leaves = set(frontier(items, most, split_fragments=filled))
        graph: dict[Any, Any] = {}
        sizes: dict[Any, int] = {}

        def known(span: Span) -> Any:
            if span not in leaves:
                return None
            key, some = (f"dlr-{name}", *span), items[slice(*span)]
            inputs = [some[0].task.key] if lazy else []
            graph[key] = (partial(self._run, chunks, some, function), *inputs)
            sizes[key] = len(some)
            return key

        def add(left: Any, right: Any) -> Any:
            graph[key := ("dlr-sum", left[1], right[2])] = (operator.add, left, right)
            return key

        root = fold(items, (0, len(items)), known, add)
        if lazy:
            graph |= _graph_of([item.task for item in items])
        result: T = self._compute(graph, root, sizes)
        self._filled.add(cached)
        return result

    def _compute(self, graph: dict[Any, Any], root: Any, sizes: dict[Any, int]) -> Any:
        listener, done, total = progress.current(), 0, sum(sizes.values())

        def finished(key: Any, *_: Any) -> None:
            nonlocal done
            done += sizes.get(key, 0)
            listener.advance(done, total)

        callbacks = [(None, None, None, finished, None)]
        return dask.local.get_async(
            self.pool.submit, self.threads, graph, root, callbacks=callbacks
        )

    def _run(self, chunks: Chunks, items: Sequence[Chunk], function: Any, *partition: Any) -> Any:
        if items[0].task is not None:
            items = [item.holding(partition[0] if partition else None) for item in items]
        return run_subtree(chunks.loader, items, function, self.store)

    def _tasks_at_once(self) -> int:
        return self.threads

    def _results(self, some: Chunks, function: Callable[[Any], T], name: str) -> Iterable[T]:
        items = some.items
        if items[0].task is None and max(item.fragment.rows for item in items) > STREAMED_ROWS:
            return (r for item in items for r in map(function, some.loader.load(item, self.store)))
        return super()._results(some, function, name)


def _graph_of(tasks: list[Any]) -> dict[Any, Any]:
    """Partitions of one collection share a graph, which must be copied only once."""
    graphs = {id(task.dask): task.dask for task in tasks}
    return {key: value for graph in graphs.values() for key, value in graph.items()}
