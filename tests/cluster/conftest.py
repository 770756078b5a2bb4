import os
import signal
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pyarrow.parquet as pq
import pytest

import dlr
from tests import samples

CLUSTER = Path(__file__).resolve().parents[2] / "cluster"


@pytest.fixture(scope="session")
def tls(tmp_path_factory):
    folder = tmp_path_factory.mktemp("keys") / "tls"
    subprocess.run([CLUSTER / "make-tls", folder], check=True, capture_output=True)
    return folder


@pytest.fixture
def port():
    with socket.create_server(("127.0.0.1", 0)) as held:
        return held.getsockname()[1]


@pytest.fixture
def start(tls, tmp_path):
    """Starts a command that has the keys. It and its children end with the test."""
    started = []

    def start(line, environment=(), **options):
        path = os.pathsep.join(
            [str(tmp_path), str(Path(sys.executable).parent), os.environ["PATH"]]
        )
        ours = {"DASK_CONFIG": str(tls / "dask.yaml"), "DASK_TEMPORARY_DIRECTORY": str(tmp_path)}
        process = subprocess.Popen(
            list(map(str, line)),
            env=os.environ | ours | {"PATH": path} | dict(environment),
            start_new_session=True,
            text=True,
            **options,
        )
        started.append(process)
        return process

    yield start
    for process in started:
        with suppress(ProcessLookupError), process:
            os.killpg(process.pid, signal.SIGKILL)


@pytest.fixture
def data(tmp_path):
    (tmp_path / "train").mkdir()
    pq.write_table(samples.mixed(2000), tmp_path / "train" / "0.parquet")
    return tmp_path / "train"


@pytest.fixture
def threads_write(tmp_path):
    """The bytes of the model that threads fit."""

    def train(data):
        dlr.train(data, "y").save(tmp_path / "threads.dlr")
        return (tmp_path / "threads.dlr").read_bytes()

    return train
