"""From a source to cached blocks and the model's columns."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from dlr import progress
from dlr.arrays import Floats
from dlr.data.schema import kind
from dlr.data.source import Source
from dlr.engine import blas
from dlr.engine.chunks import Blocks, Chunks, Placed
from dlr.engine.memory import Needs
from dlr.engine.runner import Runner
from dlr.features import selection as rules
from dlr.features.columns import Columns, Learnt, learn
from dlr.features.encoder import Emphasis, Encoder, encode_fragment
from dlr.features.selection import Selection
from dlr.features.summary import Summariser, Summary, capacity
from dlr.features.target import Target
from dlr.features.term import Term
from dlr.features.values import MISSING
from dlr.glm.partial import Sums
from dlr.glm.sums import BlockSum, count_sums
from dlr.model.fitted import Fitted
from dlr.settings import Settings
from dlr.workflows import survey

MAX_COEFFICIENTS = 2**29
_TALLY_SHARE = 0.6  # of the spare memory, while levels that may be many are being counted
_CHECKED_LEVELS = 2000


@dataclass
class Prepared:
    """All that a fit needs. The blocks last as long as the runner."""

    runner: Runner
    chunks: Chunks  # whose loader is `Placed`
    target: Target
    summary: Summary  # without its tallies
    counts: Floats  # (2, columns): the rows and the weight in each
    block_rows: int
    reading: Needs  # to encode a block again
    left_out: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    target_kind: str = "a number"
    has_intercept: bool = True
    like: Fitted | None = None  # an earlier model, whose reference levels are kept

    @property
    def loader(self) -> Placed:
        assert isinstance(self.chunks.loader, Placed)
        return self.chunks.loader

    @property
    def columns(self) -> Columns:
        return self.loader.columns

    def over_blocks(self, function: BlockSum) -> Sums:
        return self.runner.add_up(self.chunks, function)

    def with_terms(self, terms: list[Term]) -> Prepared:
        """The same columns, with other strengths."""
        loader = replace(self.loader, columns=replace(self.columns, terms=tuple(terms)))
        return replace(self, chunks=replace(self.chunks, loader=loader))

    def emphasised(self, emphasis: Emphasis) -> Prepared:
        loader = replace(self.loader, emphasis=emphasis, token=self.loader.token + "+")
        return replace(self, chunks=replace(self.chunks, loader=loader))


def prepare(
    runner: Runner, source: Source, settings: Settings, reserved: tuple[str, ...] = ()
) -> Prepared:
    """`reserved` columns are left out of `*`."""
    selection, target = settle(runner, source, settings, reserved)
    return encode(runner, source, selection, encoder_of(selection, target, settings), settings)


def settle(
    runner: Runner, source: Source, settings: Settings, reserved: tuple[str, ...] = ()
) -> tuple[Selection, Target]:
    selection, target = rules.select(source, settings, reserved), survey.target_of(source, settings)
    source.refuse_if_empty()
    blas.load_meanwhile()
    survey.screen_text(runner, source, selection)
    return selection, survey.learn_edges_and_classes(runner, source, selection, target, settings)


def encoder_of(selection: Selection, target: Target, settings: Settings) -> Encoder:
    return Encoder(tuple(selection.terms), target, settings.sample_negatives, settings.seed)


def sampling_emphasis(settings: Settings) -> Emphasis:
    return Emphasis((1 / settings.sample_negatives, 1) if settings.sample_negatives else ())


def blocks_of(
    source: Source, encoder: Encoder, wrap: Callable[[Any], Any] = lambda encode: encode
) -> Chunks:
    reading = source.reading(encoder.columns)
    loader = Blocks(wrap(partial(encode_fragment, encoder, reading)))
    return Chunks.of_blocks(loader, source.fragments, reading)


def encode(
    runner: Runner,
    source: Source,
    selection: Selection,
    encoder: Encoder,
    settings: Settings,
    blocks: Chunks | None = None,
    emphasis: Emphasis | None = None,
) -> Prepared:
    target, reading = encoder.target, source.reading(encoder.columns)
    blocks, emphasis = blocks or blocks_of(source, encoder), emphasis or sampling_emphasis(settings)
    rows = max(max(fragment.sizes(reading)) for fragment in source.fragments)
    _, rest = encoder.bands(max(source.fragments, key=lambda fragment: fragment.rows))
    needs = runner.needs_to_read(source, encoder.columns, len(encoder.columns_for(rest)))
    needs = replace(needs, task=needs.task + 8 * rows * sum(bool(t.parts) for t in encoder.terms))
    drop = partial(_needless, source, selection)
    prepared = from_blocks(
        runner, blocks, encoder.terms, target, settings, emphasis, rows, needs, drop
    )
    survey.require_rows(prepared.summary.rows, source, target)
    prepared.left_out = dict(selection.left_out)
    prepared.notes += source.notes(encoder.columns)
    prepared.target_kind = kind(source.type_of(target.column))
    return prepared


def from_blocks(
    runner: Runner,
    blocks: Chunks,
    terms: tuple[Term, ...],
    target: Target,
    settings: Settings,
    emphasis: Emphasis,
    block_rows: int,
    needs: Needs,
    drop: Callable[[Term, Learnt, Summary, int], bool] = lambda *_: False,
) -> Prepared:
    """The first pass over the blocks, which also encodes them."""
    assert isinstance(blocks.loader, Blocks)
    progress.current().phase("Encoding")
    _refuse_huge_hashes(runner, terms)
    room = (
        runner.room_for_levels(needs, _TALLY_SHARE) if any(t.pools or t.parts for t in terms) else 0
    )
    runner.reserve(replace(needs, driver=room), "encoding")
    capacities = tuple(capacity(term, settings.max_levels) for term in terms)
    names = tuple(term.name for term in terms)
    summariser = Summariser(names, capacities, len(target.classes), emphasis, room or math.inf)
    summary = runner.reduce(blocks, summariser, "encode")
    columns, learnt = learn(terms, summary, settings.min_count, settings.max_levels, runner.threads)
    pa.default_memory_pool().release_unused()  # the solver's arrays can't reuse Arrow's memory
    dropped = {
        i for i, term in enumerate(terms) if summary.rows and drop(term, learnt[i], summary, i)
    }
    kept = [i for i in range(len(terms)) if i not in dropped]
    places = {old: new for new, old in enumerate(kept)}
    numbers = tuple(places.get(old, -1) for old in range(len(terms)))
    loader = Placed(blocks.loader, columns.without(dropped), numbers, emphasis)
    totals = np.array([[summary.rows], summary.target.weight])
    prepared = Prepared(
        runner,
        replace(blocks, loader=loader),
        target,
        replace(
            summary,
            tallies=(),
            numbers={places[i]: m for i, m in summary.numbers.items() if i in places},
        ),
        np.hstack([totals, *(learnt[i].sums for i in kept)]),
        block_rows,
        needs,
    )
    if not all(learnt[i].exact for i in kept):
        (exact,) = prepared.over_blocks(partial(count_sums, loader.columns.width)).arrays
        for number, old in enumerate(kept):
            if not learnt[old].exact:
                span = loader.columns.span(number)
                prepared.counts[:, span] = exact[:, span]
    return prepared


def _refuse_huge_hashes(runner: Runner, terms: tuple[Term, ...]) -> None:
    buckets = sum(2 ** getattr(term, "bits", 0) for term in terms)
    runner.budget.require(Needs(driver=100 * buckets), "hashing", ", or use fewer bits")


def _needless(
    source: Source, selection: Selection, term: Term, learnt: Learnt, summary: Summary, number: int
) -> bool:
    """Whether a term from `*` turns out constant or an identifier, which is then noted."""
    if term.column in selection.left_out:
        return True
    rows = learnt.sums[0]
    is_text = survey.is_bare_text(term, selection)
    if is_text:
        labels = learnt.vocabulary.labels
        spread = labels.take(np.arange(0, len(labels), len(labels) // _CHECKED_LEVELS + 1))
        rules.refuse_numbers_in_text(term.column, spread, source.name)
    if term.name not in selection.starred:
        return False
    moments = summary.numbers.get(number)
    if moments is None:
        constant = np.count_nonzero(rows) <= 1 and learnt.distinct <= 1
    else:
        constant = not moments.squares[0] and (len(rows) == 1 or not moments.weight[0])
    if constant:
        selection.left_out[term.column] = "constant"
    elif is_text and learnt.exact:
        missing = rows[-2:][[label == MISSING for label in labels[-2:].to_pylist()]].sum()
        values = int(summary.rows - missing)
        if rules.is_identifier(learnt.distinct - bool(missing), values, values):
            selection.left_out[term.column] = rules.IDENTIFIER
    return term.column in selection.left_out
