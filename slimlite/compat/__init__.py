"""TensorFlow's and TF-Slim's names for what slimlite has.

`v1` is what old code calls `tf`. After `install()`, `import tensorflow` and `import tf_slim` give
slimlite too.
"""

from slimlite.compat.importing import install

__all__ = ["install"]
