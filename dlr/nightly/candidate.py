"""A night's model, with the profile of every day that it was fitted and judged on."""

from __future__ import annotations

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import dlr
from dlr.data.fragments import Reading
from dlr.data.source import Source
from dlr.engine.chunks import Applied, Chunks
from dlr.engine.runner import Runner
from dlr.features import language
from dlr.features.encoder import Emphasis, Encoder
from dlr.features.selection import Selection
from dlr.features.target import Target
from dlr.features.values import unquote
from dlr.model.fitted import Fitted
from dlr.nightly.cache import Cached, digest
from dlr.nightly.job import Job
from dlr.nightly.profile import Calendar, Profiled, Profiler
from dlr.nightly.window import Days
from dlr.workflows import prepare
from dlr.workflows.fit import fit
from dlr.workflows.predict import itself
from dlr.workflows.train import finished
from dlr.workflows.tune import fine_bins, tuned
from dlr.workflows.warm import guess_from

_LEAST_RECURRENCE = 0.1  # below a weekday's 1/7, and above a date that spans two of 30 days


@dataclass(frozen=True)
class Recipe:
    """What lasts from night to night, so that coefficients stay comparable and blocks valid."""

    terms: list[dict[str, Any]]  # as encoded, which includes those that were then left out
    left_out: dict[str, str]
    columns: list[str]  # that the data had


@dataclass(frozen=True)
class Candidate:
    model: Fitted
    recipe: Recipe
    calendar: Calendar
    notes: list[str]


def train_candidate(
    runner: Runner,
    days: Days,
    fitted_days: Collection[int],
    held_days: Collection[int],
    new: Collection[int],
    current: Fitted | None,
    recipe: Recipe | None,
    warm: bool,
) -> Candidate:
    """With a `recipe`, the terms are those of the current model."""
    job, source = days.job, days.part(fitted_days)
    settings = job.settings
    if recipe is None or current is None:
        selection, target = _settle(runner, source, job, current)
    else:
        selection = Selection(
            list(map(language.from_json, recipe.terms)), left_out=dict(recipe.left_out)
        )
        target = current.target
    sampling = prepare.sampling_emphasis(settings)
    encode = partial(_encoded, runner, days, fitted_days, held_days, selection, target)
    prepared, encoder, blocks, held_blocks = encode()
    if recipe is None:
        naming = _naming_the_day(prepared, selection, blocks, sampling)
        selection.left_out |= dict.fromkeys(naming, "it only tells the days apart")
        if settings.tunes:
            tuned(runner, source, selection, target, settings)
        if naming or settings.tunes:
            runner.forget(prepared.loader.cached_as)
            prepared, encoder, blocks, held_blocks = encode()
    if current and recipe:
        prepared.like = current
    model = fit(
        prepared, settings, guess_from(current, prepared, settings) if current and warm else None
    )
    model = finished(model, source, settings)
    profiler = replace(_profiler(prepared, sampling), model=model, new=frozenset(new))
    calendar = _calendar(runner, blocks, profiler) + _calendar(runner, held_blocks, profiler)
    if recipe is None:
        terms = list(map(language.to_json, encoder.terms))
        recipe = Recipe(terms, prepared.left_out, list(source.schema))
        return Candidate(model, recipe, calendar, [])
    added = [name for name in source.schema if name not in recipe.columns]
    notes = [
        f'the data has a new column "{name}", which is not used; --fresh would take it up'
        for name in added
    ]
    return Candidate(model, recipe, calendar, notes)


