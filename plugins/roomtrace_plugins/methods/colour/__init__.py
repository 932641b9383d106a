"""The `colour` method, which uses no neural network: only NumPy and Pillow."""
