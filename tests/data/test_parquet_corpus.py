"""Apache's parquet-testing files, which come from many writers."""

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import dlr


def terms_for(field, prefix=""):
    name, type_ = prefix + field.name, field.type
    if pa.types.is_struct(type_):
        return [term for child in type_ for term in terms_for(child, f"{name}.")]
    if pa.types.is_list(type_) and not pa.types.is_nested(type_.value_type):
        return [f"bag({name!r})"]
    if pa.types.is_nested(type_):
        return []
    if pa.types.is_timestamp(type_):
        return [f"hour({name!r})", f"cat({name!r})"]
    is_number = pa.types.is_floating(type_) or pa.types.is_decimal(type_)
    return [f"cat({name!r})", *[f"bin({name!r}, 4)"] * is_number]


def test_every_file_trains_and_predicts_with_all_its_rows_and_columns(shared_data, tmp_path):
    """The files have no target, so a link puts each in a partition for each class."""
    paths = sorted((shared_data / "parquet-testing").glob("*.parquet"))
    assert paths
    failures = {}
    for path in paths:
        folder, out = tmp_path / path.stem, tmp_path / "out.parquet"
        for label in (0, 1):
            (folder / f"target={label}").mkdir(parents=True)
            (folder / f"target={label}" / "part").symlink_to(path)
        schema = pq.read_schema(path)
        terms = [term for field in schema for term in terms_for(field)]
        query = "SELECT sum(row_group_num_rows) FROM parquet_metadata(?) WHERE column_id = 0"
        try:
            try:
                rows = duckdb.execute(query, [str(path)]).fetchall()[0][0] or 0
            except duckdb.Error:
                rows = pq.read_table(path).num_rows
            model = dlr.train(folder, "target", features=["*", *terms], max_levels=50)
            model.predict_to(path, out, keep=schema.names)
            written = pq.read_table(out)
            assert (model.info["rows"], written.num_rows) == (2 * rows, rows)
            assert np.allclose(written["prediction"], 0.5)
        except Exception as error:
            failures[path.name] = repr(error)[:300]
    assert list(failures) == ["column_chunk_key_value_metadata.parquet"], failures
    assert "no rows" in failures["column_chunk_key_value_metadata.parquet"]
