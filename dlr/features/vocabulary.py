"""The levels that a term has in the model, and how to find a block's labels among them."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dlr.arrays import Ints, scramble
from dlr.features import kernels
from dlr.features.values import RARE

# Arrow builds its hash table anew for each search. Past this size a kept one of ours pays.
_KEPT_TABLE = 4096
_FEW_KEYS = 64  # a dict finds these in less time than one call to Arrow takes


class Vocabulary(Protocol):
    def __len__(self) -> int: ...

    @property
    def labels(self) -> pa.Array: ...

    @property
    def rare(self) -> int:
        """The place of `(rare)`, or -1."""

    def find(self, keys: pa.Array) -> Ints:
        """The place of each key, or -1."""

    def place(self, key: Any) -> int:
        """`find` for one key."""


@dataclass(frozen=True, eq=False)
class Labels:
    labels: pa.Array

    def __len__(self) -> int:
        return len(self.labels)

    def __reduce__(self) -> tuple[Any, ...]:
        return Labels, (pa.concat_arrays([self.labels]),)  # not the caches, nor a parent array

    @cached_property
    def rare(self) -> int:
        return len(self) - 1 if len(self) and self.labels[-1].as_py() == RARE else -1

    def find(self, keys: pa.Array) -> Ints:
        if len(self) <= _KEPT_TABLE and len(keys) <= _FEW_KEYS:
            return np.array([self._places.get(key, -1) for key in keys.to_pylist()], np.int64)
        if len(self) <= _KEPT_TABLE:
            return np.array(pc.index_in(keys, self.labels).fill_null(-1), np.int64)
        places, sought = np.empty(len(keys), np.int64), (hashes(keys), *_buffers(keys))
        kernels.search_table(self._table, *_buffers(self.labels), *sought, places)
        return places

    def place(self, key: Any) -> int:
        if len(self) <= _KEPT_TABLE:
            return self._places.get(key, -1)
        return int(self.find(pa.array([key], pa.string()))[0])

    @cached_property
    def _places(self) -> dict[str, int]:
        return {label: place for place, label in enumerate(self.labels.to_pylist())}

    @cached_property
    def _table(self) -> Ints:
        table = np.zeros(2 ** (3 * len(self) // 2).bit_length(), np.uint64)
        kernels.fill_table(hashes(self.labels), table)
        return table


@dataclass(frozen=True)
class Numbered:
    """Levels 0 to `size` - 1, whose keys are those numbers."""

    size: int
    rare = -1

    def __len__(self) -> int:
        return self.size

    @property
    def labels(self) -> pa.Array:
        return pa.arange(0, self.size).cast(pa.string())

    def find(self, keys: pa.Array) -> Ints:
        return np.array(keys, np.int64)

    def place(self, key: Any) -> int:
        return int(key)


def hashes(texts: pa.Array) -> Ints:
    out = np.empty(len(texts), np.uint64)
    kernels.hash_texts(*_buffers(texts), out)
    return scramble(out, seed=0)  # FNV's own low bits are weak


def sorting(texts: pa.Array) -> Ints:
    """The order of distinct texts. Most differ in their first bytes, and numbers sort faster."""
    if len(texts) <= _KEPT_TABLE:
        return pc.sort_indices(texts).to_numpy().astype(np.int64)
    starts = np.empty(len(texts), np.uint64)
    kernels.first_bytes(*_buffers(texts), starts)
    order = np.argsort(starts)
    same = np.diff(starts[order]) == 0
    tied = np.append(same, False) | np.append(False, same)
    order[tied] = order[tied][pc.sort_indices(texts.take(order[tied])).to_numpy()]
    return order


def _buffers(texts: pa.Array) -> tuple[Ints, Ints]:
    _, offsets, data = (memoryview(buffer or b"").toreadonly() for buffer in texts.buffers())
    return np.frombuffer(offsets, np.int32)[texts.offset :], np.frombuffer(data, np.uint8)
