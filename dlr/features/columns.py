"""The model's columns: the intercept, then each term's levels."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dlr.arrays import Floats, Ints
from dlr.blocks.rows import Response, Rows
from dlr.errors import InputError, closest
from dlr.features.encoder import Encoded
from dlr.features.numbers import SLOPE
from dlr.features.summary import Summary
from dlr.features.tally import Tally, commonest
from dlr.features.term import Term
from dlr.features.values import RARE
from dlr.features.vocabulary import Labels, Vocabulary


@dataclass(frozen=True, eq=False)
class Columns:
    """Past the last column, each term has a slot for what training never saw; then comes one
    slot for nothing at all. A fit ignores these slots, and scoring gives them their values."""

    terms: tuple[Term, ...]
    vocabularies: tuple[Vocabulary, ...]
    centres: dict[int, Floats]  # by term: the means of its first columns, which are plain numbers

    @cached_property
    def starts(self) -> list[int]:
        return np.cumsum([1, *map(len, self.vocabularies)]).tolist()

    @property
    def width(self) -> int:
        return self.starts[-1]

    @property
    def slots(self) -> int:
        return self.width + len(self.terms) + 1

    def span(self, term: int) -> slice:
        return slice(self.starts[term], self.starts[term + 1])

    def __iter__(self) -> Iterator[tuple[Term, Vocabulary, slice]]:
        return zip(
            self.terms, self.vocabularies, map(self.span, range(len(self.terms))), strict=True
        )

    def unseen(self, term: int) -> int:
        rare = self.vocabularies[term].rare
        return self.starts[term] + rare if rare >= 0 else self.width + term

    def all_centres(self) -> Floats:
        centres = np.zeros(self.width)
        for term, means in self.centres.items():
            centres[self.span(term)][: len(means)] = means
        return centres

    def place(self, encoded: Encoded, numbers: Sequence[int] | None = None) -> tuple[Ints, Floats]:
        """The slot and the centre of each of a block's columns.

        `numbers` maps the block's terms to these, where some were left out (-1) after encoding.
        """
        slots = np.full(encoded.block.width, self.slots - 1, np.int32)
        slots[0] = 0
        centres = np.zeros(encoded.block.width if self.centres else 0)
        for own, keys, run in encoded.runs():
            term = own if numbers is None else numbers[own]
            if term < 0:
                continue
            found = self.vocabularies[term].find(keys)
            slots[run] = np.where(found < 0, self.unseen(term), found + self.starts[term])
            if keys.null_count:
                slots[run][np.asarray(keys.is_null())] = self.slots - 1
            elif term in self.centres:
                centres[run] = self.centres[term]
        return slots, centres

    def without(self, dropped: set[int]) -> Columns:
        kept = [term for term in range(len(self.terms)) if term not in dropped]
        return Columns(
            tuple(self.terms[term] for term in kept),
            tuple(self.vocabularies[term] for term in kept),
            {new: self.centres[old] for new, old in enumerate(kept) if old in self.centres},
        )

    def table(self) -> pa.Table:
        """The name, term and level of each column."""
        names, levels = [pa.array(["intercept"])], [pa.nulls(1, pa.string())]
        for number, (term, vocabulary, _) in enumerate(self):
            labels = vocabulary.labels
            if number in self.centres:
                labels = pc.if_else(pc.equal(labels, SLOPE), None, labels)
            names.append(pc.binary_join_element_wise(term.name, labels, "=", null_handling="skip"))
            levels.append(labels)
        terms = pa.array(["intercept", *(term.name for term in self.terms)])
        owners = np.repeat(np.arange(len(terms), dtype=np.int32), np.diff([0, *self.starts]))
        columns = [pa.chunked_array(names), terms.take(owners), pa.chunked_array(levels)]
        return pa.table(columns, ["name", "term", "level"])


def as_rows(encoded: Encoded, response: Response, slots: Ints, centres: Floats) -> Rows:
    centres = centres if len(centres) else np.broadcast_to(0.0, len(slots))  # none to store
    return Rows(encoded.block, response, slots, centres, encoded.first)


@dataclass(frozen=True)
class Learnt:
    """A term's levels, with the rows and the weight of each."""

    vocabulary: Vocabulary
    sums: Floats
    distinct: int  # before pooling
    exact: bool


def learn(
    terms: Sequence[Term], summary: Summary, min_count: int, max_levels: int, threads: int
) -> tuple[Columns, list[Learnt]]:
    def one(term: Term, tally: Tally) -> Learnt:
        return _learn(term, tally.merged(), min_count, max_levels)

    for number, moments in summary.numbers.items():
        if not np.isfinite(moments.squares).all():
            raise InputError(
                f"{terms[number].name}: its squares overflow; rescale it, or use bin()"
            )
    with ThreadPoolExecutor(threads) as pool:
        learnt = list(pool.map(one, terms, summary.tallies))
    centres = {term: moments.mean for term, moments in summary.numbers.items()}
    return Columns(tuple(terms), tuple(each.vocabulary for each in learnt), centres), learnt


def _learn(term: Term, tally: Tally, min_count: int, max_levels: int) -> Learnt:
    keys, sums = tally.pieces[0]
    if not term.pools:
        vocabulary = term.vocabulary(keys)
        placed = np.zeros((2, len(vocabulary)))
        placed[:, vocabulary.find(keys)] = sums
        return Learnt(vocabulary, placed, len(keys), exact=True)
    order = term.order(keys)
    frequent = order[sums[0, order] >= min_count]
    kept = frequent[commonest(sums[0, frequent], max_levels)]
    learnt = Learnt(Labels(keys.take(kept)), sums[:, kept], len(keys), tally.exact)
    if len(kept) < len(keys) or not tally.exact:
        labels = pa.concat_arrays([learnt.vocabulary.labels, pa.array([RARE])])
        pooled = np.delete(sums, kept, axis=1).sum(axis=1, keepdims=True)
        learnt = replace(learnt, vocabulary=Labels(labels), sums=np.hstack([learnt.sums, pooled]))
    if term.reference is not None and learnt.vocabulary.place(term.reference) < 0:
        known = learnt.vocabulary.labels[:1000].to_pylist()
        problem = f'there is no level "{term.reference}" to use as ref'
        raise InputError(f"{term.name}: {problem}; {closest(term.reference, known)}")
    return learnt
