"""The work of `Model.fit` and `Model.evaluate`."""
