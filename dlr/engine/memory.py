"""Sharing the memory limit between the interpreter, tasks, the solver and the block cache."""

from __future__ import annotations

import ctypes
import operator
import os
import sys
from dataclasses import astuple, dataclass, replace
from pathlib import Path

from dlr.errors import NoRoom, size_text

PROCESS = 230e6  # Python with NumPy, SciPy, Arrow, LLVM and Dask loaded
_CGROUP_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")
_REUSED_BYTES = 16 << 20
_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3  # as <malloc.h> numbers them
_SLACK = 0.9  # allocators keep some of what is freed


def machine_memory() -> int:
    """What the machine has, or the container if that is less."""
    import psutil

    stated = (Path(path).read_text().strip() for path in _CGROUP_LIMITS if os.path.exists(path))
    return min([int(psutil.virtual_memory().total), *(int(x) for x in stated if x.isdigit())])


def reuse_freed_memory() -> None:
    """glibc hands freed arrays back to the system, which must then fault each page in again.

    Left alone, it raises these two limits in the same way as it meets large arrays, but Dask's
    workers are set never to.
    """
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        mallopt(_MMAP_THRESHOLD, _REUSED_BYTES)
        mallopt(_TRIM_THRESHOLD, 2 * _REUSED_BYTES)


@dataclass(frozen=True)
class Needs:
    """Bytes, besides the block cache."""

    task: float = 0  # while one task runs
    driver: float = 0
    each: float = 0  # in every process that runs tasks, such as vocabularies
    slack: float = 0  # more for each task, unless it keeps handing freed memory back

    @property
    def full_task(self) -> float:
        return self.task + self.slack

    def __add__(self, other: Needs) -> Needs:
        return Needs(*map(operator.add, astuple(self), astuple(other)))


NOTHING = Needs()


@dataclass(frozen=True)
class Budget:
    limit: float
    workers: int = 0  # processes that the limit covers besides the driver

    def spare(self, needs: Needs, threads: int = 1) -> float:
        """What is left for blocks, in all, with this many tasks at once."""
        fixed = PROCESS * (1 + self.workers) + needs.driver + needs.each * (1 + self.workers)
        return _SLACK * self.limit - fixed - needs.full_task * max(threads, self.workers)

    def threads(self, needs: Needs, wanted: int) -> int:
        room = self.spare(needs) // max(needs.full_task, 1)
        return int(max(1, min(wanted, 1 + room)))

    def most_spare(self, needs: Needs) -> float:
        return self.spare(replace(needs, slack=0))

    def least(self, needs: Needs) -> float:
        return self.limit - self.most_spare(needs) / _SLACK

    def require(self, needs: Needs, what: str, advice: str = "") -> None:
        if self.most_spare(needs) < 0:
            fewer = ", use fewer --workers" if self.workers > 1 else ""
            raise NoRoom(
                f"{what} needs about {size_text(1.01 * self.least(needs))} of memory, but the "
                f"limit is {size_text(self.limit)}; raise --memory-limit{fewer}{advice}"
            )
