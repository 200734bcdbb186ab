"""Reversible-jump MCMC (Green 1995) for any family of components, with the rows' allocations summed out.

A model is a `Likelihood` and a `ComponentPrior`. Nothing here knows which family the components are from.
"""
