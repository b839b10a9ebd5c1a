"""Paths, atomic writes, cached files and memory limits."""
