"""The entry points: they check their arguments, run inference and wrap the result."""
