"""Compiled arithmetic, linear algebra and checks on arguments. Nothing here knows of mixtures."""
