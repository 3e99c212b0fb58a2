"""Slow, obvious kernels for channels-last arrays of any float type: the oracle of the fast ones."""
