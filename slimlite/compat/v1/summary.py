"""`tf.summary`."""

from slimlite.training.summary import FileWriter, histogram, image, merge, merge_all, scalar, text

__all__ = ["FileWriter", "histogram", "image", "merge", "merge_all", "scalar", "text"]
