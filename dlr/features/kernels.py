"""Inner loops of encoding: counting edges, hashing text, and finding labels in a vocabulary."""

from __future__ import annotations

import numpy as np

from dlr.arrays import Floats, Ints
from dlr.compiled import kernel

CELL_BITS = 15  # sign, exponent, and 6 bits more: a cell is 2% of its distance from the middle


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
