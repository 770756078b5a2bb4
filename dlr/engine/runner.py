"""Where passes run: the common interface, and the choice between threads and a cluster."""

from __future__ import annotations

import hashlib
import sys
import tempfile
import weakref
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from dlr import progress
from dlr.data.fragments import Fragment, numbered
from dlr.data.listing import File
from dlr.data.source import Source, open_source
from dlr.data.text import COPYING_BYTES, Copying
from dlr.data.where import Filter
from dlr.engine import blas
from dlr.engine.chunks import Batches, Chunks, Fragments
from dlr.engine.memory import NOTHING, Budget, Needs, machine_memory, reuse_freed_memory
from dlr.engine.scratch import scratch_in
from dlr.engine.store import Store
from dlr.engine.tree import in_list
from dlr.errors import InputError
from dlr.glm.partial import Sums
from dlr.glm.sums import BlockSum
from dlr.settings import Settings

if TYPE_CHECKING:
    from dlr.engine.journal import Journal

T = TypeVar("T")
_SCAN_FACTOR = 1.8  # a task holds decoded columns, and about as much again made from them
_READER = 0.4e6  # a column's buffers and pages while it is read
_FULL_READER = 3e6  # the same with a full dictionary
_WAVE = 2  # chunks for each thread, whose results are collected before they are used
STREAMED_ROWS = 2**21  # on threads, the results of a longer chunk are used as they come


