"""Logistic regression on one machine. It imports nothing from dlr."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import scipy.sparse
from scipy.special import expit


@dataclass(frozen=True)
class Solution:
    coef: np.ndarray  # the intercept first
    objective: float
    probabilities: np.ndarray


def newton(columns, y, l2=1.0, weight=1.0, offset=0.0):
    """Minimises Σ weight·loss + Σ l2/2·β² with a dense Hessian. `l2` may differ by column."""
    x = scipy.sparse.hstack([np.ones((len(y), 1)), scipy.sparse.csr_array(columns)], format="csr")
    y, weight = np.asarray(y, float), np.broadcast_to(weight, len(y))
    ridge = np.append(0.0, np.broadcast_to(l2, x.shape[1] - 1))
    coef = np.zeros(x.shape[1])
    for _ in range(50):
        p = expit(x @ coef + offset)
        gradient = x.T @ (weight * (p - y)) + ridge * coef
        hessian = (x.T @ (scipy.sparse.diags_array(weight * p * (1 - p)) @ x)).toarray()
        step = np.linalg.solve(hessian + np.diag(ridge), gradient)
        coef -= step
        if gradient @ step < 1e-14:
            margin = x @ coef + offset
            total = weight @ (np.logaddexp(0, margin) - y * margin) + ridge @ coef**2 / 2
            return Solution(coef, total / weight.sum(), expit(margin))
    raise AssertionError("the reference did not converge")


def one_hot(frame, edges):
    """Each column's indicators, binned where it has edges. Missing is a level of its own."""
    parts = []
    for name, values in frame.items():
        if name in edges:
            values = pd.cut(values, [-np.inf, *edges[name], np.inf], right=False)
        codes, _ = pd.factorize(values, use_na_sentinel=False)
        parts.append(scipy.sparse.csr_array((np.ones(len(codes)), (np.arange(len(codes)), codes))))
    return scipy.sparse.hstack(parts, format="csr")


def printed_edges(coefficients):
    """Each binned column's edges, read as a user would from names such as `age=[18, 30)`."""
    edges = {}
    for name in coefficients["name"].to_pylist():
        column, _, level = name.partition("=")
        if level.startswith("[") and (low := float(level[1:].partition(",")[0])) > -np.inf:
            edges.setdefault(column, []).append(low)
    return edges
