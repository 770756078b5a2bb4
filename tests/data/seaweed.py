"""A real S3 server for the tests: SeaweedFS, on loopback, checking keys."""

import json
import os
import shutil
import socket
import subprocess
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

from pyarrow import fs

HOST = "127.0.0.1"
KEY, SECRET, REGION = "DUMMYKEYID", "dummy/secret+0123456789", "us-east-1"
_PATIENCE = 120  # seconds
# For its first 15 seconds the server holds uploads up. A client then gives up and sends them again,
# and the first copy may still land later, which is a file that changed.
_WARM_UP = 16
_PORTS = [
    f"{part}.port{kind}" for part in ("s3", "master", "volume", "filer") for kind in ("", ".grpc")
]


def program():
    installed = Path(__file__).resolve().parents[2] / ".tools" / "seaweedfs" / "bin"
    return shutil.which("weed") or shutil.which("weed", path=installed)


def client(endpoint):
    return fs.S3FileSystem(
        access_key=KEY,
        secret_key=SECRET,
        region=REGION,
        endpoint_override=endpoint,
        allow_bucket_creation=True,
        allow_delayed_open=True,  # one request for a small object, not three
        request_timeout=_PATIENCE,
    )


def _free_ports(count):
    with ExitStack() as held:
        sockets = [held.enter_context(socket.create_server((HOST, 0))) for _ in range(count)]
        return [each.getsockname()[1] for each in sockets]


@contextmanager
def serving(folder, bucket):
    """Yields the endpoint, once the bucket takes objects without delay."""
    keys = [{"accessKey": KEY, "secretKey": SECRET}]
    user = {"name": "tests", "credentials": keys, "actions": ["Admin", "Read", "Write", "List"]}
    (folder / "s3.json").write_text(json.dumps({"identities": [user]}))
    ports = dict(zip(_PORTS, _free_ports(len(_PORTS)), strict=True))
    options = ports | {
        "ip": HOST,
        "ip.bind": HOST,
        "s3.ip.bind": HOST,
        "dir": folder,
        "s3": "true",
        "s3.config": "s3.json",
        "s3.port.iceberg": 0,
        "s3.localSocket": "s3.sock",
        "filer.localSocket": "filer.sock",
        "master.telemetry": "false",
        "master.raftHashicorp": "true",  # elects itself sooner
        "master.volumeSizeLimitMB": 64,
        "volume.max": 30,
        "volume.minFreeSpace": 0,
    }
    line = [program(), f"-logdir={folder}", "server", *(f"-{k}={v}" for k, v in options.items())]
    log = folder / "output"
    # Without the caller's environment, whose keys it would take as one more user.
    bare = {"HOME": str(folder), "PATH": os.defpath}
    with (
        log.open("w") as output,
        subprocess.Popen(line, cwd=folder, env=bare, stdout=output, stderr=output) as server,
    ):
        try:
            _wait(server, ports["s3.port"], bucket, log)
            yield f"http://{HOST}:{ports['s3.port']}"
        finally:
            server.kill()
            for name, port in ports.items():  # it offers no other place for these
                Path(f"/tmp/seaweedfs-{name.split('.')[0]}-grpc-{port}.sock").unlink(
                    missing_ok=True
                )


def _wait(server, port, bucket, log):
    deadline = time.monotonic() + _PATIENCE
    while server.poll() is None and time.monotonic() < deadline:
        try:
            socket.create_connection((HOST, port)).close()
            system = client(f"http://{HOST}:{port}")
            system.create_dir(bucket)
            with system.open_output_stream(f"{bucket}/ready") as stream:
                stream.write(b"ready" * 1000)
            time.sleep(_WARM_UP)
            return
        except OSError:
            time.sleep(0.1)
    raise RuntimeError(f"SeaweedFS did not start:\n{log.read_text()[-2000:]}")
