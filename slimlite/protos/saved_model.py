"""The message in `saved_model.pb`."""

from slimlite.protos import meta_graph
from slimlite.protos.schema import Schema

SCHEMA = Schema(
    "saved_model",
    {
        "SavedModel": {
            "saved_model_schema_version": (1, "int64"),
            "meta_graphs": (2, "repeated MetaGraphDef"),
        },
    },
    imports=[meta_graph.SCHEMA],
)

__all__ = list(SCHEMA.names)
__getattr__ = SCHEMA.attribute
