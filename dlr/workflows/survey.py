"""Before encoding: settle the classes, the edges, and what `*` leaves out."""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa

from dlr import progress
from dlr.data.schema import kind
from dlr.data.source import Source
from dlr.engine.chunks import Fragments
from dlr.engine.memory import Needs
from dlr.engine.runner import Runner
from dlr.errors import InputError
from dlr.features import selection as rules
from dlr.features.bins import Bin
from dlr.features.categories import SCALARS, Cat
from dlr.features.encoder import columns_of
from dlr.features.numbers import Num
from dlr.features.selection import Selection
from dlr.features.survey import PEEK_ROWS, peek, sampling_stride, survey
from dlr.features.target import Target
from dlr.features.term import Term
from dlr.features.tree import FINE_BINS, fine_histograms, tree_edges
from dlr.settings import Settings

_SAMPLE_BYTES = 16  # for each value: its pieces, and then their concatenation


def target_of(source: Source, settings: Settings) -> Target:
    assert settings.target is not None
    target = Target(
        settings.target, settings.family, (), settings.weight, settings.offset, settings.trials
    )
    found = kind(source.type_of(target.column))
    if found not in (*SCALARS, "empty"):
        raise InputError(f'{source.name}: the target "{target.column}" is {found}')
    return target


def screen_text(runner: Runner, source: Source, selection: Selection) -> None:
    """A look at the first rows spares encoding a column of identifiers only to drop it."""
    terms = [
        term
        for term in selection.terms
        if is_bare_text(term, selection) and term.column not in source.coded
    ]
    if not terms:
        return
    columns = [term.column for term in terms]
    chunks = runner.scan(replace(source, fragments=[source.fragments[0].head(PEEK_ROWS)]), columns)
    (found,) = runner.reduce(chunks, partial(peek, columns), "peek")
    for term in terms:
        values, distinct, labels = found[term.column]
        rules.refuse_numbers_in_text(term.column, labels, source.name)
        rows = values * source.rows // min(source.fragments[0].rows, PEEK_ROWS)
        if term.name in selection.starred and rules.is_identifier(distinct, values, rows):
            selection.leave_out(term, rules.IDENTIFIER)


def is_bare_text(term: Term, selection: Selection) -> bool:
    return isinstance(term, Cat) and term.holds == "text" and term.name in selection.bare


def learn_edges_and_classes(
    runner: Runner, source: Source, selection: Selection, target: Target, settings: Settings
) -> Target:
    """Changes the selection's terms, and returns the target with its classes."""
    unlearnt = [
        p for t in selection.terms for p in t.walk() if isinstance(p, Bin) and not p.is_learnt
    ]
    suspects = [
        t for t in selection.terms if t.name in selection.starred and _may_number_rows(t, source)
    ]
    columns = {term.column: False for term in (*unlearnt, *suspects)}
    columns |= {term.column: True for term in unlearnt if term.method == "uniform"}
    if not columns and (target.classes or not target.has_classes):
        return target
    progress.current().phase("Surveying")

    every = sampling_stride(source.rows, len(columns))
    sample = Needs(driver=_SAMPLE_BYTES * len(columns) * source.rows / every)
    read = [*columns, *target.columns]
    at_once = max(len(fragment.bands(read)[0]) for fragment in source.fragments)
    chunks = replace(runner.scan(source, read, sample, at_once), loader=Fragments())
    function = partial(survey, target, columns, every, settings.seed, source.reading(read))
    found = runner.reduce(chunks, function, "survey")
    require_rows(found.rows, source, target)
    for term in suspects:
        if rules.is_row_number(
            term.column, np.concatenate(found.samples[term.column]), source.extent
        ):
            selection.leave_out(term, "a row number or key")
    if found.classes is not None:
        order = Cat(holds=kind(source.type_of(target.column))).order
        target = target.with_classes(found.classes, order, settings.positive, source.name)
    selection.survey = found
    trees = _grown(runner, source, selection, target, [t for t in unlearnt if t.method == "tree"])

    def with_edges(term: Term) -> Term:
        if not isinstance(term, Bin) or term.is_learnt:
            return term
        return trees[term] if term in trees else selection.learn(term)

    with ThreadPoolExecutor(runner.threads) as pool:
        selection.terms = list(pool.map(lambda term: term.rebuilt(with_edges), selection.terms))
    return target


def _grown(
    runner: Runner, source: Source, selection: Selection, target: Target, terms: list[Bin]
) -> dict[Bin, Bin]:
    """Bins whose edges come from the target take one more scan."""
    if not terms:
        return {}
    fine = [
        selection.learn(t.but(bins=max(FINE_BINS, t.bins or 0), method="quantile", min_share=None))
        for t in terms
    ]
    chunks = runner.scan(source, [*columns_of(fine), *target.columns])
    sums = runner.reduce(chunks, partial(fine_histograms, fine, target), "tree")
    return {
        term: each.but(edges=tree_edges(each, own, term.bins or 1, term.min_share))
        for term, each, own in zip(terms, fine, sums, strict=True)
    }


def require_rows(rows: int, source: Source, target: Target) -> None:
    if not rows:
        weight = " and a weight above 0" if target.weight else ""
        raise InputError(f'{source.name}: no rows have a value of "{target.column}"{weight}')


def _may_number_rows(term: Term, source: Source) -> bool:
    return isinstance(term, Bin | Num) and pa.types.is_integer(source.type_of(term.column))
