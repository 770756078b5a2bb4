"""A process's block cache: in memory while it fits, and beyond that in a file."""

from __future__ import annotations

import mmap
import pickle
import tempfile
import threading
import weakref
from collections.abc import Hashable
from contextlib import suppress
from pathlib import Path
from typing import IO, Any, ClassVar

from dlr.data.storage import failing_as

_ALIGNMENT = 64
_COPIED = 1 << 14  # bytes


def frames_of(value: Any) -> list[memoryview]:
    """The pickle, and then each array's own memory, uncopied."""
    buffers: list[pickle.PickleBuffer] = []
    head = pickle.dumps(value, protocol=5, buffer_callback=buffers.append)
    return [memoryview(head), *(buffer.raw() for buffer in buffers)]


def write_frames(file: IO[bytes], frames: list[memoryview]) -> list[int]:
    for frame in frames:
        file.write(frame)
        file.write(bytes(-frame.nbytes % _ALIGNMENT))
    file.flush()
    return [frame.nbytes for frame in frames]


def map_frames(file: IO[bytes], offset: int, sizes: list[int]) -> Any:
    """The map lasts as long as the value. Held maps count as resident, so keep neither."""
    padded = [size + -size % _ALIGNMENT for size in sizes]
    # A private map, so that its arrays are writable like those in memory.
    view = memoryview(mmap.mmap(file.fileno(), sum(padded), access=mmap.ACCESS_COPY, offset=offset))
    frames = []
    for size, room in zip(sizes, padded, strict=True):
        # Results keep small arrays of a block, which must not keep all of it resident.
        frames.append(view[:size] if size > _COPIED else memoryview(bytearray(view[:size])))
        view = view[room:]
    return pickle.loads(frames[0], buffers=frames[1:])


class Store:
    """The file has no name, so the system removes it however the process ends.

    The budget covers all stores in the process, since runs may share a worker.
    """

    _all: ClassVar[weakref.WeakSet[Store]] = weakref.WeakSet()
    _lock = threading.RLock()

    def __init__(self, budget: float, folder: str | None) -> None:
        self.budget, self.folder = budget, folder
        self.resident = 0
        self.closed = False
        self._memory: dict[Hashable, tuple[Any, int]] = {}
        self._disk: dict[Hashable, tuple[int, list[int]]] = {}
        self._file: IO[bytes] | None = None
        self._writing = threading.Lock()
        self._locks: dict[Hashable, threading.Lock] = {}
        with Store._lock:
            Store._all.add(self)

    def __reduce__(self) -> tuple[Any, ...]:
        return Store, (0, None)  # in another process it starts empty, and fills from the recipes

    def lock(self, key: Hashable) -> threading.Lock:
        return self._locks.setdefault(key, threading.Lock())

    def get(self, key: Hashable) -> Any:
        if held := self._memory.get(key):
            return held[0]
        return (
            map_frames(self._file, *self._disk[key]) if self._file and key in self._disk else None
        )

    def put(self, key: Hashable, value: Any) -> None:
        frames = frames_of(value)
        size = sum(frame.nbytes for frame in frames)
        with Store._lock:
            if self.closed:
                return
            if sum(store.resident for store in Store._all) + size <= self.budget:
                self._memory[key] = value, size
                self.resident += size
                return
        self._spill(key, frames)

    def resize(self, budget: float) -> None:
        self.budget = budget
        while self._memory and self.resident > budget:
            key = next(reversed(self._memory))
            self._spill(key, frames_of(self._memory[key][0]))
            self.resident -= self._memory.pop(key)[1]

    def forget(self, token: str) -> None:
        """Drop the entries whose key begins with `token`. Their disk space lasts until `close`."""
        with Store._lock:
            for key in [key for key in (*self._memory, *self._disk) if key[0] == token]:  # type: ignore[index]
                self.resident -= self._memory.pop(key, (None, 0))[1]
                self._disk.pop(key, None)

    def _spill(self, key: Hashable, frames: list[memoryview]) -> None:
        place = f"the block cache in {self.folder or tempfile.gettempdir()} (see --cache-dir)"
        with self._writing, failing_as(place):
            if self._file is None:
                if self.folder:
                    Path(self.folder).mkdir(parents=True, exist_ok=True)
                self._file = tempfile.TemporaryFile(prefix="dlr-", dir=self.folder)  # noqa: SIM115
                self._discard = weakref.finalize(self, _discard, self._file)
            end = self._file.seek(0, 2)
            offset = self._file.seek(end + -end % mmap.ALLOCATIONGRANULARITY)
            self._disk[key] = offset, write_frames(self._file, frames)

    def close(self) -> None:
        with Store._lock, self._writing:
            self.closed, self.resident = True, 0
            self._memory.clear()
            self._disk.clear()
            if self._file:
                self._discard()


def _discard(file: IO[bytes]) -> None:
    with suppress(OSError):  # on a full disk, closing fails to write what nobody will read
        file.close()
