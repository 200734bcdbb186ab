"""Point estimates of a mixture for one column."""
