"""Samplers, point estimators and the driver that runs chains."""
