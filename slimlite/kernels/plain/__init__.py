"""Slow, obvious kernels for channels-last arrays of any float type. Fast ones must match them."""
