"""The allocation sampler for several columns."""
