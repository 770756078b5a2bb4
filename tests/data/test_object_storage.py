import gzip
import io
import itertools
import socket
import socketserver
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from urllib.parse import quote, urlsplit

import pyarrow.parquet as pq
import pytest
from pyarrow import csv
from pytest import approx

import dlr
from tests.data.seaweed import HOST, KEY, SECRET
from tests.samples import T_COEFFICIENTS, T_OPTIONS, by_name

T_LINE = ("--target", "y", "-f", 'cat(g, ref="a")', "--l2", 0)
T_MEANS = [0.25] * 4 + [0.75] * 4


def put(s3, name, content):
    with s3.system.open_output_stream(f"{s3.path}/{name}", compression=None) as stream:
        stream.write(content)


def get(s3, name):
    with s3.system.open_input_stream(f"{s3.path}/{name}", compression=None) as stream:
        return stream.read()


def test_more_files_than_one_listing_holds_give_the_bytes_of_local_disk(s3, mixed, write, tmp_path):
    names = [f"t/shard={i % 3}/{i:04}.parquet" for i in range(1010)]
    contents = [write(name, mixed.slice(2 * i, 2)).read_bytes() for i, name in enumerate(names)]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(put, [s3] * len(names), names, contents))
    options = {"features": ["cat(city)", "cat(shard)", "num(income)"], "family": "gaussian"}
    remote = dlr.train(f"{s3.url}/t", "y", **options)
    remote.save(f"{s3.url}/m.dlr")
    dlr.train(tmp_path / "t", "y", **options).save(tmp_path / "m.dlr")
    assert remote.info["rows"] == 2020
    assert get(s3, "m.dlr") == (tmp_path / "m.dlr").read_bytes()


def test_models_and_outputs_live_on_s3(s3, command, table_t):
    data, model = s3.write("t.parquet", table_t), f"{s3.url}/m.dlr"
    command("train", data, *T_LINE, "-o", model)
    for out in ("p.parquet", "p.csv", "parts", "parts"):
        command("predict", model, data, "-o", f"{s3.url}/{out}")
    part = f"parts/part-{0:015}.parquet"
    assert s3.names() == ["m.dlr", "p.csv", "p.parquet", "parts/_SUCCESS", part, "t.parquet"]
    for name, read in {
        "p.csv": csv.read_csv,
        "p.parquet": pq.read_table,
        part: pq.read_table,
    }.items():
        assert read(io.BytesIO(get(s3, name)))["prediction"].to_pylist() == approx(T_MEANS)
    assert "replace the input" in command("predict", model, data, "-o", data, status=2).stderr


def test_workers_read_and_write_s3(s3, s3_cluster, table_t):
    data = s3.write("t.parquet", table_t)
    model = dlr.train(data, "y", **T_OPTIONS, scheduler=s3_cluster)
    model.predict_to(data, f"{s3.url}/parts", scheduler=s3_cluster)
    written = pq.read_table(f"{s3.path}/parts", filesystem=s3.system)
    assert written["prediction"].to_pylist() == approx(T_MEANS)


def test_globs_odd_names_and_csv_work_on_s3(s3, table_t):
    s3.write("a b+é/g=a/0.parquet", table_t[:4].select(["y"]))
    put(s3, "a b+é/g=b/0.csv.gz", gzip.compress(b"y\n1\n1\n1\n0\n"))
    for data in ("a b+é", "a b+é/", "a*/g=?/0.*"):
        assert by_name(dlr.train(f"{s3.url}/{data}", "y", **T_OPTIONS)) == approx(T_COEFFICIENTS)
    with pytest.raises(dlr.InputError, match="no such file"):
        dlr.train(f"{s3.url}/absent", "y")


