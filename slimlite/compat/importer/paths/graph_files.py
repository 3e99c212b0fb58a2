"""The modules that read and write graph files."""

from slimlite.compat.importer.paths.contents import Table

__all__ = ["TABLES"]

TABLES: dict[str, Table] = {}
