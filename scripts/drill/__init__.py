"""Drills on a cluster of plain processes on this machine: faults, traffic and speed."""
