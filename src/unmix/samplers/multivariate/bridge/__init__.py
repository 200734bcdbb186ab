"""Bridges: births and deaths of clusters whose neighbours must make room, with the labels summed out."""
