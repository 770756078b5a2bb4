from pytest import approx

import dlr
from tests.samples import T_COEFFICIENTS, T_OPTIONS, by_name


def test_workers_read_from_s3(s3, s3_cluster, table_t):
    model = dlr.train(s3.write("t.parquet", table_t), "y", **T_OPTIONS, scheduler=s3_cluster)
    assert by_name(model) == approx(T_COEFFICIENTS)
