"""One BLAS thread while dlr works: more would fight with Dask's, and change the last bits."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

_lock = threading.Lock()
_users: list[Any] = []  # the first holds the settings to put back


@cache
def _controller() -> Any:
    import scipy.linalg  # noqa: F401  SciPy has a BLAS of its own, which must be loaded to be found
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


@contextmanager
def single_threaded() -> Iterator[None]:
    """The setting is the process's, so it goes back only when the last task or run ends."""
    with _lock:
        _users.append(None if _users else _controller().limit(limits=1))
    try:
        yield
    finally:
        with _lock:
            if limiter := _users.pop():
                limiter.restore_original_limits()
