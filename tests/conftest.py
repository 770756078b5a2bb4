"""Fixtures that all tests share."""

import os
import uuid
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from click.testing import CliRunner
from hypothesis import settings
from pyarrow import fs

from dlr.cli.commands import cli
from tests import samples
from tests.data import seaweed

settings.register_profile("quick", max_examples=40, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")

# Set before any worker starts, so that no test can use real keys or reach a real store.
for name in [name for name in os.environ if name.startswith("AWS_")]:
    del os.environ[name]
os.environ.update(
    AWS_ACCESS_KEY_ID=seaweed.KEY,
    AWS_SECRET_ACCESS_KEY=seaweed.SECRET,
    AWS_REGION=seaweed.REGION,
    AWS_ENDPOINT_URL=f"http://{seaweed.HOST}:0",  # nothing can listen there; `s3` replaces it
    AWS_EC2_METADATA_DISABLED="true",
    AWS_CONFIG_FILE=os.devnull,
    AWS_SHARED_CREDENTIALS_FILE=os.devnull,
)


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


@dataclass(frozen=True)
class S3Folder:
    endpoint: str
    system: fs.S3FileSystem  # a client that shares no code with dlr
    path: str  # bucket/folder

    @property
    def url(self):
        return f"s3://{self.path}"

    def write(self, name, table, **options):
        """Writes Parquet, and returns its URL."""
        pq.write_table(pa.table(table), f"{self.path}/{name}", filesystem=self.system, **options)
        return f"{self.url}/{name}"

    def names(self):
        found = self.system.get_file_info(fs.FileSelector(self.path, True, True))
        return sorted(info.path.removeprefix(f"{self.path}/") for info in found if info.is_file)


@pytest.fixture(scope="session")
def s3_endpoint(tmp_path_factory):
    if not seaweed.program():
        stop = pytest.fail if os.environ.get("DLR_REQUIRE_S3") else pytest.skip
        stop("SeaweedFS is not installed; run scripts/install-seaweedfs")
    with seaweed.serving(tmp_path_factory.mktemp("s3"), "tests") as endpoint:
        yield endpoint


@pytest.fixture
def s3(s3_endpoint, monkeypatch):
    """An empty folder on a real S3 server. This process and its new children point to it."""
    monkeypatch.setenv("AWS_ENDPOINT_URL", s3_endpoint)
    return S3Folder(s3_endpoint, seaweed.client(s3_endpoint), f"tests/{uuid.uuid4().hex}")


@pytest.fixture
def s3_cluster(s3, cluster):
    """The address of `cluster`, with its workers pointed to the S3 server too."""
    from distributed import Client

    with Client(cluster, set_as_default=False) as client:
        client.run(lambda url: os.environ.update(AWS_ENDPOINT_URL=url), s3.endpoint)
    return cluster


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
