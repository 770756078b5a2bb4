from collections import Counter

import pytest

from dlr.engine.chunks import Chunk
from dlr.engine.placement import cut_for, share_out


@pytest.mark.parametrize("workers", [1, 2, 3, 8, 100, 800])
@pytest.mark.parametrize("blocks", [1, 37, 40_000])
def test_tasks_cover_all_blocks_and_their_number_is_bounded_by_the_workers(workers, blocks):
    items = [Chunk(number, None) for number in range(blocks)]
    threads = {str(name): 1 for name in range(workers)}
    spans = cut_for(items, threads)
    assert [low for low, _ in spans] + [blocks] == [0] + [high for _, high in spans]
    assert len(spans) <= max(2 * workers, min(16 * workers, 256))
    load = Counter()
    for (low, high), worker in share_out(items, spans, threads, {}).items():
        load[worker] += high - low
    assert max(load.values()) <= 2 * -(-blocks // workers)
