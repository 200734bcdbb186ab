"""The papers' experiments, one file for each."""
