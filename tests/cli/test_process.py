"""What only a process of its own can show."""

import os
import signal
import subprocess
import sys
import tempfile

import psutil
import pytest

import dlr
from tests import samples

DLR = [sys.executable, "-m", "dlr"]


def imported_by(*arguments):
    result = subprocess.run(
        [sys.executable, "-X", "importtime", *arguments], capture_output=True, text=True, check=True
    )
    return {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}


@pytest.mark.parametrize("arguments", [["--help"], ["train", "--help"]])
def test_help_loads_nothing_heavy(arguments):
    modules = imported_by("-m", "dlr", *arguments)
    assert "click" in modules
    assert not modules & {"numba", "distributed", "dask", "pyarrow", "scipy"}


def test_scoring_in_memory_needs_no_dask(mixed, tmp_path):
    dlr.train(mixed, "y").save(path := tmp_path / "m.dlr")
    code = f"import dlr; dlr.load({str(path)!r}).predict({mixed[:3].to_pydict()})"
    assert not imported_by("-c", code) & {"dask", "distributed"}


@pytest.mark.parametrize("temporary", ["short", "long" * 30])
def test_the_workers_of_the_command_give_the_bytes_of_threads(mixed, write, tmp_path, temporary):
    """Whatever lies in the working folder, and even where a socket's name would be too long."""
    data = write("t.parquet", mixed)
    dlr.train(data, "y").save(tmp_path / "threads.dlr")
    (tmp_path / "yaml.py").write_text("raise SystemExit('a script of the user was imported')")
    line = [sys.executable, "-P", "-m", "dlr", "train", data, "--target", "y", "--workers=2"]
    with tempfile.TemporaryDirectory(prefix=temporary) as folder:
        ended = subprocess.run(
            [*line, "-o", "workers.dlr"],
            cwd=tmp_path,
            env=os.environ | {"TMPDIR": folder},
            capture_output=True,
            text=True,
        )
        assert not os.listdir(folder)
    assert ended.returncode == 0 and "Traceback" not in ended.stderr, ended.stderr
    assert (tmp_path / "workers.dlr").read_bytes() == (tmp_path / "threads.dlr").read_bytes()


@pytest.mark.skipif(os.name != "posix", reason="it signals a process group")
@pytest.mark.parametrize(
    ("number", "where"),
    [(signal.SIGINT, []), (signal.SIGTERM, []), (signal.SIGINT, ["--workers", "2"])],
    ids=["ctrl-c", "terminate", "ctrl-c with workers"],
)
def test_an_interrupted_run_leaves_nothing_behind(write, tmp_path, number, where):
    data = write("t.parquet", samples.mixed(50_000))
    (out := tmp_path / "m.dlr").write_text("earlier")
    (cache := tmp_path / "cache").mkdir()
    endless = ["--solver", "sgd", "--batch-size", "1", "--tol", "1e-15"]
    with subprocess.Popen(
        [*DLR, "train", data, "--target", "y", "-o", out, "--cache-dir", cache, *endless, *where],
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(
            signal.SIGINT, signal.SIG_DFL
        ),  # background jobs ignore it
    ) as process:
        try:
            assert any("Fitting" in line for line in process.stderr)
            children = psutil.Process(process.pid).children(recursive=True)
            os.killpg(process.pid, number)  # the whole group, as a terminal does
            _, errors = process.communicate(timeout=60)
        finally:
            process.kill()
    assert process.returncode == 130
    assert "interrupted" in errors and "Traceback" not in errors
    assert out.read_text() == "earlier"
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["cache", "m.dlr", "t.parquet"]
    for child in children:
        assert has_ended(child)


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE or process.wait(10) is None
    except psutil.NoSuchProcess:
        return True
