"""Trained networks, the model file and the PCA baseline. It imports only NumPy."""
