"""The fitted model as pure data, scoring in memory, and the model's file."""
