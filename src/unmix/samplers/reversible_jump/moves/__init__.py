"""The moves, one to a file. Each keeps the posterior invariant, and returns whether it was accepted."""
