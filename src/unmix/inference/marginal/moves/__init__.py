"""Moves, one file each.

A move is a function `(chain, rng) -> float`. It edits `chain.trial`, which arrives as a copy of
`chain.now`, and returns the log of (reverse proposal density / forward density x Jacobian), or -inf to
withdraw. `sweep` adds the prior and the likelihood, and decides.
"""
