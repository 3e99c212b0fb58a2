"""TensorFlow's and TF-Slim's names for what slimlite has.

`v1` is what old code calls `tf`. After `install()`, `import tensorflow` and `import tf_slim` give
slimlite too.
"""

from typing import TYPE_CHECKING

from slimlite._moved import old_attributes
from slimlite.compat.importer.finder import install

__all__ = ["install"]

if not TYPE_CHECKING:
    __getattr__ = old_attributes(__name__)
