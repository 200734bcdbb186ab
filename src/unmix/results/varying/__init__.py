"""Posteriors whose weights differ between rows: by sample, or with predictors."""
