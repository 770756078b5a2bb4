"""Scoring with scikit-learn. The arguments are a job, a model file, a folder and an output."""

import pickle
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, roc_auc_score

from bench.peers.encode import Source


def main(job: str, model: Path, folder: Path, out: Path) -> None:
    if job == "train":
        source = Source(folder, binned=True)
        keys = dict(zip(source.features(), (term.key for term in source.terms()), strict=True))
        estimator = LogisticRegression(tol=1e-2)  # how good it is does not change the time to score
        estimator.fit(source.matrix(np.float32), source.target(np.float32))
        model.write_bytes(pickle.dumps((keys, estimator)))
        return
    keys, estimator = pickle.loads(model.read_bytes())
    source = Source(folder, binned=True, keys=keys)
    chances = estimator.predict_proba(source.matrix(np.float32))[:, 1]
    if job == "predict":
        table = pa.table({"prediction": chances, "label": (chances >= 0.5).view(np.int8)})
        pq.write_table(table, out, use_dictionary=["label"])
    else:
        target = source.target(np.int8)
        print(log_loss(target, chances), roc_auc_score(target, chances))


if __name__ == "__main__":
    main(sys.argv[1], *map(Path, sys.argv[2:]))
