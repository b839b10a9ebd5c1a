"""Optimisers: each maps an objective to PyTensor updates."""

# Importing these modules registers their rules with `build_update_rule`.
from thesis_ae.optim import adam, alopex, cg, momentum, scg, whitened  # noqa: F401
from thesis_ae.optim.objective import build_update_rule

__all__ = ["build_update_rule"]
