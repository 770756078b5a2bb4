"""cross() and hash(): terms made from the levels of other terms."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dlr.arrays import Ints
from dlr.data.fragments import Batch
from dlr.errors import InputError, counted
from dlr.features.term import Coded, Piece, Row, Term
from dlr.features.values import quote, quoted, renumbered
from dlr.features.vocabulary import Numbered, Vocabulary, hashes
from dlr.settings import STRENGTH, Kind, Settings, whole

MAX_PARTS = 8
MAX_BITS = 28
JOINT = " & "
_PART = r'"(?:[^"]|"")*"|[^&"]*'
_ORDERED_CELLS = 100_000  # nobody reads a longer table in order, and splitting labels takes time


@dataclass(frozen=True, kw_only=True)
class Cross(Term):
    """A cell's label joins those of its parts, quoting any that could be mistaken for two."""

    function = "cross"
    options: ClassVar[dict[str, Kind]] = Term.options | {"smooth": STRENGTH}

    smooth: float | None = None  # along each of its bins that has no strength of its own

    def resolved(self, type_of: Callable[[str], pa.DataType], settings: Settings) -> Term:
        parts = [p for part in self.parts for p in (part.parts if type(part) is Cross else [part])]
        if not 2 <= len(parts) <= MAX_PARTS:
            raise InputError(f"{self.name}: a cross takes from 2 to {MAX_PARTS} terms")
        for part in parts:
            if not part.one_hot or part.parts:
                raise InputError(f"{self.name}: can't cross {part.function}(); use bin() or cat()")
        return self.but(parts=tuple(parts))

    def coded(self, batch: Batch) -> Coded:
        first, *others = (part.coded(batch) for part in self.parts)
        codes, keys = first.codes, _delimited(first.keys)
        for other in others:
            across = max(1, len(other.keys))
            size = len(keys) * across
            cells: Ints = codes.astype(np.int32 if size < 2**31 else np.int64)
            cells *= across
            np.add(cells, other.codes, out=cells, casting="unsafe")
            codes, found = renumbered(cells, size)
            left, right = keys.take(found // across), _delimited(other.keys).take(found % across)
            keys = pc.binary_join_element_wise(left, right, JOINT)
        return Coded(codes, keys)

    def key(self, row: Row) -> str:
        names = (part.key(row) for part in self.parts)
        return JOINT.join(quote(name) if "&" in name or '"' in name else name for name in names)

    def split(self, labels: pa.Array) -> list[pa.Array]:
        """Each part's label in each cell; null in `(rare)`."""
        pattern = JOINT.join(f"(?P<p{i}>{_PART})" for i in range(len(self.parts)))
        return [_undelimited(p) for p in pc.extract_regex(labels, f"(?s)^{pattern}$").flatten()]

    def order(self, labels: pa.Array) -> Ints:
        if len(labels) > _ORDERED_CELLS:
            return super().order(labels)
        ranks = []
        for part, names in zip(self.parts, self.split(labels), strict=True):
            coded = names.dictionary_encode()
            ranks.append(np.argsort(part.order(coded.dictionary))[coded.indices.to_numpy()])
        return np.lexsort(ranks[::-1])

    def treatment(self, levels: int) -> str:
        return counted(levels, "cell")


def _delimited(labels: pa.Array) -> pa.Array:
    unclear = pc.or_(pc.match_substring(labels, "&"), pc.match_substring(labels, '"'))
    return pc.if_else(unclear, quoted(labels), labels) if pc.any(unclear).as_py() else labels


def _undelimited(labels: pa.Array) -> pa.Array:
    inner = pc.replace_substring(pc.utf8_slice_codeunits(labels, 1, -1), '""', '"')
    return pc.if_else(pc.starts_with(labels, '"'), inner, labels)


@dataclass(frozen=True, kw_only=True)
class Hash(Term):
    function = "hash"
    positional = ("bits",)
    options: ClassVar[dict[str, Kind]] = Term.options | {"bits": whole(1, MAX_BITS)}
    pools = False

    bits: int = 20

    @property
    def one_hot(self) -> bool:  # type: ignore[override]
        return self.parts[0].one_hot

    def resolved(self, type_of: Callable[[str], pa.DataType], settings: Settings) -> Term:
        if len(self.parts) != 1 or self.parts[0].function in ("num", "hash"):
            raise InputError(f"{self.name}: hash() takes one column, bin(), bag() or cross()")
        return self

    def encode(self, batch: Batch) -> list[Piece]:
        pieces = self.parts[0].encode(batch)
        return [replace(piece, keys=pa.array(self._buckets(piece.keys))) for piece in pieces]

    def encode_row(self, row: Row) -> list[tuple[Any, float]]:
        keys = [key for key, _ in self.parts[0].encode_row(row)]
        return [(bucket, 1.0) for bucket in self._buckets(pa.array(keys, pa.string()))]

    def _buckets(self, labels: pa.Array) -> Ints:
        return (hashes(labels) >> np.uint64(64 - self.bits)).astype(np.int32)

    def vocabulary(self, seen: pa.Array) -> Vocabulary:
        return Numbered(2**self.bits)

    def stored(self, labels: pa.Array) -> Vocabulary:
        return self.vocabulary(labels)

    def treatment(self, levels: int) -> str:
        return f"2^{math.log2(levels):.0f} buckets"
