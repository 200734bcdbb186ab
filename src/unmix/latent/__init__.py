"""The latent variable density model: its likelihoods and their one sampler."""
