"""From a batch of rows to a block, in the block's own codes."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from dlr.arrays import Floats, Ints
from dlr.blocks.block import Block
from dlr.blocks.rows import Response, product
from dlr.data.fragments import Batch, Fragment, Reading
from dlr.features.assembly import assembled, narrowed
from dlr.features.days import days
from dlr.features.target import Target, sampled
from dlr.features.term import Piece, Term

_BANDED_ROWS, _BANDED_CODES = 2**20, 2**26  # bound the codes that wait for the last columns


@dataclass(frozen=True)
class Encoded:
    """What the cache holds. It depends on no other block, and on nothing that a fit learns."""

    block: Block
    keys: tuple[tuple[int, pa.Array], ...]  # after the intercept: a term's number, and its keys
    response: Response
    first: int = 0
    skipped: int = 0  # rows with no target, or no weight
    unsampled: int = 0  # negative rows that sampling left out
    days: Ints | None = None  # of each row, or just one for all
    counts: Floats | None = None  # rows in each column, where they were counted for keeping
    profile: Any = None  # what nightly runs count once, and keep with the block

    def runs(self) -> Iterator[tuple[int, pa.Array, slice]]:
        """Each term's number and keys, with their columns in the block."""
        start = 1
        for term, keys in self.keys:
            yield term, keys, slice(start, start + len(keys))
            start += len(keys)


@dataclass(frozen=True)
class Emphasis:
    """Weights that are applied in each pass, and so leave cached blocks as they are."""

    of_class: tuple[float, ...] = ()
    half_life: float | None = None
    last_day: int = 0

    def response(self, encoded: Encoded) -> Response:
        of_class = np.array(self.of_class)[encoded.response.y] if self.of_class else None
        decay: Floats | None = None
        if self.half_life and encoded.days is not None:
            decay = 0.5 ** ((self.last_day - encoded.days) / self.half_life)
            decay = np.broadcast_to(decay, encoded.block.rows).copy()
        return replace(encoded.response, emphasis=product(of_class, decay))


@dataclass(frozen=True)
class Encoder:
    terms: tuple[Term, ...]
    target: Target
    negatives: float | None = None  # the share of them to keep
    seed: int = 0
    day: str | None = None  # the column that dates the rows

    @property
    def columns(self) -> list[str]:
        return self.columns_for(range(len(self.terms)))

    def columns_for(self, numbers: Iterable[int]) -> list[str]:
        own = columns_of([self.terms[number] for number in numbers])
        return list(dict.fromkeys([*own, *self.target.columns, *filter(None, [self.day])]))

    def bands(self, fragment: Fragment) -> tuple[list[Sequence[int]], list[int]]:
        """Terms to encode a few at a time, since codes take less than readers; and the rest."""
        terms = self.terms
        crossed = set(columns_of([term for term in terms if len(term.columns) > 1]))
        alone = [n for n, t in enumerate(terms) if t.one_hot and t.columns[0] not in crossed]
        if fragment.rows > _BANDED_ROWS or fragment.rows * len(alone) > _BANDED_CODES:
            alone = []
        *bands, _ = fragment.bands(alone)
        return bands, sorted(set(range(len(terms))).difference(*bands))

    def kept(self, batch: Batch) -> tuple[Batch, int]:
        """The rows to fit on, and how many were usable before sampling."""
        kept = self.target.usable(batch)
        usable = kept.table.num_rows
        if self.negatives:
            kept = sampled(kept, self.target.response(kept), self.negatives, self.seed)
        return kept, usable

    def __call__(self, batch: Batch, ready: Mapping[int, list[Piece]]) -> Encoded:
        """`ready` has the pieces of terms that are already encoded, by their numbers."""
        kept, usable = self.kept(batch)
        response, rows = self.target.response(kept), kept.table.num_rows
        pieces = [ready.get(number) or term.encode(kept) for number, term in enumerate(self.terms)]
        block, keys = assembled(pieces, rows, for_passes=True)
        skipped = batch.table.num_rows - usable
        dates = None
        if self.day:
            dates = np.asarray(days(kept.table[self.day], self.day))
            dates = dates[:1].copy() if (dates == dates[:1]).all() else dates
        return Encoded(block, keys, response, batch.first, skipped, usable - rows, dates)


def encode_fragment(encoder: Encoder, reading: Reading, fragment: Fragment) -> Iterator[Encoded]:
    terms, (bands, rest) = encoder.terms, encoder.bands(fragment)
    ready: deque[dict[int, list[Piece]]] = deque({} for _ in fragment.sizes(reading))

    def encode_band(band: Sequence[int]) -> None:
        batches = fragment.batches(reading.only(encoder.columns_for(band)))
        for own, (kept, _) in zip(ready, map(encoder.kept, batches), strict=True):
            own |= {n: [narrowed(piece) for piece in terms[n].encode(kept)] for n in band}

    reading.over_bands(encode_band, bands)
    batches = fragment.batches(reading.only(encoder.columns_for(rest)))
    return map(encoder, batches, (ready.popleft() for _ in range(len(ready))))


def columns_of(terms: Sequence[Term]) -> list[str]:
    return list(dict.fromkeys(column for term in terms for column in term.columns))
