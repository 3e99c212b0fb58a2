"""Every module path that old code imports, and where in slimlite its names come from."""

import copy

from slimlite.compat.importer.paths import datasets, general, graph_files, queues
from slimlite.compat.importer.paths.contents import Contents, Table
from slimlite.compat.importer.paths.general import LEAKED, MENTIONED

__all__ = ["LEAKED", "MENTIONED", "PATHS", "Contents"]


def _joined(*subjects: dict[str, Table]) -> Table:
    paths: Table = {}
    for root, table in (each for tables in subjects for each in tables.items()):
        for below, entry in table.items():
            path = f"{root}.{below}".rstrip(".")
            if path in paths:
                first = paths[path] = copy.copy(paths[path])
                assert isinstance(first, Contents) and isinstance(entry, Contents), path
                first.parts = [*first.parts, entry]
            else:
                paths[path] = entry
    return paths


# A name is looked for in this order, so a program with no input pipeline loads none.
PATHS = _joined(general.TABLES, graph_files.TABLES, queues.TABLES, datasets.TABLES)
