"""Rows, how each was observed, and the summaries of them that likelihoods are computed on."""
