"""Draw the rows of a data set from a known, seeded model."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.special import expit, ndtr

from bench.datasets import TARGET, Dataset

Vector = NDArray[np.float64]

# Independent columns would flatter first-order solvers, so all columns share a few hidden causes.
CAUSES = 4
SHARED_VARIANCE = 0.49

# Spreads of the true effects: dozens of columns add up to a margin far from separation.
NUMBER_EFFECT = 0.2
LEVEL_EFFECT = 0.25

ZIPF_EXPONENT = 1.15  # a few common levels and a long tail, as identifiers in logs have
MISSING_EVERY = 5  # one messy column in this many has gaps...
MISSING_SHARE = 0.1  # ...in this share of its rows
GAMMA_SHAPE = 2.0  # skewed, as insurance claims are
SCRAMBLE = 0x85EBCA6B  # odd, so multiplying by it permutes 32-bit integers

# Messy columns cycle through these, to exercise each physical type, long tails and ties.
MESSY_FORMS: tuple[Callable[[Vector], NDArray[np.number]], ...] = (
    lambda score: score.astype(np.float32),  # a measurement
    lambda score: (150 * np.exp(score)).round(2),  # an amount of money
    lambda score: (20 * np.exp(score)).astype(np.int32),  # a count
)

# How each kind of target is drawn, given the true margins (K, rows).
TARGETS: dict[str, Callable[[Generator, Vector], NDArray[np.number]]] = {
    "binary": lambda noise, margin: noise.binomial(1, expit(margin[0])).astype(np.int8),
    "counts": lambda noise, margin: noise.poisson(np.exp(margin[0])).astype(np.int32),
    "measurements": lambda noise, margin: noise.normal(margin[0]),
    "amounts": lambda noise, margin: noise.gamma(GAMMA_SHAPE, np.exp(margin[0]) / GAMMA_SHAPE),
    "classes": lambda noise, margin: np.argmax(
        margin + noise.gumbel(size=margin.shape), axis=0
    ).astype(np.int8),
}


@dataclass(frozen=True)
class Column:
    name: str
    values: pa.Array
    effect: Vector  # each row's contribution to the true margin


def draw_part(dataset: Dataset, part: int) -> pa.Table:
    """The rows of one file. Every part follows the same true model."""
    rows = min(dataset.rows_per_file, dataset.rows - part * dataset.rows_per_file)
    model = np.random.default_rng([dataset.seed, 0])
    noise = np.random.default_rng([dataset.seed, 1, part])
    tastes = np.random.default_rng([dataset.seed, 2])  # each class weighs the columns its own way
    table, margin = {}, np.full((dataset.margins, rows), dataset.intercept)
    for column in _features(dataset, rows, model, noise):
        table[column.name] = column.values
        taste = tastes.normal(size=(dataset.margins, 1)) if dataset.margins > 1 else 1
        margin += taste * column.effect
    table[TARGET] = TARGETS[dataset.target](noise, margin)
    return pa.table(table)


def _features(dataset: Dataset, rows: int, model: Generator, noise: Generator) -> Iterator[Column]:
    scores = _correlated_scores(rows, model, noise)
    for index in range(dataset.numbers):
        if dataset.messy:
            yield _messy_number(index, next(scores), model, noise)
        else:
            yield _plain_number(index, next(scores), model)
    for index, levels in enumerate(dataset.levels):
        yield _text(index, levels, dataset.text_length, next(scores), model)


def _correlated_scores(rows: int, model: Generator, noise: Generator) -> Iterator[Vector]:
    """An endless supply of standard normal columns, correlated through the hidden causes."""
    causes = noise.normal(size=(CAUSES, rows))
    while True:
        mix = model.normal(size=CAUSES)
        mix *= np.sqrt(SHARED_VARIANCE / (mix @ mix))
        yield mix @ causes + noise.normal(scale=np.sqrt(1 - SHARED_VARIANCE), size=rows)


def _plain_number(index: int, score: Vector, model: Generator) -> Column:
    # Off-centre, with units from 1 to 1,000: a solver that ignores scale pays for it.
    values = index + score * 10 ** (index % 4)
    effect = model.normal(scale=NUMBER_EFFECT) * score
    return Column(f"x{index}", pa.array(values.astype(np.float32)), effect)


def _messy_number(index: int, score: Vector, model: Generator, noise: Generator) -> Column:
    values = MESSY_FORMS[index % len(MESSY_FORMS)](score)
    missing = noise.random(len(score)) < MISSING_SHARE if index % MISSING_EVERY == 0 else None
    trend, ripple = model.normal(scale=NUMBER_EFFECT, size=2)
    effect = trend * score + ripple * np.sin(2 * score)
    return Column(f"x{index}", pa.array(values, mask=missing), effect)


def _text(index: int, levels: int, length: int, score: Vector, model: Generator) -> Column:
    cumulative = np.cumsum(1 / np.arange(1, levels + 1) ** ZIPF_EXPONENT)
    rank = np.digitize(ndtr(score) * cumulative[-1], cumulative[:-1])
    # Opaque identifiers, whose order says nothing about how common they are.
    ranks = pa.array(rank).dictionary_encode()
    labels = pa.array(
        format(SCRAMBLE * (index * levels + k) & 0xFFFFFFFF, "08x").rjust(length, "/")
        for k in ranks.dictionary.to_pylist()
    )
    effect = model.normal(scale=LEVEL_EFFECT, size=levels)[rank]
    return Column(f"c{index}", labels.take(ranks.indices), effect)
