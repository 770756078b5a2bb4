"""The first look at the data: the target's classes, and a sample to learn edges from."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dlr.arrays import Floats, or_ones, stride
from dlr.blocks.rows import product
from dlr.data.fragments import Batch, Fragment, Reading
from dlr.features.tally import Tally
from dlr.features.target import MAX_CLASSES, Target, optional_numbers
from dlr.features.values import levels, numbers

_SAMPLE_ROWS = 2**17  # puts an edge within about 0.2% of its rank
_SAMPLE_CELLS = 2**22  # bounds the sample's memory on tables of many columns
_LEAST_ROWS = 2**12
PEEK_ROWS = 20_000


@dataclass(frozen=True)
class Survey:
    rows: int
    classes: Tally | None
    samples: dict[str, list[Floats]]
    weights: list[Floats]  # of the sampled rows, if they have any
    ends: dict[str, list[float]]  # a column's extremes, where the sample alone would not do

    def __add__(self, other: Survey) -> Survey:
        ends = {name: known + other.ends[name] for name, known in self.ends.items()}
        return Survey(
            self.rows + other.rows,
            self.classes + other.classes if self.classes and other.classes else None,
            {name: pieces + other.samples[name] for name, pieces in self.samples.items()},
            self.weights + other.weights,
            {name: [min(known), max(known)] if known else [] for name, known in ends.items()},
        )

    def sample(self, column: str) -> tuple[Floats, Floats | None]:
        """Values and weights. Extremes that the sample missed join it, with no weight."""
        values = np.concatenate(self.samples[column])
        weights = np.concatenate(self.weights) if self.weights else None
        missed = np.array([end for end in self.ends[column] if end not in values], values.dtype)
        if not len(missed):
            return values, weights
        weights = np.concatenate([or_ones(weights, len(values)), np.zeros(len(missed))])
        return np.concatenate([values, missed]), weights


def sampling_stride(rows: int, columns: int) -> int:
    return max(1, rows // int(np.clip(_SAMPLE_CELLS // max(columns, 1), _LEAST_ROWS, _SAMPLE_ROWS)))


def survey(
    target: Target,
    columns: dict[str, bool],
    every: int,
    seed: int,
    reading: Reading,
    fragment: Fragment,
) -> Survey:
    """`columns` says for each whether its exact extremes are needed."""
    bands = fragment.bands(list(columns))

    def of_band(band: Sequence[str]) -> Survey:
        some = {name: columns[name] for name in band}
        batches = fragment.batches(reading.only([*band, *target.columns]))
        of_batch = partial(_survey, target, some, every, seed, band is bands[0])
        return reduce(operator.add, map(of_batch, batches))

    found = reading.over_bands(of_band, bands)
    samples = {name: pieces for each in found for name, pieces in each.samples.items()}
    ends = {name: known for each in found for name, known in each.ends.items()}
    return replace(found[0], samples=samples, ends=ends)


def _survey(
    target: Target, columns: dict[str, bool], every: int, seed: int, tallies: bool, batch: Batch
) -> Survey:
    batch = target.usable(batch)
    rows = batch.table.num_rows
    weights = product(*(optional_numbers(batch, name) for name in (target.weight, target.trials)))
    classes = None
    if tallies and target.has_classes and not target.classes:
        codes, names = levels(batch.table[target.column])
        counts = np.bincount(codes, minlength=len(names))
        mass = counts if weights is None else np.bincount(codes, weights, len(names))
        classes = Tally.of(names, np.array([counts, mass], float), 4 * MAX_CLASSES)
    chosen = stride(batch.first, rows, every, 0, seed)
    samples, ends = {}, {}
    for name, exact in columns.items():
        column = batch.table[name]
        if pa.types.is_primitive(column.type):
            sample = numbers(replace(batch, table=pa.table({name: column.take(chosen)})), name)
        else:  # an error must be able to name the row's file
            sample = numbers(batch, name)[chosen]
        samples[name] = [sample]
        flat = len(set(_extremes(sample[:64]))) < 2 and len(set(_extremes(sample))) < 2
        ends[name] = _extremes(numbers(batch, name)) if exact or flat else []
    return Survey(rows, classes, samples, [] if weights is None else [weights[chosen]], ends)


def _extremes(values: Floats) -> list[float]:
    finite = values[np.isfinite(values)]
    return [float(finite.min()), float(finite.max())] if len(finite) else []


def peek(columns: list[str], batch: Batch) -> list[dict[str, tuple[int, int, pa.Array]]]:
    """Of the data's first rows: each column's values, distinct values, and some of its labels."""
    found = {}
    for name in columns if batch.first == 0 else ():
        values = pc.drop_null(batch.table[name].slice(0, PEEK_ROWS))
        codes, labels = levels(values)
        used = np.unique(codes)
        found[name] = len(values), len(used), labels.take(used[:1000])
    return [found] if found else []
