"""The process around the commands: start-up, signals and exit."""

from __future__ import annotations

import gc
import os
import signal
import sys

from dlr.cli.commands import cli


class _WithoutPandas:
    """Arrow imports pandas when it is installed, only to ask whether a value is a frame.

    The command has no frames, and that import is a tenth of a typical run.
    """

    @staticmethod
    def find_spec(name: str, *_: object) -> None:
        if name == "pandas":
            raise ModuleNotFoundError("the dlr command does not use pandas", name=name)


def main() -> None:
    sys.meta_path.insert(0, _WithoutPandas())
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # they would only be started and parked
    gc.set_threshold(200_000)  # imports make many objects, and no garbage
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # clean up as for Ctrl-C
    try:
        cli(prog_name="dlr")
    finally:
        gc.freeze()  # spares the last collection
