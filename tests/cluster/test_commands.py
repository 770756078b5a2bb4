"""The commands in the deployment files, run as plain processes on loopback."""

import asyncio
import subprocess
import sys
import threading
from pathlib import Path

import asyncssh
import dask
import psutil
import pytest
import yaml
from distributed import Client
from distributed.security import Security

import dlr
from scripts.drill.rig import PATIENCE
from tests import samples

CLUSTER = Path(__file__).resolve().parents[2] / "cluster"
pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it needs all of 127.0.0.0/8")


def local(words, places):
    """With each container's names and paths replaced by this machine's."""
    for old, new in places.items():
        words = [word.replace(old, str(new)) for word in words]
    return bound(words)


def bound(words):
    """Checked before it starts, since Dask's default is to listen on every interface."""
    if words[0] == "dask":
        assert {"--host", "--interface"} & set(words)
        assert "--dashboard-address" in words
    return words


def listens_on(*processes):
    roots = [psutil.Process(process.pid) for process in processes]
    family = [each for root in roots for each in (root, *root.children(recursive=True))]
    return {c.laddr.ip for p in family for c in p.net_connections() if c.status == "LISTEN"}


def test_kubernetes_commands_over_tls_and_s3_give_the_bytes_of_threads(
    start, tls, port, s3, tmp_path, threads_write
):
    for part in range(2):  # large enough for a block each
        s3.write(f"train/{part}.parquet", samples.mixed(140_000, part).drop_columns("income"))
    spec = yaml.safe_load((CLUSTER / "kubernetes/cluster.yaml").read_text())["spec"]
    driver = yaml.safe_load((CLUSTER / "kubernetes/train.yaml").read_text())

    def run(pod, number):
        (container,) = pod["spec"]["containers"]
        (home := tmp_path / f"pod-{number}").mkdir()
        places = {"/cache": home, "/tls/container.yaml": tls / "dask.yaml", "s3://BUCKET": s3.url}
        places |= {"8786": port, "dlr-scheduler": "127.0.0.2", "$(POD_IP)": f"127.0.0.{number}"}
        places["$(DASK_WORKER_NAME)"] = f"worker-{number}"
        given = {
            e["name"]: local([e["value"]], places)[0] for e in container["env"] if "value" in e
        }
        return start(local(container["args"], places), given, cwd=home)

    pods = [run(spec["scheduler"], 2), run(spec["worker"], 3), run(spec["worker"], 4)]
    address = f"tls://127.0.0.2:{port}"
    keys = {"tls_client_cert": str(tls / "node.pem"), "tls_client_key": str(tls / "node.key")}
    security = Security(tls_ca_file=str(tls / "ca.pem"), require_encryption=True, **keys)
    with Client(address, security=security, timeout=PATIENCE, set_as_default=False) as client:
        client.wait_for_workers(2, PATIENCE)
        client.get_task_stream()
        assert run(driver, 5).wait(PATIENCE) == 0
        used = {t["worker"] for t in client.get_task_stream() if t["key"].startswith("dlr-pass")}
    assert {worker.rpartition(":")[0] for worker in used} == {"tls://127.0.0.3", "tls://127.0.0.4"}
    with s3.system.open_input_stream(f"{s3.path}/model.dlr") as written:
        assert written.read() == threads_write(f"{s3.url}/train")
    assert listens_on(*pods) == {f"127.0.0.{number}" for number in (1, 2, 3, 4)}
    with (
        dask.config.set({"dlr.connect-timeout": "0.5s"}),
        pytest.raises(dlr.RunError, match="TLS is not set up here"),
    ):
        dlr.train(f"{s3.url}/train", "y", scheduler=address)


def test_compose_commands_train_a_model(start, port, data, tmp_path, threads_write):
    services = yaml.safe_load((CLUSTER / "compose.yaml").read_text())["services"]
    places = {"8786": port, "//scheduler": "//127.0.0.1", "/cache": tmp_path, "/data": tmp_path}
    places["eth0"] = "lo"
    scheduler, worker, driver = (local(each["command"], places) for each in services.values())
    scheduler[scheduler.index("--host") + 1] = "127.0.0.1"
    servers = start(scheduler), start(worker)
    assert start(driver, {"DASK_DLR__CONNECT_TIMEOUT": f"{PATIENCE}s"}).wait(PATIENCE) == 0
    assert (tmp_path / "model.dlr").read_bytes() == threads_write(data)
    assert listens_on(*servers) == {"127.0.0.1"}


@pytest.fixture
def trains_through(start, data, tmp_path, threads_write):
    def check(recipe, *arguments, **environment):
        line = [sys.executable, CLUSTER / recipe, *arguments]
        server = start(line, environment, stdout=subprocess.PIPE, cwd=tmp_path)
        address = server.stdout.readline().strip()
        assert address.startswith("tls://127.0.0.1:")
        line = ["dlr", "train", data, "--target", "y", "-o", tmp_path / "m.dlr"]
        assert start([*line, "--scheduler", address]).wait(PATIENCE) == 0
        assert (tmp_path / "m.dlr").read_bytes() == threads_write(data)
        return server

    return check


def test_the_slurm_recipe_trains_a_model(trains_through, tmp_path):
    stand_ins = {
        "sbatch": 'cp "$1" job; bash job >job.log 2>&1 &\necho Submitted batch job 1',
        "scancel": "",
    }
    for name, body in stand_ins.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{body}\n")
        (tmp_path / name).chmod(0o755)
    job = ["--jobs", 1, "--cores", 1, "--memory", "2GB"]
    server = trains_through("on_slurm.py", "--interface", "lo", *job, TMPDIR=str(tmp_path))
    assert listens_on(server) == {"127.0.0.1"}


@pytest.fixture
def ssh_home(start, tmp_path):
    """A home folder whose key opens an SSH server on loopback, with the processes that it runs."""
    host, user = (asyncssh.generate_private_key("ssh-ed25519") for _ in range(2))
    ran = []

    async def run(session):
        ran.append(process := start(["sh", "-c", session.command], stderr=subprocess.PIPE))
        while text := await asyncio.to_thread(process.stderr.readline):
            session.stderr.write(text)
        session.exit(process.wait())

    async def listen():
        allowed = asyncssh.import_authorized_keys(user.export_public_key().decode())
        return await asyncssh.listen(
            "127.0.0.1",
            0,
            server_host_keys=[host],
            authorized_client_keys=allowed,
            process_factory=run,
        )

    loop = asyncio.new_event_loop()
    server = loop.run_until_complete(listen())
    threading.Thread(target=loop.run_forever, daemon=True).start()
    (folder := tmp_path / ".ssh").mkdir()
    user.write_private_key(folder / "id_ed25519")
    (folder / "config").write_text(f"Port {server.get_port()}\nIdentityAgent none\n")
    (folder / "known_hosts").write_text(f"* {host.export_public_key().decode()}")
    yield str(tmp_path), ran
    loop.call_soon_threadsafe(server.close)


def test_the_ssh_recipe_trains_a_model(trains_through, ssh_home):
    home, ran = ssh_home
    trains_through(
        "over_ssh.py", "127.0.0.1", "127.0.0.1", "--interface", "lo", "--port", 0, HOME=home
    )
    assert listens_on(*(process for process in ran if process.poll() is None)) == {"127.0.0.1"}