class Runner:
    threads: int  # for the driver's own work
    cores = 1  # that tasks share
    journal: Journal | None = None

    def __init__(self, budget: Budget, folder: str | None) -> None:
        reuse_freed_memory()
        self.budget, self.folder = budget, folder
        self.cleanup, self._folders = ExitStack(), ExitStack()

    def reduce(self, chunks: Chunks, function: Callable[[Any], T], name: str) -> T:
        """The sum of the function over all the chunks. `name` is what the dashboard shows."""
        raise NotImplementedError

    def add_up(self, chunks: Chunks, function: BlockSum) -> Sums:
        """A pass of a fit, which a checkpoint may already know."""
        compute = partial(self.reduce, chunks, function, "pass")
        return self.journal.through(function, compute) if self.journal else compute()

    def keep_journal(self, folder: str, source: Source, settings: Settings) -> None:
        from dlr.engine.journal import journal_in

        if not source.files:
            raise InputError("--checkpoint needs data in files, to tell that it has not changed")
        # More passes continue the same fit.
        shaping = {k: v for k, v in settings.of_model().items() if k != "max_passes"}
        data = {"files": identity_of(source.files), "footers": source.digest}
        self.journal = self.cleanup.enter_context(journal_in(folder, data, shaping))

    def stream(self, chunks: Chunks, function: Callable[[Any], T], name: str) -> Iterator[T]:
        """The function of each batch, in order, with only a few in memory at a time."""
        wave = _WAVE * self._tasks_at_once()
        for low in range(0, len(chunks.items), wave):
            some = Chunks(chunks.loader, chunks.items[low : low + wave])
            yield from self._results(some, function, name)
            progress.current().advance(low + len(some.items), len(chunks.items))

    def streamed_rows(self, source: Source) -> int:
        """Those whose results `stream` holds, for each task that runs."""
        rows = max((fragment.rows for fragment in source.fragments), default=0)
        return min(source.rows, _WAVE * (rows if rows <= STREAMED_ROWS else source.block_rows))

    def _tasks_at_once(self) -> int:
        raise NotImplementedError

    def _results(self, some: Chunks, function: Callable[[Any], T], name: str) -> Iterable[T]:
        with progress.reporting_to(progress.Listener()):
            return self.reduce(some, partial(in_list, function), name)

    def reserve(self, needs: Needs, what: str, advice: str = "") -> None:
        """Make room for what comes next, moving blocks to disk; or refuse, if it can't fit."""
        raise NotImplementedError

    def forget(self, token: str) -> None:
        """Free what a loader has cached."""
        raise NotImplementedError

    def check_access(self, source: Source) -> None:
        """Fail now if tasks would not be able to read the data."""

    def hand_over(self) -> Store:
        """A store that outlives the run, with the blocks that are in this process."""
        store = self._detached_store()
        if "_scratch" in vars(self):  # recipes read the copies of CSV files
            weakref.finalize(store, self._folders.pop_all().close)
        return store

    def _detached_store(self) -> Store:
        return Store(0, self.folder)

    def close(self) -> None:
        with self._folders:
            self.cleanup.close()

    @cached_property
    def _scratch(self) -> Path:
        return self._folders.enter_context(scratch_in(self.folder))

    def open(
        self,
        data: Any,
        where: Filter | None,
        by_partition: bool = False,
        texts: Collection[str] = (),
    ) -> Source:
        """The source, with the rows of each fragment known. `texts` stay text if they are CSV."""

        def folder() -> Path:
            return Path(tempfile.mkdtemp(dir=self._scratch))

        at_once = self.budget.threads(Needs(task=COPYING_BYTES), self.threads)
        source = open_source(data, where, Copying(folder, at_once, texts), by_partition)
        return self.counted(replace(source, cores=self.cores))

    def counted(self, source: Source) -> Source:
        reading = source.reading(())
        self.check_access(source)
        if source.counted or not source.fragments:
            return source
        count = partial(in_list, partial(Fragment.count, reading=reading))
        rows = self.reduce(Chunks.of(Fragments(), source.fragments), count, "count")
        fragments = (replace(fragment, rows=rows[i]) for i, fragment in enumerate(source.fragments))
        return replace(source, fragments=numbered(fragments), counted=True)

    def needs_to_read(self, source: Source, columns: list[str], at_once: int = 0) -> Needs:
        """`at_once` is the most columns that are open together, if that is not all."""
        reading = source.reading(columns)
        rows = max((max(fragment.sizes(reading)) for fragment in source.fragments), default=0)
        block, count = rows * reading.row_bytes, max(1, len(columns))
        readers, full = (min(each * count, 4 * block) for each in (_READER, _FULL_READER))
        slack = (full + block) * (at_once or count) / count
        return Needs(task=_SCAN_FACTOR * block + readers, slack=slack)

    def room_for_levels(self, needs: Needs, share: float) -> float:
        self.budget.require(needs, "encoding")
        return share * self.budget.most_spare(needs)

    def scan(
        self, source: Source, columns: list[str], extra: Needs = NOTHING, at_once: int = 0
    ) -> Chunks:
        """The batches of some columns, with room made for reading them."""
        self.reserve(self.needs_to_read(source, columns, at_once) + extra, "reading the data")
        return Chunks.of(Batches(source.reading(columns)), source.fragments)


def identity_of(files: Iterable[File]) -> str:
    """Changes when any of the files is added, removed or written again."""
    stamps = [(file.location.path, file.stamp) for file in files]
    return hashlib.sha256(repr(stamps).encode()).hexdigest()


@contextmanager
def running(settings: Settings) -> Iterator[Runner]:
    with blas.single_threaded(), closing(start(settings)) as runner:
        yield runner


def start(settings: Settings) -> Runner:
    import dask.config

    limit = settings.memory_limit if settings.memory_limit is not None else machine_memory() // 2
    folder = settings.cache_dir and str(Path(settings.cache_dir).expanduser().resolve())
    client = None if settings.scheduler or settings.workers else _active_client()
    if settings.scheduler or settings.workers or client:
        from dlr.engine.cluster import connect

        return connect(settings, limit, folder, client)
    from dlr.engine.threads import ThreadRunner

    return ThreadRunner(Budget(limit), folder or dask.config.get("temporary-directory", None))


def _active_client() -> Any:
    if "distributed" not in sys.modules:  # then there is none, and it is slow to import
        return None
    from distributed import default_client

    try:
        return default_client()
    except ValueError:
        return None
