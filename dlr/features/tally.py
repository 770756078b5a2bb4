"""Counts of levels that merge, in bounded memory."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from dlr.arrays import Floats, Ints

_PENDING = 8  # merging many lists at once hashes each label fewer times than merging in pairs


@dataclass(frozen=True)
class Tally:
    """Past its capacity it keeps the commonest keys, and their counts become lower bounds."""

    pieces: tuple[tuple[pa.Array, Floats], ...]  # keys, and their (rows, weight)
    capacity: int
    exact: bool = True

    @staticmethod
    def of(keys: pa.Array, sums: Floats, capacity: int) -> Tally:
        used = sums[0] > 0
        if keys.null_count:
            used &= keys.is_valid().to_numpy(zero_copy_only=False)
        # The keys are always copied, or they would keep a mapped block resident.
        piece = (
            (pa.concat_arrays([keys]), sums) if used.all() else (keys.filter(used), sums[:, used])
        )
        return Tally((piece,), capacity)

    def __add__(self, other: Tally) -> Tally:
        both = Tally(self.pieces + other.pieces, self.capacity, self.exact and other.exact)
        full = sum(len(keys) for keys, _ in both.pieces) > self.capacity
        return both.merged() if full or len(both.pieces) > _PENDING else both

    @property
    def nbytes(self) -> int:
        return sum(keys.nbytes + sums.nbytes for keys, sums in self.pieces)

    @property
    def keys(self) -> pa.Array:
        """Of a merged tally, like `rows` and `weight`."""
        return self.pieces[0][0]

    @property
    def rows(self) -> Floats:
        return self.pieces[0][1][0]

    @property
    def weight(self) -> Floats:
        return self.pieces[0][1][1]

    def merged(self) -> Tally:
        coded = pa.concat_arrays([keys for keys, _ in self.pieces]).dictionary_encode()
        keys, places = coded.dictionary, coded.indices.to_numpy().astype(np.intp)
        counts = np.concatenate([sums for _, sums in self.pieces], axis=1)
        sums = np.array([np.bincount(places, row, len(keys)) for row in counts], float)
        if len(keys) <= self.capacity:
            return replace(self, pieces=((keys, sums),))
        kept = commonest(sums[0], self.capacity)
        return Tally(((keys.take(kept), sums[:, kept]),), self.capacity, exact=False)


def commonest(counts: Floats, most: int) -> Ints:
    """The places of the `most` largest, in order. Of equal ones, the earlier are taken."""
    if len(counts) <= most:
        return np.arange(len(counts))
    least = np.partition(counts, -most)[-most]
    chosen = counts > least
    chosen[np.flatnonzero(counts == least)[: most - chosen.sum()]] = True
    return np.flatnonzero(chosen)
