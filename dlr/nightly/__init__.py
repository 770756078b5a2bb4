"""Retraining that can be left alone: the job file, its window, the gate and the registry."""
