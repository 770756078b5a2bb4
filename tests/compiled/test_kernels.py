"""Kernels give what their Python gives, and their kept machine code is never stale or damaged."""

import os
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from dlr.arrays import Floats
from dlr.compiled import kernel

SCRIPT = """
import sys
import numpy as np
from dlr.compiled import kernel

@kernel
def scaled(x) -> float:
    return x[0] * {factor}

print(scaled(np.array([2.0])), "numba" in sys.modules)
"""


@kernel
def weighted_sum(values: Floats, factor: float, shift: int) -> float:
    total = 0.0
    for i in range(values.shape[0]):
        for j in range(values.shape[1]):
            total += factor * values[i, j] * (i + shift * j)
    return total


@given(
    arrays(
        st.sampled_from(["u1", "f8"]),
        array_shapes(min_dims=2, max_dims=2),
        elements=st.integers(0, 99),
    ),
    st.sampled_from([lambda a: a, np.transpose, lambda a: a[::-1, ::2], lambda a: a[:0]]),
)
def test_a_kernel_takes_arrays_of_any_layout(values, view):
    i, j = np.indices(view(values).shape)
    assert weighted_sum(view(values), 0.5, -3) == (0.5 * view(values) * (i - 3 * j)).sum()


def test_a_kernel_that_may_raise_is_refused():
    @kernel
    def first(values: Floats) -> float:
        if not len(values):
            raise ValueError
        return values[0]

    with pytest.raises(TypeError, match="first may raise"):
        first(np.ones(3))


@pytest.fixture
def run(tmp_path):
    """The script's result, and whether it needed Numba."""

    def run(factor=3, cache=tmp_path / "cache"):
        (script := tmp_path / "script.py").write_text(SCRIPT.format(factor=factor))
        environment = os.environ | {"NUMBA_CACHE_DIR": str(cache)}
        return subprocess.check_output([sys.executable, script], env=environment, text=True).strip()

    return run


def test_code_is_compiled_again_only_when_its_source_changes(run):
    assert [run(), run(), run(factor=4)] == ["6.0 True", "6.0 False", "8.0 True"]


@pytest.mark.parametrize("name", ["NUMBA_DISABLE_JIT", "NUMBA_BOUNDSCHECK"])
def test_numbas_switches_for_debugging_change_nothing(run, monkeypatch, name):
    monkeypatch.setenv(name, "1")
    assert run() == "6.0 True"


def test_a_damaged_file_is_compiled_again(run, tmp_path):
    run()
    (file,) = (tmp_path / "cache").rglob("*.o")
    file.write_bytes(file.read_bytes()[:-100])
    assert [run(), run()] == ["6.0 True", "6.0 False"]


def test_kernels_run_with_no_folder_to_keep_them_in(run, tmp_path):
    assert run(cache=tmp_path / "script.py" / "cache") == "6.0 True"
