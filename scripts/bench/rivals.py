"""Whom dlr is set against, and with which settings. The fastest known comes first.

A tuned peer has its best solver and the loosest tolerance that ends within about 1e-4 of the
optimum, relative to it, on the full-size data. Tune again when a release or a data set changes.
Tuned: `TALL`, `DENSE`, `POISSON`, `ERRORS` and `SOFTMAX` on the cells of those names, and Snap ML
on `wide`. Exceptions, as no run of them has ended near the optimum or none was made at full size:
Snap ML on `dense`, scikit-learn on `poisson`, dask-ml and Vowpal Wabbit. Every other cell borrows
the settings of the most similar one, so read its ratio beside the two objectives.
"""

from typing import Any

from bench.peers import Peer
from bench.sides import Call, Read, Score, Train


def call(library: str, given: str = "files", **settings: Any) -> Call:
    return Call(Peer(library, settings, given))


_GLUM = {"solver": "lbfgs", "gradient_tol": 1e-3, "dtype": "float32"}
_GLUM_DENSE = {"solver": "irls-ls", "gradient_tol": 1e-2, "dtype": "float32"}
_SCIKIT = {"solver": "lbfgs", "tol": 2e-4, "dtype": "float32"}
_SCIKIT_DENSE = {"solver": "newton-cholesky", "tol": 1e-1}
_SNAP = call("snapml", tol=1e-3)
_VOWPAL = call("vowpalwabbit", termination=1e-5)

BINNED = (call("glum", **_GLUM), call("scikit-learn", **_SCIKIT), _SNAP)
TALL = (*BINNED, call("dask-ml", solver="lbfgs", tol=1e-4, max_iter=10_000), _VOWPAL)
WIDE = (
    call("snapml", tol=3e-3),
    call("glum", solver="lbfgs", gradient_tol=1e-6, max_iter=10_000),
    call("scikit-learn", solver="lbfgs", tol=1e-6, dtype="float32"),
    _VOWPAL,
)
DENSE = (
    call("glum", **_GLUM_DENSE),
    call("scikit-learn", **_SCIKIT_DENSE),
    _SNAP,
    call("dask-ml", solver="newton", tol=1e-1),
    _VOWPAL,
)
POISSON = (call("glum", **_GLUM), call("scikit-learn", **_SCIKIT | {"tol": 1e-4}))
REGRESSION = (call("glum", **_GLUM),)
# These two need a Hessian, and in single precision glum's is too coarse: its L1 fit fails.
ERRORS = (call("glum", solver="lbfgs", gradient_tol=1e-3),)
L1 = (call("glum", solver="irls-cd", gradient_tol=1e-2), _SNAP)
# glum has no softmax.
SOFTMAX = (call("scikit-learn", solver="newton-cg", tol=3e-4, dtype="float32"),)
# Rare levels or rare positives make small gradients, so the tolerance must be smaller too.
RARE = (call("glum", solver="lbfgs", gradient_tol=1e-5, max_iter=10_000), _SNAP)
SMALL = (call("scikit-learn", solver="lbfgs", tol=1e-4), *RARE)

ON_FRAME = (call("glum", "frame", **_GLUM), call("scikit-learn", "frame", **_SCIKIT))
ON_MATRIX = (call("glum", "matrix", **_GLUM_DENSE), call("scikit-learn", "matrix", **_SCIKIT_DENSE))
ON_SPARSE = (call("glum", "sparse", **_GLUM), call("scikit-learn", "sparse", **_SCIKIT))
ON_SMALL_FRAME = (call("scikit-learn", "frame", solver="lbfgs", tol=1e-4), ON_FRAME[0])
ON_SMALL_MATRIX = ON_MATRIX[::-1]
BOOSTING = (call("interpret-core", outer_bags=2),)

PREDICTING, EVALUATING = (Score("predict"),), (Score("evaluate"),)
READING = (Read(),)
PLAIN_FIT = (Train(name="dlr, plain fit"),)
A_TENTH = (Train(name="dlr, a tenth"),)
