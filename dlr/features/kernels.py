"""Inner loops of encoding: counting edges, hashing text, and finding labels in a vocabulary."""

from __future__ import annotations

import numpy as np

from dlr.arrays import Floats, Ints
from dlr.compiled import kernel

_RUN = 1024  # values that stay in the first-level cache while every edge goes over them


@kernel
def count_edges(values: Floats, edges: Floats, missing: int, out: Ints) -> None:
    """How many edges each value reaches. Unlike a binary search, this vectorises."""
    counts = np.empty(_RUN, np.int32)
    for low in range(0, len(values), _RUN):
        run = values[low : low + _RUN]
        counts[:] = 0
        for e in range(0, len(edges), 4):  # the caller pads the edges with NaN to a multiple
            a, b, c, d = edges[e], edges[e + 1], edges[e + 2], edges[e + 3]
            for i in range(len(run)):
                x = run[i]
                counts[i] += (x >= a) + (x >= b) + (x >= c) + (x >= d)
        codes = out[low : low + _RUN]
        for i in range(len(run)):
            codes[i] = counts[i] if run[i] == run[i] else missing


@kernel
def hash_texts(offsets: Ints, data: Ints, out: Ints) -> None:
    """64-bit FNV-1a of each text's UTF-8. Stored models depend on it: never change it."""
    for i in range(len(out)):
        state = np.uint64(0xCBF29CE484222325)
        for j in range(offsets[i], offsets[i + 1]):
            state = (state ^ np.uint64(data[j])) * np.uint64(0x100000001B3)
        out[i] = state


@kernel
def fill_table(homes: Ints, table: Ints) -> None:
    """Open addressing: entry i goes in the first free slot from its home."""
    for i in range(len(homes)):
        slot = homes[i]
        while table[slot] >= 0:
            slot = (slot + 1) & (len(table) - 1)
        table[slot] = i


@kernel
def search_table(
    table: Ints, offsets: Ints, data: Ints, homes: Ints, key_offsets: Ints, key_data: Ints
) -> None:
    """Replace each key's home by the number of the entry with the same bytes, or by -1."""
    for i in range(len(homes)):
        slot, start, size = homes[i], key_offsets[i], key_offsets[i + 1] - key_offsets[i]
        while table[slot] >= 0:
            at, same = offsets[table[slot]], 0
            if offsets[table[slot] + 1] - at == size:
                while same < size and data[at + same] == key_data[start + same]:
                    same += 1
                if same == size:
                    break
            slot = (slot + 1) & (len(table) - 1)
        homes[i] = table[slot]
