"""Kernels and priors."""
