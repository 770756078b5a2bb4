"""The one way that inner loops are compiled.

Numba turns a kernel into machine code once, and later processes load that without Numba, whose
own start takes as long as fitting a million rows.
"""

from __future__ import annotations

import ctypes
import struct
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numpy as np

F = TypeVar("F", bound=Callable[..., Any])
_ENTRY = ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_char_p)
_lock = threading.Lock()


class Kernel:
    """Takes arrays, whole numbers and floats, and may return a float. It runs without the GIL.

    It can't allocate or raise, and its callees must be in its file, or their changes go unseen.
    """

    def __init__(self, function: Callable[..., Any], exact: bool) -> None:
        self.function, self.exact = function, exact
        self._source = Path(function.__code__.co_filename).read_bytes()  # as it was imported
        self._entries: dict[tuple[Any, ...], Any] = {}

    @property
    def _numba_type_(self) -> Any:
        """Lets one kernel call another."""
        from dlr.compiled.build import jitted

        return jitted(self.function, self.exact)._numba_type_

    def __call__(self, *arguments: Any) -> float:
        kinds: list[Any] = []
        words: list[Any] = []
        for value in arguments:
            if isinstance(value, np.ndarray):
                kinds.append((value.dtype, value.ndim, value.flags.c_contiguous))
                words += (value.ctypes.data, *value.shape, *value.strides)
            else:
                kinds.append("float64" if isinstance(value, float) else "int64")
                words.append(value)
        key = tuple(kinds)
        entry, packing = self._entries.get(key) or self._load(key, words)
        return entry(packing.pack(*words))

    def _load(self, kinds: tuple[Any, ...], words: list[Any]) -> Any:
        from dlr.compiled.cache import address_of

        with _lock:
            if kinds not in self._entries:
                entry = _ENTRY(address_of(self.function, self.exact, kinds, self._source))
                codes = "".join("d" if isinstance(word, float) else "q" for word in words)
                self._entries[kinds] = entry, struct.Struct(codes)
            return self._entries[kinds]


def kernel(function: F) -> F:
    return cast(F, Kernel(function, exact=False))


def exact_kernel(function: F) -> F:
    """A kernel whose arithmetic must stay in the order written."""
    return cast(F, Kernel(function, exact=True))
