"""The rows of a run of days, and which files and fragments hold each day."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from dlr.data import where
from dlr.data.fragments import Batch, Fragment, cut, numbered
from dlr.data.source import Source
from dlr.engine.runner import Runner, identity_of
from dlr.features.days import days
from dlr.nightly.job import Job


@dataclass(frozen=True)
class OnDays:
    """A row filter."""

    column: str
    wanted: tuple[int, ...]

    @property
    def columns(self) -> tuple[str, ...]:
        return (self.column,)

    def mask(self, table: pa.Table) -> pa.ChunkedArray:
        found = days(table[self.column], self.column)
        low, high = pc.min_max(found).values()
        if low == high and not found.null_count:  # as in a day's partition; far quicker
            return pa.chunked_array([pa.repeat(low.as_py() in self.wanted, len(found))])
        return pc.is_in(found, pa.array(self.wanted, pa.int32()))

    def may_pass(self, ranges: where.Ranges) -> bool:
        if self.column not in ranges:
            return True
        ends = days(ranges[self.column], self.column).to_pylist()
        return ends[0] is not None and any(ends[0] <= day <= ends[-1] for day in self.wanted)


@dataclass(frozen=True)
class Days:
    source: Source  # of all the days
    job: Job
    rows: list[Counter[int]]  # of each fragment, by day

    def part(self, wanted: Collection[int]) -> Source:
        """The source of some of the days."""
        counted = (
            replace(fragment, rows=sum(n for day, n in rows.items() if day in wanted))
            for fragment, rows in zip(self.source.fragments, self.rows, strict=True)
        )
        return replace(self.source, where=_filter(self.job, wanted), fragments=numbered(counted))

    def held_by(self) -> dict[Any, list[int]]:
        """The days of each fragment, by its pieces."""
        return {
            f.pieces: sorted(rows) for f, rows in zip(self.source.fragments, self.rows, strict=True)
        }

    def stamps(self) -> dict[int, str]:
        """For each day, a text that changes when its files do."""
        files: dict[int, dict[Any, None]] = defaultdict(dict)
        for fragment, rows in zip(self.source.fragments, self.rows, strict=True):
            for day in rows:
                files[day] |= dict.fromkeys(piece.file for piece in fragment.pieces)  # type: ignore[attr-defined]
        return {day: identity_of(own)[:16] for day, own in files.items()}


def _filter(job: Job, wanted: Collection[int]) -> where.Filter | None:
    return where.all_of(
        OnDays(job.window.column, tuple(sorted(wanted))), where.parse(job.settings.where)
    )


def open_days(runner: Runner, job: Job, wanted: Collection[int], texts: Collection[str]) -> Days:
    """No fragment spans two days' partitions, or else two files, so its cut lasts as they do."""
    column = job.window.column
    source = runner.open(list(job.data), _filter(job, wanted), by_partition=True, texts=texts)
    pieces: Any = (piece for fragment in source.fragments for piece in fragment.pieces)
    if not all(column in dict(file.partition) for file in source.files):
        runs = (run for _, run in groupby(pieces, key=lambda piece: piece.file))
        fragments = [fragment for run in runs for fragment in cut(run)]
        source = runner.counted(replace(source, fragments=numbered(fragments), counted=False))
        return Days(source, job, _rows_by_day(runner, source, column))
    return Days(
        source, job, [Counter({_partition_day(f, column): f.rows}) for f in source.fragments]
    )


def _partition_day(fragment: Fragment, column: str) -> int:
    return int(days(pa.array([dict(fragment.pieces[0].partition)[column]]), column)[0].as_py())


def _count_days(column: str, batch: Batch) -> list[tuple[int, Counter[int]]]:
    counts = pc.value_counts(days(batch.table[column], column))
    return [
        (batch.first, Counter(dict(zip(*(f.to_pylist() for f in counts.flatten()), strict=True))))
    ]


def _rows_by_day(runner: Runner, source: Source, column: str) -> list[Counter[int]]:
    if not source.fragments:
        return []
    rows: list[Counter[int]] = []
    starts = {fragment.first for fragment in source.fragments}
    for first, counts in runner.reduce(
        runner.scan(source, [column]), partial(_count_days, column), "days"
    ):
        if first in starts:
            rows.append(Counter())
        rows[-1] += counts
    return rows
