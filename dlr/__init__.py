"""Distributed, out-of-core logistic regression and GLMs on Dask."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

from dlr.errors import ConvergenceWarning, Error, InputError, RunError

if TYPE_CHECKING:
    from dlr.api import Model, design, evaluate, load, predict, train

__version__ = "0.1.0"
__all__ = [
    "ConvergenceWarning",
    "Error",
    "InputError",
    "Model",
    "RunError",
    "design",
    "evaluate",
    "load",
    "predict",
    "train",
]


def __getattr__(name: str) -> Any:
    """Loaded on first use, so that `dlr --help` need not wait for Numba."""
    if name in __all__:
        return getattr(import_module("dlr.api"), name)
    raise AttributeError(f"module 'dlr' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
