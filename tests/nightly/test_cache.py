"""Blocks that last from night to night."""

import shutil

import pytest

import dlr
from dlr.features.encoder import Encoder


@pytest.fixture
def cached(site):
    site.configure(cache_dir="cache")
    site.night(5)
    return site


@pytest.fixture
def encoded(cached, monkeypatch):
    """The dates of the blocks that are encoded from now on."""
    dates, encode = [], Encoder.__call__

    def spy(self, batch, ready):
        if self.day:
            dates.append(str(batch.table["date"][0]))
        return encode(self, batch, ready)

    monkeypatch.setattr(Encoder, "__call__", spy)
    return dates


def test_only_new_and_changed_days_are_encoded(cached, encoded):
    cached.put(3, cached.rows(33))
    cached.night(6)
    assert sorted(encoded) == ["2024-03-03", "2024-03-06"]


def test_days_that_leave_the_window_leave_the_cache(cached):
    first = cached.snapshot("cache").keys()
    cached.night(7)
    second = cached.snapshot("cache").keys()
    assert (len(first), len(second), len(first & second)) == (5, 5, 3)


@pytest.mark.parametrize("options", [{}, {"sample_negatives": 0.5}])
def test_the_model_has_the_same_bytes_without_the_cache(site, options):
    models = []
    for place in ({"cache_dir": "cache"}, {}):
        shutil.rmtree(site.current.parent, ignore_errors=True)
        site.configure(bins=4, **options, **place)
        for day in (5, 6, 7):
            site.night(day)
        models.append(site.current.read_bytes())
    assert models[0] == models[1]


def test_damaged_blocks_are_encoded_again(cached, encoded):
    for number, (path, content) in enumerate(cached.snapshot("cache").items()):
        path.write_bytes(content[: len(content) // 2 * (number % 2)])
    cached.night(6)
    assert len(encoded) == 5


def test_the_cache_can_be_deleted_between_runs(cached):
    for path in ("cache", "registry"):
        shutil.rmtree(cached.folder / path)
    cached.night(5)
    assert len(cached.snapshot("cache")) == 5


def test_a_cache_that_others_may_write_to_is_refused(cached):
    (folder,) = (cached.folder / "cache").glob("dlr-job-*")
    folder.chmod(0o777)
    with pytest.raises(dlr.Error, match="other users"):
        cached.night(6)


def test_a_cluster_makes_the_same_model_as_threads(site, cluster):
    models = []
    for place in ({"scheduler": cluster, "cache_dir": "cache"}, {}):
        shutil.rmtree(site.current.parent, ignore_errors=True)
        site.configure(bins=4, **place)
        site.night(5)
        site.night(6)
        models.append(site.current.read_bytes())
    assert models[0] == models[1]
