"""The one way that inner loops are compiled.

Numba takes longer to load than small jobs take to run, so that waits for a kernel's first call.
"""

from __future__ import annotations

import threading
from collections.abc import Callable
from functools import cached_property
from typing import Any, TypeVar, cast

F = TypeVar("F", bound=Callable[..., Any])


class Kernel:
    def __init__(self, function: Callable[..., Any], **options: Any) -> None:
        self.function, self.options = function, options

    @cached_property
    def compiled(self) -> Any:
        import numba

        options: Any = {"nogil": True, "error_model": "numpy"} | self.options
        try:
            return numba.njit(cache=True, **options)(self.function)
        except RuntimeError:  # no writable folder for the cache
            return numba.njit(**options)(self.function)

    @property
    def _numba_type_(self) -> Any:
        """Lets one kernel call another."""
        return self.compiled._numba_type_

    def __call__(self, *arguments: Any) -> Any:
        return self.compiled(*arguments)


def kernel(function: F) -> F:
    """Compiled without the GIL, and cached. Its callees must be in its file, or that goes stale.

    `reassoc` lets sums vectorise; unlike full fastmath it keeps NaN tests.
    """
    return cast(F, Kernel(function, fastmath={"reassoc"}))


def exact_kernel(function: F) -> F:
    """A kernel whose arithmetic must stay in the order written."""
    return cast(F, Kernel(function, fastmath={"contract"}, forceinline=True))


@kernel
def _nothing() -> None:
    pass


def load_meanwhile() -> None:
    """Load Numba beside work that needs none, such as the first scan."""
    if "compiled" not in vars(_nothing):
        threading.Thread(target=_nothing, name="dlr-numba").start()
