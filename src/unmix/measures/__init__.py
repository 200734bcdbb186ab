"""Mixing measures: distances between them, merging, separation and rates."""
