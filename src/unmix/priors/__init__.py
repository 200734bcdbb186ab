"""Priors on k, on partitions and on the components' parameters."""
