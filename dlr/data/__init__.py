"""Sources of rows: their files, one schema, fragments, and Arrow batches."""
