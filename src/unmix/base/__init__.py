"""Observations, their sketch, mixing measures and numerics."""
