"""Drills for nightly retraining: real nights replayed, runs killed, and a night timed."""
