"""Markov chain samplers, the driver that runs them, and their diagnostics."""
