"""The parts of TensorFlow that need a little code of their own, and not just another name."""
