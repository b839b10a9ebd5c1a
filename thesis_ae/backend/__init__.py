"""Compiles PyTensor graphs to callables, through PyTensor's JAX linker."""
