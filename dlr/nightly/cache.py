"""Blocks that are kept from night to night, in files named by everything that they depend on."""

from __future__ import annotations

import hashlib
import json
import os
import pickle
import stat
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from dlr.data.fragments import Fragment
from dlr.data.storage import Location, failing_as, staged
from dlr.engine.store import frames_of, map_frames, write_frames
from dlr.errors import RunError
from dlr.features.encoder import Encoded

_TRAILER = 8  # bytes that say where the list of frames begins


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]


@dataclass(frozen=True)
class Cached:
    """Wraps the encoding of a fragment. It runs wherever the blocks are needed."""

    encode: Callable[[Fragment], Iterator[Encoded]]
    folder: str
    entries: dict[int, tuple[str, int]]  # by a fragment's `first`: its key, and how many blocks
    keep: frozenset[str]  # the keys of the whole window

    def __call__(self, fragment: Fragment) -> Iterator[Encoded]:
        key, count = self.entries[fragment.first]
        _require_private(self.folder)
        _tidy(self.folder, self.keep)
        paths = [Path(self.folder, f"{key}-{part}.block") for part in range(count)]
        found = [encoded for encoded in map(_read, paths) if encoded is not None]
        if len(found) == count:
            while found:  # a map that is still held counts as resident memory
                yield found.pop(0)
            return
        for path, encoded in zip(paths, self.encode(fragment), strict=True):
            _write(path, encoded)
            yield encoded


def _require_private(folder: str) -> None:
    """Blocks are pickles, so whoever can write them can run code as this user."""
    with failing_as(f"the cache folder {folder}"):
        Path(folder).mkdir(mode=0o700, parents=True, exist_ok=True)
        found = Path(folder).stat()
    if not hasattr(os, "geteuid"):
        return
    if found.st_uid != os.geteuid():
        raise RunError(f"the cache folder {folder} belongs to another user; choose another")
    if found.st_mode & (stat.S_IWGRP | stat.S_IWOTH):
        raise RunError(f"other users may write to the cache folder {folder}; remove it")


@lru_cache(maxsize=1)
def _tidy(folder: str, keep: frozenset[str]) -> None:
    with failing_as(f"the cache folder {folder}"):
        for path in Path(folder).iterdir():
            if path.name.lstrip(".").partition("-")[0] not in keep:
                path.unlink(missing_ok=True)


def _write(path: Path, encoded: Encoded) -> None:
    with staged(Location(str(path))) as draft, open(draft.path, "wb") as file:
        sizes = json.dumps(write_frames(file, frames_of(encoded))).encode()
        file.write(sizes + file.tell().to_bytes(_TRAILER))


def _read(path: Path) -> Encoded | None:
    """One that is absent or damaged is simply encoded again."""
    with (
        suppress(OSError, ValueError, EOFError, OverflowError, pickle.UnpicklingError),
        path.open("rb") as file,
    ):
        end = file.seek(-_TRAILER, os.SEEK_END)
        start = file.seek(int.from_bytes(file.read()))
        return map_frames(file, 0, json.loads(file.read(end - start)))
    return None
