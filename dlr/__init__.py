"""Distributed, out-of-core logistic regression and GLMs on Dask."""

from __future__ import annotations

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from dlr.errors import ConvergenceWarning, Error, InputError, RunError

if TYPE_CHECKING:
    from dlr.api import Model, design, evaluate, history, load, predict, retrain, rollback, train
    from dlr.estimators import GLM, LogisticRegression

__version__ = "0.2.0"
__all__ = [
    "GLM",
    "ConvergenceWarning",
    "Error",
    "InputError",
    "LogisticRegression",
    "Model",
    "RunError",
    "design",
    "evaluate",
    "history",
    "load",
    "predict",
    "retrain",
    "rollback",
    "train",
]


def __getattr__(name: str) -> Any:
    """Loaded on first use, so that `dlr --help` need not wait for NumPy and Arrow."""
    if name in ("GLM", "LogisticRegression"):
        if find_spec("sklearn") is None:
            raise ImportError(f"dlr.{name} needs scikit-learn; install it with pip")
        return getattr(import_module("dlr.estimators"), name)
    if name in __all__:
        return getattr(import_module("dlr.api"), name)
    raise AttributeError(f"module 'dlr' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
