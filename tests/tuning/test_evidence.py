import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from dlr.tuning.evidence import Evidence


@given(st.integers(0, 1000), st.integers(2, 12), st.floats(0.1, 50), st.floats(0, 50))
def test_banded_evidence_equals_the_dense_gaussian_integral(seed, size, ridge, smooth):
    rng = np.random.default_rng(seed)
    curvature, pull = rng.uniform(0.5, 20, size), rng.normal(0, 4, size)
    steps = np.diff(np.eye(size), axis=0)[:, rng.permutation(size)]
    prior = ridge * np.eye(size) + smooth * steps.T @ steps
    design = np.column_stack([np.ones(size), np.eye(size)])  # with a free intercept
    posterior = design.T @ (curvature[:, None] * design) + np.pad(prior, (1, 0))
    joint = design.T @ pull
    with_term = joint @ np.linalg.solve(posterior, joint) - np.linalg.slogdet(posterior)[1]
    without = pull.sum() ** 2 / curvature.sum() - np.log(curvature.sum())
    expected = (with_term + np.linalg.slogdet(prior)[1] - without) / 2

    evidence = Evidence(curvature[None], pull[None], [sparse.csr_array(steps.T @ steps)], 1, True)
    assert evidence(np.array([ridge, smooth])) == pytest.approx(expected, abs=1e-8)
