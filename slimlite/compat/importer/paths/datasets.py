"""The modules for records, parsing, strings, sparse tensors, tables and `tf.data`."""

from slimlite.compat.importer.paths.contents import Table

__all__ = ["TABLES"]

TABLES: dict[str, Table] = {}
