"""Shipped experiments, Hydra config groups and policies."""
