"""What `import tf_slim` finds in a process that a script under `slimlite run` has started."""

from slimlite.compat.importer.finder import take_over

take_over(__name__)
