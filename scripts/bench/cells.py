"""The table of what is timed. A new cell is one more line in `CELLS`.

Each peer has its best solver and the loosest tolerance that ends within about 1e-4 of the optimum,
relative to it, on the full-size data. Tune them again when a peer's release or a data set changes.
Not tuned, as no run of them has ended near it: glum and scikit-learn on `wide`, Snap ML on `dense`.
Not tuned at full size: both peers of `l1`, and scikit-learn on `poisson`.
"""

from dataclasses import dataclass

from bench.datasets import DENSE, SEVEN_CLASSES, TALL, TALL_COUNTS, WIDE, Dataset
from bench.peers import Peer
from bench.problem import Problem

LOGISTIC = Problem()


@dataclass(frozen=True)
class Cell:
    name: str
    dataset: Dataset
    peers: tuple[Peer, ...]  # the fastest known comes first, and by default it alone runs
    binned: bool = True  # for both sides: numbers get quantile bins, or are used as they are
    options: tuple[str, ...] = ()  # more arguments for `dlr train`
    problem: Problem = LOGISTIC


TALL_PEERS = (
    Peer("glum", {"solver": "lbfgs", "gradient_tol": 1e-3, "dtype": "float32"}),
    Peer("scikit-learn", {"solver": "lbfgs", "tol": 2e-4, "dtype": "float32"}),
    Peer("snapml", {"tol": 1e-3}),
)
WIDE_PEERS = (
    Peer("snapml", {"tol": 3e-3}),
    Peer("glum", {"solver": "lbfgs", "gradient_tol": 1e-6, "max_iter": 10_000}),
    Peer("scikit-learn", {"solver": "lbfgs", "tol": 1e-6, "dtype": "float32"}),
)
DENSE_PEERS = (
    Peer("glum", {"solver": "irls-ls", "gradient_tol": 1e-2, "dtype": "float32"}),
    Peer("scikit-learn", {"solver": "newton-cholesky", "tol": 1e-1}),
    Peer("snapml", {"tol": 1e-3}),
)
POISSON_PEERS = (
    Peer("glum", {"solver": "lbfgs", "gradient_tol": 1e-3, "dtype": "float32"}),
    Peer("scikit-learn", {"solver": "lbfgs", "tol": 1e-4, "dtype": "float32"}),
)
# These two need a Hessian, and in single precision glum's is too coarse: its L1 fit fails.
ERRORS_PEERS = (Peer("glum", {"solver": "lbfgs", "gradient_tol": 1e-3}),)
L1_PEERS = (
    Peer("glum", {"solver": "irls-cd", "gradient_tol": 1e-2}),
    Peer("snapml", {"tol": 1e-3}),
)
# glum has no softmax.
SOFTMAX_PEERS = (Peer("scikit-learn", {"solver": "newton-cg", "tol": 3e-4, "dtype": "float32"}),)

CELLS = (
    Cell("tall", TALL, TALL_PEERS),
    Cell("wide", WIDE, WIDE_PEERS),
    Cell("dense", DENSE, DENSE_PEERS, binned=False),
    Cell("poisson", TALL_COUNTS, POISSON_PEERS, problem=Problem("poisson")),
    Cell("l1", TALL, L1_PEERS, problem=Problem(l2=0, l1=100)),
    Cell("errors", TALL, ERRORS_PEERS, problem=Problem(errors=True)),
    Cell("softmax", SEVEN_CLASSES, SOFTMAX_PEERS, problem=Problem("multinomial")),
)
