import pytest
from distributed import Client, get_task_stream

import dlr
from tests import samples


def test_an_active_client_is_used_and_left_open(cluster, table_t):
    with Client(cluster) as client:
        with get_task_stream(client) as stream:
            model = dlr.train(table_t, "y", **samples.T_OPTIONS)
        assert any(str(task["key"]).startswith("dlr-pass") for task in stream.data)
        assert client.submit(abs, -1).result() == 1
    assert samples.by_name(model) == pytest.approx(samples.T_COEFFICIENTS)


def test_bad_data_on_a_worker_is_an_input_error(cluster, write):
    path = write("t.parquet", {"x": [1, 2, float("inf")], "y": [0, 1, 0]})
    with pytest.raises(dlr.InputError, match=r't\.parquet.*"x"'):
        dlr.train(path, "y", features=["num(x)"], scheduler=cluster)
