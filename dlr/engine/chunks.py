"""Chunks, each with the recipe that makes it, and the fixed tree in which they add up.

The tree depends on the chunks alone. A task takes any subtree, so no grouping changes a bit.
"""

from __future__ import annotations

import uuid
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

from dlr.blocks.rows import Rows
from dlr.data.fragments import Batch, Fragment, Reading
from dlr.engine.store import Store
from dlr.errors import RunError
from dlr.features.columns import Columns, as_rows
from dlr.features.encoder import Emphasis, Encoded

Span = tuple[int, int]


def _token() -> str:
    return uuid.uuid4().hex


@dataclass(frozen=True)
class Chunk:
    number: int  # of its fragment
    fragment: Fragment
    part: int = 0

    @property
    def task(self) -> Any:
        """The Dask task that makes its rows, if they are not at hand."""
        data = getattr(self.fragment.pieces[0], "data", None)
        return data if hasattr(data, "__dask_graph__") else None

    def holding(self, data: Any) -> Chunk:
        piece = replace(self.fragment.pieces[0], data=data)  # type: ignore[type-var]
        return replace(self, fragment=replace(self.fragment, pieces=(piece,)))


class NotHere(Exception):
    """A task lacks something that the driver can send: a recipe, or a Dask partition."""


class Loader(Protocol):
    @property
    def token(self) -> str: ...

    @property
    def cached_as(self) -> str | None:
        """The token of the blocks that it keeps, if it keeps any."""

    def load(self, chunk: Chunk, store: Store) -> Iterator[Any]: ...


def _fragment(chunk: Chunk) -> Fragment:
    if getattr(chunk.fragment.pieces[0], "data", True) is None:
        raise NotHere
    return chunk.fragment


@dataclass(frozen=True)
class Fragments:
    """Gives a fragment unread."""

    token: str = field(default_factory=_token)
    cached_as = None

    def load(self, chunk: Chunk, store: Store) -> Iterator[Fragment]:
        yield _fragment(chunk)


@dataclass(frozen=True)
class Batches:
    """Gives a fragment's rows as they are read."""

    reading: Reading
    token: str = field(default_factory=_token)
    cached_as = None

    def load(self, chunk: Chunk, store: Store) -> Iterator[Batch]:
        return _fragment(chunk).batches(self.reading)


@dataclass(frozen=True)
class Applied:
    """Gives a function of what another loader gives. A loader is sent to each worker only once."""

    inner: Loader
    function: Callable[[Any], Any]
    token: str = field(default_factory=_token)

    @property
    def cached_as(self) -> str | None:
        return self.inner.cached_as

    def load(self, chunk: Chunk, store: Store) -> Iterator[Any]:
        return map(self.function, self.inner.load(chunk, store))


@dataclass(frozen=True)
class Blocks:
    """Gives a block from the cache, or else encodes its fragment again."""

    encode: Callable[[Fragment], Iterator[Encoded]]
    token: str = field(default_factory=_token)

    @property
    def cached_as(self) -> str:
        return self.token

    def load(self, chunk: Chunk, store: Store) -> Iterator[Encoded]:
        key = (self.token, chunk.number, chunk.part)
        if (encoded := store.get(key)) is None:
            with store.lock(key[:2]):
                if (encoded := store.get(key)) is None:
                    encoded = self._fill(chunk, store)
        yield encoded

    def _fill(self, chunk: Chunk, store: Store) -> Encoded:
        for part, encoded in enumerate(self.encode(_fragment(chunk))):
            stop_if_closed(store)
            store.put((self.token, chunk.number, part), encoded)
            if part == chunk.part:
                wanted = encoded
        return wanted


@dataclass(frozen=True)
class Placed:
    """Gives a block in the model's columns."""

    blocks: Blocks
    columns: Columns
    numbers: tuple[int, ...] | None  # see Columns.place
    emphasis: Emphasis
    token: str = field(default_factory=_token)

    @property
    def cached_as(self) -> str:
        return self.blocks.token

    def load(self, chunk: Chunk, store: Store) -> Iterator[Rows]:
        (encoded,) = self.blocks.load(chunk, store)
        key = (self.token, chunk.number, chunk.part)
        if (placement := store.get(key)) is None:
            store.put(key, placement := self.columns.place(encoded, self.numbers))
        yield as_rows(encoded, self.emphasis.response(encoded), *placement)


@dataclass(frozen=True)
class Chunks:
    loader: Loader
    items: Sequence[Chunk]
    token: str = field(default_factory=_token)  # of the items

    @staticmethod
    def of(loader: Loader, fragments: Sequence[Fragment]) -> Chunks:
        return Chunks(loader, [Chunk(*numbered) for numbered in enumerate(fragments)])

    @staticmethod
    def of_blocks(loader: Blocks, fragments: Sequence[Fragment], reading: Reading) -> Chunks:
        items = [
            Chunk(number, fragment, part)
            for number, fragment in enumerate(fragments)
            for part in range(len(fragment.sizes(reading)))
        ]
        return Chunks(loader, items)


def in_list(function: Callable[[Any], Any], value: Any) -> list[Any]:
    """Lists add up by joining, so a reduction of these gives every result, in order."""
    return [function(value)]


def stop_if_closed(store: Store) -> None:
    if store.closed:
        raise RunError("the run was stopped")


def halve(items: Sequence[Chunk], span: Span) -> int:
    """Where a node of the tree splits: near its middle, and between fragments if it can."""
    low, high = span
    middle = (low + high) // 2
    if items[low].number == items[high - 1].number:
        return middle
    below = above = middle
    while below > low and items[below].number == items[below - 1].number:
        below -= 1
    while above < high and items[above].number == items[above - 1].number:
        above += 1
    return below if above == high or (below > low and middle - below <= above - middle) else above


def frontier(items: Sequence[Chunk], most: float, split_fragments: bool) -> list[Span]:
    """The highest subtrees, in order, that have at most `most` chunks."""
    spans, waiting = [], [(0, len(items))]
    while waiting:
        low, high = span = waiting.pop()
        whole = items[low].number == items[high - 1].number and not split_fragments
        if high - low <= max(most, 1) or whole:
            spans.append(span)
        else:
            middle = halve(items, span)
            waiting += [(middle, high), (low, middle)]
    return spans


def fold(
    items: Sequence[Chunk],
    span: Span,
    known: Callable[[Span], Any],
    add: Callable[[Any, Any], Any],
) -> Any:
    """Add up a subtree. `known` gives the value of a node that needs no splitting, else None."""
    if (value := known(span)) is not None:
        return value
    middle = halve(items, span)
    return add(
        fold(items, (span[0], middle), known, add), fold(items, (middle, span[1]), known, add)
    )


def run_subtree(
    loader: Loader, items: Sequence[Chunk], function: Callable[[Any], Any], store: Store
) -> Any:
    """What one task does."""

    def leaf(span: Span) -> Any:
        if span[1] - span[0] > 1:
            return None
        total = None
        for value in loader.load(items[span[0]], store):
            stop_if_closed(store)
            total = function(value) if total is None else total + function(value)
            del value  # before the next batch is read
        return total

    return fold(items, (0, len(items)), leaf, lambda a, b: a + b)
