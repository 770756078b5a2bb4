"""The blocks as Dask arrays, for users' own computations."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import dask.array as da
from dask.highlevelgraph import HighLevelGraph

from dlr.blocks.rows import Rows
from dlr.engine.chunks import Chunk, Chunks, Loader
from dlr.engine.store import Store


def as_array(
    chunks: Chunks,
    store: Store,
    sizes: Sequence[int],
    view: Callable[[Rows], Any],
    meta: Any,
    name: str,
) -> da.Array:
    """Chunk i is `view` of block i: from the cache if that is here, and else from its recipe."""
    name, rest = f"dlr-{name}-{chunks.loader.token}", meta.shape[1:]
    recipe = f"dlr-recipe-{chunks.loader.token}"
    layer: dict[Any, Any] = {recipe: (partial(_pair, chunks.loader, store),)}
    for number, item in enumerate(chunks.items):
        inputs = () if item.task is None else (item.task.key,)
        own = item if item.task is None else item.holding(None)
        layer[(name, number, *(0 for _ in rest))] = (partial(_chunk, own, view), recipe, *inputs)
    graphs = {id(item.task.dask): item.task for item in chunks.items if item.task is not None}
    graph = HighLevelGraph.from_collections(name, layer, list(graphs.values()))
    return da.Array(graph, name, (tuple(sizes), *((size,) for size in rest)), meta=meta)


def _pair(loader: Loader, store: Store) -> tuple[Loader, Store]:
    return loader, store


def _chunk(
    item: Chunk, view: Callable[[Rows], Any], recipe: tuple[Loader, Store], *partition: Any
) -> Any:
    loader, store = recipe
    (rows,) = loader.load(item.holding(partition[0]) if partition else item, store)
    return view(rows)
