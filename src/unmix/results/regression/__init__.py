"""Mixtures of regressions: the posterior, the point estimate, and what they share."""
