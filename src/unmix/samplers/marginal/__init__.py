"""The sampler for one column, with the rows' allocations summed out."""
