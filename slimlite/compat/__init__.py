"""TensorFlow's and TF-Slim's names for what slimlite has. `v1` is what old code calls `tf`."""
