"""Names for the NumPy arrays that cross package borders, and the one source of randomness."""

from __future__ import annotations

from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]


def or_ones(values: Floats | None, rows: int) -> Floats:
    """The ones are shared, since fresh memory takes longer to get than a pass takes to read it."""
    return _ones(rows.bit_length())[:rows] if values is None else values


@lru_cache(maxsize=2)
def _ones(bits: int) -> Floats:
    ones = np.ones(2**bits)
    ones.flags.writeable = False
    return ones


def scramble(numbers: NDArray[Any], seed: int) -> NDArray[np.uint64]:
    """A well-mixed 64-bit value for each number (the SplitMix64 finaliser).

    A row's draw then depends on its number and the seed alone, not on who reads it or when.
    """
    mixed = numbers.astype(np.uint64) + np.uint64((seed + 1) * 0x9E3779B97F4A7C15 % 2**64)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        mixed ^= mixed >> np.uint64(shift)
        mixed *= np.uint64(factor)
    return mixed ^ (mixed >> np.uint64(31))


def uniform(numbers: NDArray[Any], seed: int) -> Floats:
    """A draw from [0, 1) for each number."""
    return (scramble(numbers, seed) >> np.uint64(11)) * 2.0**-53


def stride(first: int, rows: int, every: int, turn: int, seed: int) -> Ints:
    """One row of each run of `every`, among rows `first` to `first + rows`, counted from `first`.

    Turns 0 to `every - 1` take each row once. Each run is rotated at random, so that a
    pattern in the rows can't fall in step with the stride.
    """
    runs = np.arange(first // every, (first + rows - 1) // every + 1)
    rotation = (scramble(runs, seed) % np.uint64(every)).astype(np.int64)
    chosen = runs * every + (rotation + turn) % every - first
    return chosen[(chosen >= 0) & (chosen < rows)]


def ordered_bits(bits: Ints) -> Ints:
    """Between a float's bits and an integer that sorts as the float does, in either direction."""
    limits = np.iinfo(bits.dtype)
    return np.asarray(bits ^ ((bits >> (limits.bits - 1)) & limits.max))
