"""From the model's columns and the settings to an objective that solvers can minimise."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import scipy

from dlr.arrays import Floats, Ints, Mask
from dlr.errors import InputError
from dlr.features.bins import Bin
from dlr.features.columns import Columns
from dlr.features.crosses import Cross
from dlr.features.neighbours import differences, strengths_of
from dlr.features.term import Term
from dlr.features.vocabulary import Labels
from dlr.glm.family import Family
from dlr.glm.layout import Layout, Order, Penalty
from dlr.glm.objective import Objective
from dlr.model.fitted import Fitted
from dlr.settings import Settings
from dlr.workflows.prepare import Prepared

_TIED_CELLS = 500_000  # of a cross; splitting more labels would take longer than it saves
_TIED_LEVELS = 3000  # of a part; ties are solved for together


def ridge_of(term: Term, settings: Settings) -> float:
    return settings.l2 if term.l2 is None else term.l2


def is_unpenalised(term: Term, settings: Settings) -> bool:
    return not ridge_of(term, settings) and not settings.l1


def objective_of(prepared: Prepared, family: Family, settings: Settings) -> Objective:
    columns = prepared.columns
    _check_terms(columns.terms, settings)
    scale, ridge = np.ones(columns.width), np.zeros(columns.width)
    for number, moments in prepared.summary.numbers.items():
        deviation = np.sqrt(moments.squares / prepared.counts[1, 0])
        scale[columns.span(number)][: len(deviation)] = np.where(deviation > 0, deviation, 1)
    for term, _, span in columns:
        ridge[span] = ridge_of(term, settings)
    lasso = None
    if settings.l1:
        lasso = np.full(columns.width, settings.l1) / (1 if settings.standardize else scale)
        lasso[0] = 0
    penalty = Penalty(
        ridge if settings.standardize else ridge / scale**2, lasso, _smoothing(columns, settings)
    )
    free = np.tile(~references(prepared, settings), (family.margins, 1))
    if family.coupled:  # an unpenalised column is measured against the first class
        loose = (ridge == 0) & (not settings.l1)
        free[0, 1:] &= ~loose[1:]
        free[0, 0] = not (loose[1:].any() or (columns.width == 1 and not settings.l2))
    free[:, 0] &= prepared.has_intercept
    layout = Layout(
        tuple(span for _, _, span in columns),
        tuple(term.one_hot for term in columns.terms),
        prepared.counts[0],
        scale,
        free,
        _ties(columns, prepared.counts[0], free.all(axis=0) | (np.arange(columns.width) == 0)),
        tuple(_orders(columns, free[0])),
    )
    return Objective(prepared.over_blocks, family, layout, penalty, prepared.summary.rows)


def _smoothing(columns: Columns, settings: Settings) -> scipy.sparse.csr_array | None:
    if not any(any(strengths_of(term, settings.smooth)) for term in columns.terms):
        return None
    parts = [scipy.sparse.csr_array((1, 1))]
    for term, vocabulary, _ in columns:
        parts.append(scipy.sparse.csr_array((len(vocabulary),) * 2))
        if any(strengths := strengths_of(term, settings.smooth)):
            for strength, matrix in zip(strengths, differences(term, vocabulary), strict=True):
                parts[-1] += strength * matrix
    return scipy.sparse.block_diag(parts, format="csr")


def _orders(columns: Columns, free: Mask) -> Iterator[Order]:
    for term, _, span in columns:
        if isinstance(term, Bin) and term.monotone and term.intervals > 1:
            own = slice(span.start, span.start + term.intervals)
            yield Order(
                own, 1 if term.monotone == "up" else -1, own.start + int(np.argmin(free[own]))
            )


def _check_terms(terms: Sequence[Term], settings: Settings) -> None:
    for term in (term for term in terms if getattr(term, "monotone", None)):
        if settings.l1 or settings.family == "multinomial":
            raise InputError(
                f"{term.name}: monotone can't be used with --l1, or with several classes"
            )


def references(prepared: Prepared, settings: Settings) -> Mask:
    """The dropped levels: chosen ones, and the commonest of each unpenalised one-hot term."""
    dropped = np.zeros(prepared.columns.width, bool)
    earlier = _references_of(prepared.like) if prepared.like else {}
    for term, vocabulary, span in prepared.columns:
        if term.reference is not None:
            dropped[span.start + vocabulary.place(term.reference)] = True
        elif term.one_hot and is_unpenalised(term, settings):
            place = vocabulary.place(earlier[term.name]) if term.name in earlier else -1
            keeps = place >= 0 and prepared.counts[1, span.start + place] > 0
            dropped[span.start + (place if keeps else np.argmax(prepared.counts[1, span]))] = True
    return dropped


def _references_of(model: Fitted) -> dict[str, str]:
    zeros = (
        (t, v, np.flatnonzero((model.coef[:, span] == 0).all(axis=0)))
        for t, v, span in model.columns
    )
    return {
        term.name: vocabulary.labels[zero[0]].as_py()
        for term, vocabulary, zero in zeros
        if len(zero) == 1
    }


def part_levels(term: Cross, labels: Any, part: int) -> tuple[Ints, Any]:
    """The level of one part in each cell (-1 in the pooled one), and the labels of those levels."""
    coded = term.split(labels)[part].dictionary_encode()
    return coded.indices.fill_null(-1).to_numpy(), coded.dictionary


def _ties(columns: Columns, counts: Floats, free: Mask) -> scipy.sparse.csc_array:
    """Sets of columns that add up to the same: a term and the intercept; a level and its cells."""
    whole = [(t, v, span) for t, v, span in columns if t.one_hot and free[span].all()]
    sizes = [span.stop - span.start + 1 for _, _, span in whole]
    places = np.concatenate([[0][:0], *(np.r_[0, span] for _, _, span in whole)]).astype(np.int32)
    pointers = np.cumsum([0, *sizes], dtype=np.int32)
    entries = np.ones(len(places))
    entries[pointers[:-1]] = -1
    ties = [scipy.sparse.csc_array((entries, places, pointers), (columns.width, len(whole)))]
    # For each part, the terms whose columns refine its levels.
    views: dict[str, list[Any]] = defaultdict(list)
    for term, vocabulary, span in sorted(whole, key=lambda entry: len(entry[0].parts)):
        if not term.parts:
            views[_identity(term)].append((span, np.arange(len(vocabulary)), vocabulary))
        elif isinstance(term, Cross) and len(vocabulary) <= _TIED_CELLS:
            for place, part in enumerate(term.parts):
                levels, labels = part_levels(term, vocabulary.labels, place)
                views[_identity(part)].append((span, levels, Labels(labels)))
    for first, *others in views.values():
        if others and len(first[2]) <= _TIED_LEVELS:
            base = _members(columns.width, first, first[2])
            for other in others:
                tie = base - _members(columns.width, other, first[2])
                ties.append(tie[:, np.flatnonzero(counts @ tie == 0)])  # pooling may break one
    return scipy.sparse.hstack(ties, format="csc") if len(ties) > 1 else ties[0]


def _identity(term: Term) -> str:
    return term.unpenalised().text()


def _members(width: int, view: tuple[slice, Ints, Any], common: Any) -> scipy.sparse.csc_array:
    """Which of a term's columns lie in each level of `common`."""
    span, levels, own = view
    levels = np.append(common.find(own.labels), -1)[levels]
    inside = np.flatnonzero(levels >= 0)
    return scipy.sparse.csc_array(
        (np.ones(len(inside)), (span.start + inside, levels[inside])), (width, len(common))
    )
