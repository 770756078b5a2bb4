"""Chunks, each with the recipe that makes it."""

from __future__ import annotations

import uuid
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import count
from typing import Any, Protocol

from dlr.blocks.rows import Rows
from dlr.data.fragments import Batch, Fragment, Reading
from dlr.engine.store import Store
from dlr.errors import RunError
from dlr.features.columns import Columns, as_rows
from dlr.features.encoder import Emphasis, Encoded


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
                    self._fill(chunk, store)
                    encoded = store.get(key)
        stop_if_closed(store)
        yield encoded

    def _fill(self, chunk: Chunk, store: Store) -> None:
        parts = count()  # `enumerate` would hold each block while the next is made
        for encoded in self.encode(_fragment(chunk)):
            stop_if_closed(store)
            store.put((self.token, chunk.number, next(parts)), encoded)
            del encoded  # before the next is made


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


def stop_if_closed(store: Store) -> None:
    if store.closed:
        raise RunError("the run was stopped")
