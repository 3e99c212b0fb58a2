"""The modules for queues, readers, hooks and monitored sessions."""

from slimlite.compat.importer.paths.contents import Table

__all__ = ["TABLES"]

TABLES: dict[str, Table] = {}
