"""The allocation sampler for one column, which keeps each row's cluster and sums the weights out."""
