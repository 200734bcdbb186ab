"""The results of the latent variable model, and the summaries made from their draws."""
