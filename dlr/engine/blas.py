"""One BLAS thread while dlr works: more would fight with Dask's, and change the last bits."""

from __future__ import annotations

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from typing import Any

from threadpoolctl import ThreadpoolController

_SCIPY = ("scipy.sparse", "scipy.linalg", "scipy.sparse.linalg")
_lock = threading.Lock()
_users: list[None] = []
_limits: dict[bool, Any] = {}  # each holds the settings to put back


@cache
def _controller(with_scipy: bool) -> Any:
    """SciPy has a BLAS of its own, which can only be found once it is loaded.

    Keep it off background threads: it holds the loader's lock while it waits for the GIL.
    """
    return ThreadpoolController().select(user_api="blas")


def load_meanwhile() -> None:
    """Load SciPy beside work that needs none, such as the first scan."""
    if _SCIPY[-1] not in sys.modules:
        threading.Thread(target=_load_scipy, name="dlr-scipy").start()


def _load_scipy() -> None:
    """In one order on every thread, so that no two imports wait for each other."""
    for name in _SCIPY:
        import_module(name)


@contextmanager
def single_threaded(with_scipy: bool = False) -> Iterator[None]:
    """The setting is the process's, so it goes back only when the last task or run ends."""
    if with_scipy:
        _load_scipy()
    with _lock:
        _users.append(None)
        if with_scipy not in _limits:
            _limits[with_scipy] = _controller(with_scipy).limit(limits=1)
    try:
        yield
    finally:
        with _lock:
            _users.pop()
            while _limits and not _users:
                _limits.popitem()[1].restore_original_limits()
