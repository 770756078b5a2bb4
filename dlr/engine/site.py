"""A run's state on one worker, and the functions that the driver sends there."""

from __future__ import annotations

import gc
import hashlib
import pickle
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import pyarrow as pa
from distributed import get_worker
from distributed.system import MEMORY_LIMIT

import dlr
from dlr.data.listing import stamp_of
from dlr.engine import blas
from dlr.engine.chunks import NotHere
from dlr.engine.memory import PROCESS, Needs, reuse_freed_memory
from dlr.engine.store import Store
from dlr.engine.tree import run_subtree
from dlr.errors import Error

_WORKER_SHARE = 0.55  # of a worker's limit; Dask starts to spill at 0.6, and pauses it at 0.8
_WATCH_SECONDS = 0.25


@dataclass(frozen=True)
class Terms:
    """What a run may use on a worker."""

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


class LeaseLost(NotHere):
    """The worker has restarted, or was given up for a while: it must be checked again."""


class Sealed:
    """Keeps Dask from searching a large value for tasks and futures."""

    def __init__(self, value: Any) -> None:
        self.value = value


_sites: dict[tuple[str, str], Site] = {}
_lock = threading.Lock()


def _site(terms: Terms, lease: str) -> Site:
    worker = get_worker()
    if lease not in worker.state.tasks:
        raise LeaseLost
    with _lock:
        if (site := _sites.get((worker.id, lease))) is None:
            site = _sites[worker.id, lease] = Site(Store(0, terms.folder or worker.local_directory))
            reuse_freed_memory()
            watch = (worker, lease)
            threading.Thread(target=_watch, args=watch, name="dlr-watch", daemon=True).start()
        for token in terms.forgotten:
            if site.parcels.pop(token, None) is not None:
                site.store.forget(token)
        budget = terms.blocks
        if budget is None:
            budget = _WORKER_SHARE * (worker.memory_manager.memory_limit or MEMORY_LIMIT) - PROCESS
            budget -= terms.needs.each + terms.needs.full_task * worker.state.nthreads
        site.store.resize(budget)
    return site


def _watch(worker: Any, lease: str) -> None:
    """The scheduler drops the lease when the driver goes, however it went."""
    while lease in worker.state.tasks and not worker.status.name.startswith("clos"):
        time.sleep(_WATCH_SECONDS)
    with _lock:
        _sites.pop((worker.id, lease)).store.close()
    gc.collect()
    pa.default_memory_pool().release_unused()


def run_task(order: bytes, work: bytes, *partitions: Any) -> Any:
    site = None
    try:
        terms, lease, loader_key, items_key, parcels = pickle.loads(order)
        site, function = _site(terms, lease), pickle.loads(work)
        site.parcels.update(parcels)
        if loader_key not in site.parcels or items_key not in site.parcels:
            raise NotHere
        items = site.parcels[items_key]
        if partitions:
            items = [item.holding(partitions[0]) for item in items]
        with blas.single_threaded():
            return Sealed(run_subtree(site.parcels[loader_key], items, function, site.store))
    except (Error, NotHere) as error:
        # Without its traceback, whose frames would keep blocks alive.
        return Failed(LeaseLost() if site and site.store.closed else type(error)(*error.args))


def unreadable(files: bytes) -> str | None:
    """Why this process can't read the first of these pickled files that it can't."""
    for file in pickle.loads(files):
        try:
            info = file.location.info()
        except Error as error:
            return str(error)
        size, changed = stamp_of(info)
        same = size == file.stamp[0] and (file.location.root or changed == file.stamp[1])
        if not info.is_file or not same:
            return f"{file.location.path} is {'another file' if info.is_file else 'not'} there"
    return None


def by_name(name: str) -> Callable[..., Any]:
    """A function of this module, in a form that a scheduler without dlr can unpickle."""

    def call(*arguments: Any) -> Any:
        import importlib

        return getattr(importlib.import_module("dlr.engine.site"), name)(*arguments)

    return call


@cache  # files that are upgraded under a running worker don't change what it has loaded
def release_of_code() -> str:
    """The version, and a digest of the source: two checkouts may share a version."""
    sources = sorted(Path(dlr.__file__).parent.rglob("*.py"))
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in sources))
    return f"{dlr.__version__} ({digest.hexdigest()[:8]})"
