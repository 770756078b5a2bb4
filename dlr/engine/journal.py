"""Checkpoints, as a journal of every pass's result.

Solvers are deterministic, so replaying the journal brings any of them back to the very state
that it had, and none needs code of its own for that.
"""

from __future__ import annotations

import io
import json
import os
import pickle
import struct
import time
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np
from filelock import FileLock, Timeout

from dlr import progress
from dlr.data.storage import failing_as, locate
from dlr.errors import InputError, RunError, listed
from dlr.glm.partial import Sums
from dlr.glm.sums import BlockSum

_HEAD = struct.Struct("<IIQ")  # checksums of the question and of the answer; the answer's size
_SYNC_SECONDS = 5


class Journal:
    def __init__(self, file: IO[bytes], folder: Path) -> None:
        self.file, self.place = file, f"the checkpoint in {folder}"
        self.replayed, self.live, self.synced = 0, False, time.monotonic()

    def through(self, function: BlockSum, compute: Callable[[], Sums]) -> Sums:
        question = _checksum(function)
        if not self.live:
            with failing_as(self.place):
                if (known := self._replay(question)) is not None:
                    return known
            self.live = True
        answer, body = compute(), io.BytesIO()
        np.savez(body, *answer.arrays)
        content = body.getbuffer()
        with failing_as(self.place):
            self.file.write(_HEAD.pack(question, zlib.crc32(content), len(content)))
            self.file.write(content)
            self.file.flush()
            if time.monotonic() - self.synced > _SYNC_SECONDS:
                os.fsync(self.file.fileno())
                self.synced = time.monotonic()
        return answer

    def _replay(self, question: int) -> Sums | None:
        """An entry that is torn, or that answers another question, is cut off with all after it."""
        start, head = self.file.tell(), self.file.read(_HEAD.size)
        if len(head) == _HEAD.size:
            asked, checksum, size = _HEAD.unpack(head)
            whole = asked == question and start + size < os.fstat(self.file.fileno()).st_size
            if whole and zlib.crc32(content := self.file.read(size)) == checksum:
                if not self.replayed:
                    progress.current().note(f"resuming from {self.place}")
                self.replayed += 1
                return Sums(tuple(np.load(io.BytesIO(content), allow_pickle=False).values()))
        self.file.truncate(self.file.seek(start))
        return None


def _checksum(function: BlockSum) -> int:
    pickler = pickle.Pickler(content := io.BytesIO(), protocol=5)
    pickler.fast = True  # no back references, which would depend on which objects are shared
    pickler.dump(function)
    return zlib.crc32(content.getbuffer())


@contextmanager
def journal_in(address: str, data: dict[str, Any], settings: dict[str, Any]) -> Iterator[Journal]:
    location = locate(address)
    if location.root:
        raise InputError("--checkpoint must be a folder on the driver's own or mounted disk")
    folder, identity = Path(location.path), location / "checkpoint.json"
    with failing_as(location):
        folder.mkdir(parents=True, exist_ok=True)
        try:
            lock = FileLock(folder / "lock").acquire(timeout=0)
        except Timeout:
            raise RunError(f"another run is using the checkpoint in {location}") from None
    with lock:
        if identity.exists():
            _refuse_other(identity.read(), data, settings, str(location))
        else:
            with failing_as(location):
                (folder / "passes.journal").write_bytes(b"")
            identity.write(json.dumps({"data": data, "settings": settings}).encode())
        with failing_as(location):
            file = open(folder / "passes.journal", "a+b")  # noqa: SIM115
            file.seek(0)
        try:
            yield Journal(file, folder)
        finally:
            with failing_as(location):
                file.close()


def _refuse_other(
    stored: bytes, data: dict[str, Any], settings: dict[str, Any], where: str
) -> None:
    try:
        old = json.loads(stored)
        changed = [name for name, value in settings.items() if old["settings"].get(name) != value]
        other = (
            "other data"
            if old["data"] != data
            else changed and f"other settings ({listed(changed)})"
        )
    except (ValueError, LookupError, TypeError, AttributeError):
        other = "something else"
    if other:
        raise InputError(
            f"the checkpoint in {where} is of {other}; remove it, or name another folder"
        )
