"""The one way that inner loops are compiled."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

F = TypeVar("F", bound=Callable[..., Any])


def kernel(function: F) -> F:
    """Compile on first use, release the GIL, and cache the machine code where that is possible.

    A kernel's callees must be in its own file, or the cache goes stale. `reassoc` lets sums
    vectorise; unlike full fastmath it keeps NaN tests.
    """
    options = {"nogil": True, "fastmath": {"reassoc"}, "error_model": "numpy"}
    try:
        return cast(F, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # no writable folder for the cache
        return cast(F, numba.njit(**options)(function))
