"""From a batch of rows to a block, in the block's own codes."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import scipy

from dlr.arrays import Floats, Ints
from dlr.blocks.block import (
    PAIRED_ROWS,
    Block,
    Dense,
    Paired,
    Part,
    Sparse,
    code_type,
    one_hot,
    paired,
)
from dlr.blocks.kernels import PAIRED_CELLS
from dlr.blocks.rows import Response, product
from dlr.data.fragments import Batch, Fragment, Reading
from dlr.features.days import days
from dlr.features.target import Target, sampled
from dlr.features.term import Coded, Items, Piece, Term, Values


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
        return list(
            dict.fromkeys(
                [*columns_of(self.terms), *self.target.columns, *filter(None, [self.day])]
            )
        )

    def __call__(self, batch: Batch) -> Encoded:
        kept = self.target.usable(batch)
        usable, response = kept.table.num_rows, self.target.response(kept)
        if self.negatives:
            kept, response = sampled(kept, response, self.negatives, self.seed)
        block, keys = encode(self.terms, kept, for_passes=True)
        skipped = batch.table.num_rows - usable
        dates = None
        if self.day:
            dates = np.asarray(days(kept.table[self.day], self.day))
            dates = dates[:1].copy() if (dates == dates[:1]).all() else dates
        return Encoded(block, keys, response, batch.first, skipped, usable - block.rows, dates)


def encode_fragment(encoder: Encoder, reading: Reading, fragment: Fragment) -> Iterator[Encoded]:
    return map(encoder, fragment.batches(reading))


def columns_of(terms: Sequence[Term]) -> list[str]:
    return list(dict.fromkeys(column for term in terms for column in term.columns))


def encode(
    terms: Sequence[Term], batch: Batch, for_passes: bool = False
) -> tuple[Block, tuple[tuple[int, pa.Array], ...]]:
    """Pieces that are stored alike share a part, so that one kernel call covers them all.

    Pairing pays only in a block that many passes use.
    """
    pieces = [(number, piece) for number, term in enumerate(terms) for piece in term.encode(batch)]
    pairs = _pairs(pieces) if for_passes and batch.table.num_rows >= PAIRED_ROWS else []
    alike: dict[tuple[type, Any], list[tuple[int, Any]]] = {}
    for turn, place in enumerate(dict.fromkeys([*pairs, *range(len(pieces))])):
        piece = pieces[place][1]
        storage = (Paired, None) if turn < len(pairs) else (type(piece), _storage(piece))
        alike.setdefault(storage, []).append(pieces[place])
    parts = tuple(_PARTS[kind]([p for _, p in pieces]) for (kind, _), pieces in alike.items())
    keys = tuple((number, piece.keys) for pieces in alike.values() for number, piece in pieces)
    return Block(batch.table.num_rows, parts), keys


def _pairs(pieces: list[tuple[int, Piece]]) -> list[int]:
    """The places of those to pair, two by two: the fewest levels with the most that fit."""
    levels = {i: len(piece.keys) for i, (_, piece) in enumerate(pieces) if isinstance(piece, Coded)}
    waiting = deque(sorted((i for i in levels if levels[i] <= 2**8), key=levels.__getitem__))
    pairs: list[int] = []
    while len(waiting) > 1:
        most = waiting.pop()
        if levels[most] * levels[waiting[0]] <= PAIRED_CELLS:
            pairs += waiting.popleft(), most
    return pairs


def _storage(piece: Piece) -> Any:
    if isinstance(piece, Values):
        return piece.values.dtype
    return code_type(len(piece.keys)) if isinstance(piece, Coded) else None


def _one_hot(pieces: list[Coded]) -> Part:
    return one_hot([piece.codes for piece in pieces], [len(piece.keys) for piece in pieces])


def _paired(pieces: list[Coded]) -> Part:
    return paired([piece.codes for piece in pieces], [len(piece.keys) for piece in pieces])


def _dense(pieces: list[Values]) -> Part:
    return Dense(np.stack([piece.values for piece in pieces]))


def _sparse(pieces: list[Items]) -> Part:
    return Sparse(scipy.sparse.hstack([piece.matrix for piece in pieces], format="csr"))


_PARTS: dict[type, Any] = {Coded: _one_hot, Paired: _paired, Values: _dense, Items: _sparse}
