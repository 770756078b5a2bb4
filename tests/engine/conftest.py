from contextlib import closing

import pytest

from dlr.data import fragments
from scripts.drill import faults
from scripts.drill.rig import Rig


@pytest.fixture(scope="session")
def many_files(tmp_path_factory):
    return faults.write_data(tmp_path_factory.mktemp("many") / "data", 13)


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(fragments, "FRAGMENT_ROWS", faults.BLOCK_ROWS)


@pytest.fixture(scope="module")
def shared_rig(tmp_path_factory):
    with closing(Rig(tmp_path_factory.mktemp("rig"), 2)) as rig:
        yield rig


@pytest.fixture
def rig(shared_rig, small_blocks):
    """Two workers that a test may kill, or add to."""
    before = set(shared_rig.workers)
    yield shared_rig
    for address in shared_rig.workers.keys() - before:
        shared_rig.kill(address)
    while len(shared_rig.workers) < 2:
        shared_rig.join()


@pytest.fixture
def bare_rig(tmp_path, small_blocks):
    """A scheduler of the test's own, with no workers yet."""
    with closing(Rig(tmp_path / "rig", 0)) as rig:
        yield rig
