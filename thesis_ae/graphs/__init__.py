"""Symbolic models and costs, independent of devices, files and printing."""
