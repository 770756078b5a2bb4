"""The table of what is timed. A new cell is one more line in `CELLS`.

Each peer has its best solver and the loosest tolerance that ends within about 1e-4 of the optimum,
relative to it, on the full-size data. Tune them again when a peer's release or a data set changes.
Not tuned, as no run of them has ended near it: glum and scikit-learn on `wide`, Snap ML on `dense`.
"""

from dataclasses import dataclass

from bench.datasets import DENSE, TALL, WIDE, Dataset
from bench.peers import Peer


@dataclass(frozen=True)
class Cell:
    name: str
    dataset: Dataset
    peers: tuple[Peer, ...]  # the fastest known comes first, and by default it alone runs
    binned: bool = True  # for both sides: numbers get quantile bins, or are used as they are
    options: tuple[str, ...] = ()  # more arguments for `dlr train`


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

CELLS = (
    Cell("tall", TALL, TALL_PEERS),
    Cell("wide", WIDE, WIDE_PEERS),
    Cell("dense", DENSE, DENSE_PEERS, binned=False),
)
