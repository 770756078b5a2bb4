"""Dask arrays of blocks, passes over them, the block cache, and recovery."""