@contextmanager
def flaky(endpoint, fails):
    """A proxy that answers a request with 503, or hangs up, when `fails()` says so."""
    busy = b"HTTP/1.1 503 Slow Down\r\nContent-Length: 0\r\nConnection: close\r\n\r\n"
    faults, answers = [], itertools.cycle([busy, b""])

    def relay(server, client):
        with suppress(OSError):
            while chunk := server.recv(1 << 16):
                client.sendall(chunk)

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            with socket.create_connection((HOST, urlsplit(endpoint).port)) as server:
                threading.Thread(target=relay, args=(server, self.request), daemon=True).start()
                while chunk := self.request.recv(1 << 16):
                    if chunk.startswith((b"GET /", b"HEAD /", b"PUT /", b"POST /")) and fails():
                        faults.append(chunk)
                        self.request.sendall(next(answers))
                        break
                    server.sendall(chunk)
                server.shutdown(socket.SHUT_RDWR)

    with socketserver.ThreadingTCPServer((HOST, 0), Handler) as proxy:
        proxy.daemon_threads = True
        threading.Thread(target=proxy.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://{HOST}:{proxy.server_address[1]}", faults
        finally:
            proxy.shutdown()


@pytest.mark.parametrize("pattern", [[True, False], [True] * 4 + [False] * 1000])
def test_passing_faults_are_retried(s3, table_t, monkeypatch, pattern):
    data = s3.write("t.parquet", table_t)
    with flaky(s3.endpoint, itertools.cycle(pattern).__next__) as (endpoint, faults):
        monkeypatch.setenv("AWS_ENDPOINT_URL", endpoint)
        dlr.train(data, "y", **T_OPTIONS).save(f"{s3.url}/m.dlr")
        assert by_name(dlr.load(f"{s3.url}/m.dlr")) == approx(T_COEFFICIENTS)
    assert len(faults) >= 4


def test_a_missing_bucket_is_one_line(s3, command, write, table_t):
    local = write("t.parquet", table_t)
    for line in [
        ("train", "s3://absent/t", *T_LINE, "-o", "m.dlr"),
        ("train", "s3://absent/t/*.parquet", *T_LINE, "-o", "m.dlr"),
        ("train", local, *T_LINE, "-o", "s3://absent/m.dlr"),
    ]:
        (error,) = [x for x in command(*line, status=1).stderr.splitlines() if x[0] != "["]
        assert "s3://absent" in error and "bucket" in error


@pytest.mark.parametrize("name", ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"])
def test_a_wrong_key_is_one_line(s3, command, table_t, monkeypatch, name):
    data = s3.write("t.parquet", table_t)
    command("train", data, *T_LINE, "-o", "m.dlr")
    monkeypatch.setenv(name, "mistaken")
    result = command("train", data, *T_LINE, "-o", "m.dlr", status=1)
    (error,) = [line for line in result.stderr.splitlines() if line[0] != "["]
    assert data in error and "credentials" in error and "mistaken" not in error


@pytest.mark.parametrize("secret", [SECRET, quote(SECRET, safe="")])
def test_keys_in_a_url_work_and_reach_no_model_or_log(
    s3, command, table_t, tmp_path, monkeypatch, secret
):
    s3.write("t.parquet", table_t)
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "mistaken")
    url = f"s3://{KEY}:{secret}@{s3.path}"
    results = [
        command("train", f"{url}/t.parquet", *T_LINE, "-o", f"{url}/m.dlr"),
        command("train", f"{url}/t.parquet", *T_LINE, "-o", f"{url}/m.dlr", "--json"),
        command("show", f"{url}/m.dlr"),
        command("predict", f"{url}/m.dlr", f"{url}/t.parquet", "-o", f"{url}/p"),
        command("evaluate", f"{url}/m.dlr", f"{url}/t.parquet", "--json"),
        command("train", f"{url}/absent", *T_LINE, "-o", "m", "--debug", status=2),
        command("train", url.replace("789@", "@"), *T_LINE, "-o", "m", "--debug", status=1),
        command("train", f"{url}?odd=1", *T_LINE, "-o", "m", "--debug", status=2),
        command("train", f"s3://{KEY}:{secret}@", *T_LINE, "-o", "m", "--debug", status=2),
    ]
    for text in [*(result.output for result in results), get(s3, "m.dlr").decode("latin-1")]:
        assert "0123456" not in text and KEY not in text


def test_a_process_that_used_s3_ends_cleanly(s3, table_t):
    data = s3.write("t.parquet", table_t)
    line = [sys.executable, "-m", "dlr", "train", data, *map(str, T_LINE), "-o", f"{s3.url}/m.dlr"]
    ended = subprocess.run(line, capture_output=True, text=True, check=True)
    assert all(line.startswith("[") for line in ended.stderr.splitlines())
