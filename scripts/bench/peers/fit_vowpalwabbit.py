"""Vowpal Wabbit's L-BFGS, since its online updates stop well short of the optimum.

It reads only its own formats, so writing the rows as text is part of its time.
"""

import tempfile
from itertools import count
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from scipy.sparse import csr_matrix
from vowpalwabbit import Workspace

from bench.peers.encode import Floats, Source
from bench.peers.fitted import Coefficients, Fitted
from bench.problem import Problem

CONSTANT = 11_650_396  # the fixed hash of its intercept
MAX_PASSES = 1_000  # out of reach, so that the tolerance or the time limit ends the fit
BATCH_ROWS = 100_000  # bounds the text in memory


def fit(source: Source, problem: Problem, termination: float) -> Fitted:
    matrix, target = source.matrix(np.float32), source.target(np.float32)
    if source.binned:
        return Fitted(_train(matrix, target, problem, termination), matrix, target)
    # On columns of very different scales it stalls. At this many rows the penalty hardly minds.
    centre, spread = matrix.mean(axis=0, dtype=float), matrix.std(axis=0)
    standard = _train((matrix - centre.astype(np.float32)) / spread, target, problem, termination)
    coef = standard.coef_ / spread
    return Fitted(Coefficients(coef, standard.intercept_ - coef @ centre), matrix, target)


def _train(
    matrix: csr_matrix | Floats, target: Floats, problem: Problem, termination: float
) -> Coefficients:
    bits = next(bits for bits in count(1) if CONSTANT % 2**bits >= matrix.shape[1])  # a free slot
    with tempfile.TemporaryDirectory() as scratch:
        text = Path(scratch, "rows.txt")
        _write(matrix, target, text)
        arguments = ["--data", str(text), "--cache", "--quiet", "--holdout_off", "-b", str(bits)]
        arguments += ["--bfgs", "--passes", str(MAX_PASSES), "--termination", str(termination)]
        arguments += ["--loss_function", "logistic", "--l2", str(problem.l2)]
        workspace = Workspace(arg_list=[*arguments, "--no_bias_regularization"])  # this trains
        coef = np.array([workspace.get_weight(index) for index in range(matrix.shape[1])])
        intercept = workspace.get_weight(CONSTANT % 2**bits)
        workspace.finish()
    return Coefficients(coef, intercept)


def _write(matrix: csr_matrix | Floats, target: Floats, path: Path) -> None:
    options = pyarrow.csv.WriteOptions(include_header=False, delimiter=" ", quoting_style="none")
    with path.open("wb") as file:
        for first in range(0, len(target), BATCH_ROWS):
            batch = slice(first, first + BATCH_ROWS)
            labels = pa.array(2 * target[batch].astype(np.int8) - 1)
            columns = [labels, pa.repeat("|", len(labels)), *_features(matrix[batch])]
            table = pa.table({str(index): column for index, column in enumerate(columns)})
            pyarrow.csv.write_csv(table, file, options)


def _features(rows: csr_matrix | Floats) -> list[pa.Array]:
    """Named by number, which it takes as the slot itself, so that nothing collides."""
    if isinstance(rows, csr_matrix):
        return [pa.array(term) for term in rows.indices.reshape(rows.shape[0], -1).T]
    return [
        pc.binary_join_element_wise(str(index), pa.array(values).cast(pa.string()), ":")
        for index, values in enumerate(rows.T)
    ]
