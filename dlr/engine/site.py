"""A run's state on one worker, and the functions that the driver sends there."""

from __future__ import annotations

import gc
import hashlib
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pyarrow as pa
from distributed import get_worker
from distributed.system import MEMORY_LIMIT

import dlr
from dlr.data.listing import File
from dlr.engine import blas
from dlr.engine.chunks import NotHere, run_subtree
from dlr.engine.memory import PROCESS, Needs
from dlr.engine.store import Store
from dlr.errors import Error

_WORKER_SHARE = 0.55  # of a worker's limit; Dask starts to spill at 0.6, and pauses it at 0.8
_WATCH_SECONDS = 0.25


@dataclass(frozen=True)
class Terms:
    """What a run may use on a worker."""

    run: str
    folder: str | None
    needs: Needs
    blocks: float | None  # bytes of them in memory; None leaves that to the worker's own limit
    forgotten: tuple[str, ...] = ()


@dataclass
class Site:
    store: Store
    parcels: dict[Any, Any] = field(default_factory=dict)  # recipes, sent once


@dataclass(frozen=True)
class Failed:
    """An expected error, as a result: raised, it would fill the worker's log with a traceback."""

    error: Exception


class Sealed:
    """Keeps Dask from searching a large value for tasks and futures."""

    def __init__(self, value: Any) -> None:
        self.value = value


_sites: dict[tuple[str, str], Site] = {}
_lock = threading.Lock()


def _site(terms: Terms, lease_key: str) -> Site:
    worker = get_worker()
    with _lock:
        if (site := _sites.get((worker.id, terms.run))) is None:
            site = _sites[worker.id, terms.run] = Site(
                Store(0, terms.folder or worker.local_directory)
            )
            watch = (worker, terms.run, lease_key)
            threading.Thread(target=_watch, args=watch, name="dlr-watch", daemon=True).start()
        for token in terms.forgotten:
            if site.parcels.pop(token, None) is not None:
                site.store.forget(token)
        budget = terms.blocks
        if budget is None:
            budget = _WORKER_SHARE * (worker.memory_manager.memory_limit or MEMORY_LIMIT) - PROCESS
            budget -= terms.needs.each + terms.needs.task * worker.state.nthreads
        site.store.resize(budget)
    return site


def _watch(worker: Any, run: str, lease_key: str) -> None:
    """The scheduler drops the lease when the driver goes, however it went."""
    while lease_key in worker.state.tasks and not worker.status.name.startswith("clos"):
        time.sleep(_WATCH_SECONDS)
    with _lock:
        _sites.pop((worker.id, run)).store.close()
    gc.collect()
    pa.default_memory_pool().release_unused()


def run_task(order: Sealed, *partitions: Any) -> Any:
    terms, lease_key, loader_key, items_key, parcels, function = order.value
    try:
        site = _site(terms, lease_key)
        site.parcels.update(parcels)
        if loader_key not in site.parcels or items_key not in site.parcels:
            raise NotHere
        items = site.parcels[items_key]
        if partitions:
            items = [item.holding(partitions[0]) for item in items]
        with blas.single_threaded():
            return Sealed(run_subtree(site.parcels[loader_key], items, function, site.store))
    except (Error, NotHere) as error:
        return Failed(error)


def unreadable(files: list[File]) -> str | None:
    """Why this worker can't read the first of these files that it can't."""
    for file in files:
        try:
            info = file.location.info()
        except Error as error:
            return str(error)
        if not info.is_file or info.size != file.stamp[0]:
            return f"{file.location.path} is {'another file' if info.is_file else 'not'} there"
    return None


def release_check() -> Callable[[], str | None]:
    """A function that a worker can run without dlr, since it is pickled by value.

    Its future is also the run's lease: the worker keeps the run's state while that is held.
    """

    def release() -> str | None:
        import importlib

        try:
            return str(importlib.import_module("dlr.engine.site").release_of_code())
        except (ImportError, AttributeError):
            return None

    return release


def release_of_code() -> str:
    """The version, and a digest of the source: two checkouts may share a version."""
    sources = sorted(Path(dlr.__file__).parent.rglob("*.py"))
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in sources))
    return f"{dlr.__version__} ({digest.hexdigest()[:8]})"
