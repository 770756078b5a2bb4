"""Importing this loads the compiled kernels, so that forked workers and drivers start with them."""

import numpy as np
import pyarrow as pa

import dlr
from scripts.drill.faults import OPTIONS

_rows = np.arange(100)
_table = pa.table({"x": np.sin(_rows), "g": np.where(_rows % 2, "a", "b"), "y": _rows % 3 == 0})
for _solver in ("newton", "lbfgs"):
    dlr.train(_table, solver=_solver, **OPTIONS)
