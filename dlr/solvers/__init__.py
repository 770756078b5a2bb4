"""Solvers. They see an objective's few methods, and no data."""
