"""Arrays in, arrays out. Nothing here knows about graphs.

`plain` holds the slow, obvious kernels. `tuned` (NumPy) and `native` (C) override them for float32
images through the `Backend` interface, and are tested against them.
"""