def _encoded(
    runner: Runner,
    days: Days,
    fitted_days: Collection[int],
    held_days: Collection[int],
    selection: Selection,
    target: Target,
) -> tuple[prepare.Prepared, Encoder, Chunks, Chunks]:
    """The days to fit on, prepared; and the blocks of those and of the held-out days."""
    job, settings = days.job, days.job.settings
    encoder = replace(prepare.encoder_of(selection, target, settings), day=job.window.column)
    sampling = prepare.sampling_emphasis(settings)
    decay = replace(sampling, half_life=job.window.half_life_days, last_day=max(fitted_days))
    reading = days.source.reading(encoder.columns)
    (source, fitted_keys), (held, held_keys) = (
        _keyed(days, wanted, encoder, reading) for wanted in (fitted_days, held_days)
    )
    keep = frozenset(key for keys in (fitted_keys, held_keys) for key, _ in keys.values())
    wrap = partial(_wrapped, job, target, sampling, keep)
    blocks = prepare.blocks_of(source, encoder, partial(wrap, fitted_keys))
    prepared = prepare.encode(runner, source, selection, encoder, settings, blocks, decay)
    return prepared, encoder, blocks, prepare.blocks_of(held, encoder, partial(wrap, held_keys))


def _profiler(prepared: prepare.Prepared, sampling: Emphasis) -> Profiler:
    return Profiler.of(prepared.columns, prepared.counts[0], prepared.loader.numbers, sampling)


def _calendar(runner: Runner, blocks: Chunks, profiler: Profiler) -> Calendar:
    if not blocks.items:
        return Calendar()
    return runner.reduce(Chunks(Applied(blocks.loader, profiler), blocks.items), itself, "profile")


def _naming_the_day(
    prepared: prepare.Prepared, selection: Selection, blocks: Chunks, sampling: Emphasis
) -> list[str]:
    """Columns of `*` such as the day of the month, whose levels learn one past day's luck."""
    if not selection.starred:
        return []
    calendar = _calendar(prepared.runner, blocks, _profiler(prepared, sampling))
    return [
        term.column
        for number, term in enumerate(prepared.columns.terms)
        if term.name in selection.starred
        and term.one_hot
        and calendar.recurrence(number) < _LEAST_RECURRENCE
    ]


def _settle(
    runner: Runner, source: Source, job: Job, current: Fitted | None
) -> tuple[Selection, Target]:
    settings = fine_bins(job.settings, source.rows)
    two = current.target if current and len(current.target.classes) == 2 else None
    same = two and (two.column, two.family) == (settings.target, "binomial")
    if two and same and settings.family == "binomial" and settings.positive is None:
        settings = replace(settings, positive=unquote(two.classes[1]))  # whichever is rarer tonight
    return prepare.settle(runner, source, settings, reserved=(job.window.column,))


def _keyed(
    days: Days, wanted: Collection[int], encoder: Encoder, reading: Reading
) -> tuple[Source, dict[int, tuple[str, int]]]:
    """Rows are numbered from their fragment's key, since the window's first row moves nightly."""
    source, held = days.part(wanted), days.held_by()
    common = digest(dlr.__version__, encoder, reading.columns, days.job.settings.where)
    fragments, entries = [], {}
    for fragment in source.fragments:
        pieces: Any = fragment.pieces
        rows = [(piece.file.location.path, piece.groups) for piece in pieces]
        rows += [day for day in held[fragment.pieces] if day in wanted]  # type: ignore[misc]
        sizes = fragment.sizes(reading)
        first = int(digest(rows)[:14], 16)
        entries[first] = (
            digest(common, rows, [piece.file.stamp for piece in pieces], sizes),
            len(sizes),
        )
        fragments.append(replace(fragment, first=first))
    return replace(source, fragments=fragments), entries


def _wrapped(
    job: Job,
    target: Target,
    sampling: Emphasis,
    keep: frozenset[str],
    entries: dict[int, tuple[str, int]],
    encode: Callable[..., Any],
) -> Callable[..., Any]:
    profiled = Profiled(encode, sampling, len(target.classes))
    if not job.settings.cache_dir:
        return profiled
    folder = Path(job.settings.cache_dir, f"dlr-job-{digest(str(job.registry.path))[:12]}")
    return Cached(profiled, str(folder), entries, keep)
