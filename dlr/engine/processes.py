"""How the processes of a local cluster are started."""

from __future__ import annotations

import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from multiprocessing import forkserver, resource_tracker


def fork_workers_after(module: str) -> None:
    """Have one process import this, starting now, and fork all later workers from it.

    The libraries then load once, and while the driver loads its own. It changes the whole process,
    so it is for the command alone.
    """
    if sys.platform != "linux":  # elsewhere, system libraries don't survive a fork
        return
    # The new process must import what this one would, and nothing from the working folder.
    os.environ.update(PYTHONSAFEPATH="1", PYTHONPATH=os.pathsep.join(sys.path))
    forkserver.set_forkserver_preload([module])
    with suppress(OSError), ctrl_c_withheld():  # such as a TMPDIR too long for a socket's name
        forkserver.ensure_running()
        os.environ.setdefault("DASK_DISTRIBUTED__WORKER__MULTIPROCESSING_METHOD", "forkserver")


@contextmanager
def ctrl_c_withheld() -> Iterator[None]:
    """Threads and processes started meanwhile never get it; this thread gets it afterwards.

    A terminal sends Ctrl-C to workers too. Each would print a traceback, and be restarted.
    """
    if sys.platform == "win32":
        yield
        return
    resource_tracker.ensure_running()  # starting it later would lift the block
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
