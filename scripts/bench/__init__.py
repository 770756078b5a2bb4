"""The benchmark: dlr beside its peers, from Parquet on disk to a fitted model."""
