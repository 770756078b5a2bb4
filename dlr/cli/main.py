"""The process around the commands: start-up, signals and exit."""

from __future__ import annotations

import gc
import os
import signal
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import LazyLoader

from dlr.cli.commands import cli

_ONLY_NAMED = ("numpy.f2py", "numpy.testing")  # SciPy copies every name that NumPy has


class _Sparing:
    """Spares the command imports that libraries make for nothing: a fifth of a typical run."""

    @staticmethod
    def find_spec(name: str, path: Sequence[str] | None, *_: object) -> ModuleSpec | None:
        if name == "pandas":  # Arrow only asks whether a value is a frame, and there are none
            raise ModuleNotFoundError("the dlr command does not use pandas", name=name)
        if name in _ONLY_NAMED and (spec := PathFinder.find_spec(name, path)) and spec.loader:
            spec.loader = LazyLoader(spec.loader)
            return spec
        return None


def trim_start() -> None:
    sys.meta_path.insert(0, _Sparing())
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # they would only be started and parked
    gc.set_threshold(200_000)  # imports make many objects, and no garbage


def main() -> None:
    trim_start()
    if any(word.partition("=")[0] == "--workers" for word in sys.argv):
        from dlr.engine.processes import fork_workers_after

        fork_workers_after("dlr.cli.worker")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # clean up as for Ctrl-C
    try:
        cli(prog_name="dlr")
    finally:
        gc.freeze()  # spares the last collection
