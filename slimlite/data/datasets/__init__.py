"""`tf.data`: datasets, their transformations and their iterators."""
