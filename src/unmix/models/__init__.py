"""Models for the reversible-jump sampler: each joins rows, a family, default priors and starts."""
