"""Inner loops of encoding: counting edges, hashing text, and finding labels in a vocabulary."""

from __future__ import annotations

import numpy as np

from dlr.arrays import Floats, Ints
from dlr.compiled import kernel

CELL_BITS = 15  # sign, exponent, and 6 bits more: a cell is 2% of its distance from the middle
_ONE, _TOP = np.uint64(1), np.uint64(2**64 - 2**32)
_RUN = 256  # keys at a time


@kernel
def cell_of(value: float, middle: float) -> int:
    """Rises with the value: the first bits of its distance from the middle, as a float32."""
    bits = np.float32(value - middle).view(np.int32)
    return np.uint32(bits ^ ((bits >> 31) | np.int32(-(2**31)))) >> np.uint32(32 - CELL_BITS)  # type: ignore[return-value]


@kernel
def guide_to(edges: Floats, middle: float, guide: Ints) -> None:
    """For each cell, how many edges lie in lower cells."""
    for edge in edges:
        guide[cell_of(edge, middle) + 1] += 1
    for cell in range(1, len(guide)):
        guide[cell] += guide[cell - 1]


@kernel
def count_edges(
    values: Floats, edges: Floats, middle: float, guide: Ints, missing: int, out: Ints
) -> None:
    """How many edges each value reaches. They end in NaN, which no value does.

    The guide leaves one comparison to make, whatever the number of edges; seldom more.
    """
    for i in range(len(values)):
        x = values[i]
        code = np.uint64(guide[cell_of(x, middle)])
        code += np.uint64(x >= edges[code])
        while x >= edges[code]:
            code += np.uint64(1)
        out[i] = code if x == x else np.uint64(missing)


@kernel
def hash_texts(offsets: Ints, data: Ints, out: Ints) -> None:
    """64-bit FNV-1a of each text's UTF-8. Stored models depend on it: never change it."""
    for i in range(len(out)):
        state = np.uint64(0xCBF29CE484222325)
        for j in range(offsets[i], offsets[i + 1]):
            state = (state ^ np.uint64(data[j])) * np.uint64(0x100000001B3)
        out[i] = state


@kernel
def first_bytes(offsets: Ints, data: Ints, out: Ints) -> None:
    """Each text's first eight bytes, as a number that sorts as they do."""
    for i in range(len(out)):
        word = np.uint64(0)
        for j in range(offsets[i], offsets[i] + 8):
            word = word << np.uint64(8) | np.uint64(data[j] if j < offsets[i + 1] else 0)
        out[i] = word


@kernel
def mark(codes: Ints, out: Ints) -> None:
    for code in codes:
        out[np.uint32(code)] = 1


@kernel
def fill_table(hashes: Ints, table: Ints) -> None:
    """Open addressing. A slot has the top half of a hash, and its entry's number from 1."""
    last = np.uint64(len(table) - 1)
    for i in range(len(hashes)):
        slot = hashes[i] & last
        while table[slot]:
            slot = (slot + _ONE) & last
        table[slot] = hashes[i] & _TOP | np.uint64(i + 1)


@kernel
def search_table(
    table: Ints, offsets: Ints, data: Ints, hashes: Ints, key_offsets: Ints, keys: Ints, out: Ints
) -> None:
    """For each key, the number of the entry with the same bytes, or -1.

    The first two loops only bring likely entries into the cache, with many reads under way at once.
    """
    last = np.uint64(len(table) - 1)
    for low in range(0, len(out), _RUN):
        run = range(low, min(low + _RUN, len(out)))
        for i in run:
            out[i] = np.int64(table[hashes[i] & last] & ~_TOP) - 1
        for i in run:
            if out[i] >= 0 and offsets[out[i]] < len(data):
                out[i] = data[offsets[out[i]]]
        for i in run:
            slot, start = hashes[i] & last, key_offsets[i]
            size = key_offsets[i + 1] - start
            while table[slot]:
                entry, same = (table[slot] & ~_TOP) - _ONE, 0
                if not (table[slot] ^ hashes[i]) & _TOP:
                    at = offsets[entry]
                    if offsets[entry + _ONE] - at == size:
                        while same < size and data[at + same] == keys[start + same]:
                            same += 1
                        if same == size:
                            break
                slot = (slot + _ONE) & last
            out[i] = np.int64(table[slot] & ~_TOP) - 1
