"""Patches: a few normal components that overlap, redrawn together while the rest stay as they are.

With many rows and many components the posterior nearly factorises into such groups, and within each it lies
along bent ridges. The moves `glide`, `refit` and `switch` are built from these parts. The parts only propose:
`step` decides with the true prior and likelihood.
"""
