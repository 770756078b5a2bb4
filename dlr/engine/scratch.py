"""A temporary folder that goes away even when this process is killed."""

from __future__ import annotations

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from dlr.data.storage import failing_as

# Its input ends when this process does. Dying workers may still write, so it sweeps again.
_SWEEPER = """
import shutil, sys, time
sys.stdin.read()
for pause in (0, 2):
    time.sleep(pause)
    shutil.rmtree(sys.argv[1], ignore_errors=True)
"""


@contextmanager
def scratch_in(parent: str | None) -> Iterator[Path]:
    with ExitStack() as stack:
        with failing_as(f"the cache folder {parent or tempfile.gettempdir()}"):
            if parent:
                Path(parent).mkdir(parents=True, exist_ok=True)
            folder = tempfile.TemporaryDirectory(prefix="dlr-", dir=parent)
            sweeper = subprocess.Popen(
                [sys.executable, "-I", "-S", "-c", _SWEEPER, folder.name],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,  # out of reach of signals to the whole job
            )
        stack.enter_context(sweeper)
        stack.callback(sweeper.kill)
        yield Path(stack.enter_context(folder))
