"""The time to score one row, beside the equivalent scikit-learn pipeline.

usage: python scripts/one_row.py PARQUET_FILE TARGET
"""

import sys
import timeit
import warnings
from functools import partial

import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import KBinsDiscretizer, OneHotEncoder

import dlr

TRAINING_ROWS, CALLS = 5000, 100


def main(path: str, target: str) -> None:
    frame = pd.read_parquet(path)[:TRAINING_ROWS].dropna()
    model, features = dlr.train(frame, target), frame.drop(columns=target)
    encoder = make_column_transformer(
        (KBinsDiscretizer(32), list(features.select_dtypes("number"))),
        remainder=OneHotEncoder(handle_unknown="ignore"),
    )
    with warnings.catch_warnings(action="ignore"):  # about bins that ties have merged
        pipeline = make_pipeline(encoder, LogisticRegression()).fit(features, frame[target])
    row = features[:1]
    calls = {
        "scikit-learn": partial(pipeline.predict_proba, row),
        "dlr, a frame": partial(model.predict, row),
        "dlr, a dict": partial(model.predict, row.to_dict("records")[0]),
    }
    for name, call in calls.items():
        print(f"{name}: {min(timeit.repeat(call, number=CALLS, repeat=3)) / CALLS * 1000:.2f} ms")


if __name__ == "__main__":
    main(*sys.argv[1:])
