import json

import numpy as np
import pyarrow.parquet as pq
import pytest

import dlr


@pytest.fixture(params=[0, 1], ids=["unpenalised", "penalised"])
def saved(request, mixed, tmp_path):
    model = dlr.train(mixed, "y", features=["*", "num(income)"], l2=request.param, threshold=0.3)
    model.save(tmp_path / "m.dlr")
    return model, tmp_path / "m.dlr"


def test_a_loaded_model_is_the_saved_one(saved, mixed, tmp_path):
    model, path = saved
    loaded = dlr.load(path)
    assert loaded.coefficients().equals(model.coefficients())
    assert np.array_equal(loaded.predict(mixed), model.predict(mixed))
    assert loaded.summary() == model.summary()
    loaded.save(tmp_path / "again.dlr")
    assert (tmp_path / "again.dlr").read_bytes() == path.read_bytes()


def test_it_is_plain_parquet_with_json_metadata(saved):
    _, path = saved
    columns = ["name", "term", "level", "coef", "se", "z", "p", "count"]
    assert pq.read_table(path).column_names == columns
    stored = json.loads(pq.read_metadata(path).metadata[b"dlr"])
    assert (stored["release"], stored["threshold"]) == (dlr.__version__, 0.3)
    assert {"format", "terms", "settings", "fit"} <= stored.keys()
    assert not {"workers", "scheduler", "memory_limit", "cache_dir"} & stored["settings"].keys()


def test_a_newer_format_asks_for_an_upgrade(saved):
    _, path = saved
    stored = json.loads(pq.read_metadata(path).metadata[b"dlr"]) | {"format": 999}
    pq.write_table(pq.read_table(path).replace_schema_metadata({"dlr": json.dumps(stored)}), path)
    with pytest.raises(dlr.InputError, match="upgrade"):
        dlr.load(path)


def test_what_is_no_whole_model_is_refused_by_name(saved, write, table_t, tmp_path):
    _, path = saved
    path.write_bytes(path.read_bytes()[:-20])
    for wrong in (path, write("data.parquet", table_t), tmp_path / "absent.dlr"):
        with pytest.raises(dlr.InputError, match=wrong.name):
            dlr.load(wrong)
