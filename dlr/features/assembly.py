"""From the pieces that terms make of some rows to one block."""

from __future__ import annotations

from collections import deque
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import scipy

from dlr.blocks.block import Block
from dlr.blocks.parts import (
    PAIRED_CELLS,
    PAIRED_ROWS,
    Dense,
    Paired,
    Part,
    Sparse,
    code_type,
    one_hot,
    paired,
)
from dlr.features.term import Coded, Items, Piece, Values


def assembled(
    of_terms: Sequence[list[Piece]], rows: int, for_passes: bool = False
) -> tuple[Block, tuple[tuple[int, pa.Array], ...]]:
    """Pieces that are stored alike share a part, so that one kernel call covers them all.

    Pairing pays only in a block that many passes use.
    """
    pieces = [(number, piece) for number, own in enumerate(of_terms) for piece in own]
    pairs = _pairs(pieces) if for_passes and rows >= PAIRED_ROWS else []
    alike: dict[tuple[type, Any], list[tuple[int, Any]]] = {}
    for turn, place in enumerate(dict.fromkeys([*pairs, *range(len(pieces))])):
        piece = pieces[place][1]
        storage = (Paired, None) if turn < len(pairs) else (type(piece), _storage(piece))
        alike.setdefault(storage, []).append(pieces[place])
    parts = tuple(_PARTS[kind]([p for _, p in pieces]) for (kind, _), pieces in alike.items())
    keys = tuple((number, piece.keys) for pieces in alike.values() for number, piece in pieces)
    return Block(rows, parts), keys


def narrowed(piece: Piece) -> Piece:
    """The piece in the type that a block will store it in."""
    if not isinstance(piece, Coded):
        return piece
    return replace(piece, codes=piece.codes.astype(_storage(piece), copy=False))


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
