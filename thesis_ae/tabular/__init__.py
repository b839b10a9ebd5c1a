"""From a user's rows to a model: screening, scaling, split, recipe and comparison with PCA."""
