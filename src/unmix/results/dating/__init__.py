"""The results of the age models."""
