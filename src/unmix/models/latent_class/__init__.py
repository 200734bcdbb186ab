"""Mixtures whose columns are independent within each component: latent class models (Goodman 1974)."""
