"""Fixtures that all tests share."""

from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from click.testing import CliRunner
from hypothesis import settings

from dlr.cli.commands import cli
from tests import samples

settings.register_profile("quick", max_examples=40, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def shared_data():
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the public data in ../shared is absent")
    return folder


@pytest.fixture(scope="session")
def cluster(tmp_path_factory):
    """The address of two worker processes. No client is active, so other tests stay on threads."""
    from distributed import LocalCluster

    with LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        protocol="tcp://",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        worker_dashboard_address="127.0.0.1:0",
        memory_limit="2GB",
        local_directory=str(tmp_path_factory.mktemp("workers")),
    ) as running:
        yield running.scheduler_address


@pytest.fixture(params=["threads", "cluster"])
def place(request):
    """The options for each place to run in."""
    return {"scheduler": request.getfixturevalue("cluster")} if request.param == "cluster" else {}


@pytest.fixture
def command(tmp_path, monkeypatch):
    """Runs `dlr` in this process, in the test's folder, and checks its exit status."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, status=0):
        result = CliRunner().invoke(cli, list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return run


@pytest.fixture
def write(tmp_path):
    """Writes a table, or a dict of columns, as Parquet in the test's folder."""

    def write(name, table, **options):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        pq.write_table(pa.table(table), path, **options)
        return path

    return write


@pytest.fixture
def table_t():
    """Level a has 1 positive in 4 rows, and b has 3, so the fit is known in closed form."""
    return pa.table({"g": list("aaaabbbb"), "y": [1, 0, 0, 0, 1, 1, 1, 0]})


@pytest.fixture(scope="session")
def mixed():
    return samples.mixed(3000)
