"""The examples in TFRecord files."""

from slimlite.protos.schema import Schema

SCHEMA = Schema(
    "example",
    {
        "BytesList": {"value": (1, "repeated bytes")},
        "FloatList": {"value": (1, "repeated float")},
        "Int64List": {"value": (1, "repeated int64")},
        "Feature": {
            "bytes_list": (1, "BytesList", "kind"),
            "float_list": (2, "FloatList", "kind"),
            "int64_list": (3, "Int64List", "kind"),
        },
        "Features": {"feature": (1, "map string Feature")},
        "FeatureList": {"feature": (1, "repeated Feature")},
        "FeatureLists": {"feature_list": (1, "map string FeatureList")},
        "Example": {"features": (1, "Features")},
        "SequenceExample": {"context": (1, "Features"), "feature_lists": (2, "FeatureLists")},
    },
)

__all__ = list(SCHEMA.names)
__getattr__ = SCHEMA.attribute
