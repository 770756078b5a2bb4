"""Families, links, the penalty, mergeable partial sums, inference and metrics."""
