"""Recipes, stages and their keys: plain data, with no PyTensor import."""
