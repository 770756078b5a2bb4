"""Wall time and peak resident memory of a command and every process that it starts."""

import os
import resource
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import psutil

SAMPLE_SECONDS = 0.05  # walking the process tree more often would take CPU from the command
MAXRSS_UNIT = 1 if sys.platform == "darwin" else 1024  # bytes in one unit of ru_maxrss


@dataclass(frozen=True)
class Measurement:
    started: float  # by time.time(), which other processes can compare with
    seconds: float
    peak_bytes: int
    status: int
    timed_out: bool
    stdout: str
    stderr: str


def measure(command: Sequence[str], time_limit: float | None = None) -> Measurement:
    """Run the command to its end, or kill it and its descendants after `time_limit` seconds."""
    # Files rather than pipes, which would stall a talkative command once they filled.
    with tempfile.TemporaryFile("w+") as stdout, tempfile.TemporaryFile("w+") as stderr:
        started, clock = time.time(), time.perf_counter()
        child = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=stdout, stderr=stderr)
        watcher = _Watcher(psutil.Process(child.pid), time_limit)
        watcher.start()
        try:
            _, status, usage = os.wait4(child.pid, 0)
            seconds = time.perf_counter() - clock
        except BaseException:
            watcher.kill_tree()
            raise
        finally:
            watcher.finish()
        child.returncode = os.waitstatus_to_exitcode(status)
        stdout.seek(0)
        stderr.seek(0)
        # The kernel's mark is exact but covers one process; samples cover all but miss spikes.
        # The mark starts at this process's own, so only a higher one says anything of the child.
        mark = usage.ru_maxrss * MAXRSS_UNIT
        peak = max(watcher.peak_bytes, mark if mark > own_peak_bytes() else 0)
        return Measurement(
            started=started,
            seconds=seconds,
            peak_bytes=peak,
            status=child.returncode,
            timed_out=watcher.timed_out,
            stdout=stdout.read(),
            stderr=stderr.read(),
        )


def own_peak_bytes() -> int:
    """The most resident memory that the calling process has had so far."""
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * MAXRSS_UNIT


class _Watcher(threading.Thread):
    """Samples a process tree's memory and enforces its time limit."""

    def __init__(self, root: psutil.Process, time_limit: float | None) -> None:
        super().__init__(daemon=True)
        self.peak_bytes = 0
        self.timed_out = False
        self._root = root
        self._deadline = float("inf") if time_limit is None else time.monotonic() + time_limit
        self._finished = threading.Event()

    def run(self) -> None:
        while not self._finished.wait(SAMPLE_SECONDS):
            self.peak_bytes = max(self.peak_bytes, self._resident_bytes())
            if time.monotonic() > self._deadline:
                self.timed_out = True
                self.kill_tree()

    def finish(self) -> None:
        self._finished.set()
        self.join()

    def kill_tree(self) -> None:
        for process in self._tree():
            with suppress(psutil.Error):
                process.kill()

    def _resident_bytes(self) -> int:
        total = 0
        for process in self._tree():
            with suppress(psutil.Error):  # it may have ended since it was listed
                total += process.memory_info().rss
        return total

    def _tree(self) -> list[psutil.Process]:
        try:
            return [self._root, *self._root.children(recursive=True)]
        except psutil.Error:
            return []
