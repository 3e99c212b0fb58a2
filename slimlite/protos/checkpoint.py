"""The records inside checkpoint files."""

from slimlite.protos import framework
from slimlite.protos.schema import Enum, Schema

SCHEMA = Schema(
    "checkpoint",
    {
        "TensorSliceProto": {"extent": (1, "repeated TensorSliceProto.Extent")},
        "TensorSliceProto.Extent": {"start": (1, "int64"), "length": (2, "int64", "has_length")},
        "BundleHeaderProto": {
            "num_shards": (1, "int32"),
            "endianness": (2, "BundleHeaderProto.Endianness"),
            "version": (3, "VersionDef"),
        },
        "BundleHeaderProto.Endianness": Enum(LITTLE=0, BIG=1),
        "BundleEntryProto": {
            "dtype": (1, "DataType"),
            "shape": (2, "TensorShapeProto"),
            "shard_id": (3, "int32"),
            "offset": (4, "int64"),
            "size": (5, "int64"),
            "crc32c": (6, "fixed32"),
            "slices": (7, "repeated TensorSliceProto"),
        },
        # Names are bytes here, since TensorFlow writes ones that are not UTF-8.
        "SavedSliceMeta": {
            "name": (1, "bytes"),
            "shape": (2, "TensorShapeProto"),
            "type": (3, "DataType"),
            "slice": (4, "repeated TensorSliceProto"),
        },
        "SavedTensorSliceMeta": {
            "tensor": (1, "repeated SavedSliceMeta"),
            "versions": (2, "VersionDef"),
        },
        "SavedSlice": {
            "name": (1, "bytes"),
            "slice": (2, "TensorSliceProto"),
            "data": (3, "TensorProto"),
        },
        "SavedTensorSlices": {"meta": (1, "SavedTensorSliceMeta"), "data": (2, "SavedSlice")},
        "TrackableObjectGraph": {"nodes": (1, "repeated TrackableObjectGraph.TrackableObject")},
        "TrackableObjectGraph.TrackableObject": {
            "children": (1, "repeated TrackableObjectGraph.TrackableObject.ObjectReference"),
            "attributes": (2, "repeated TrackableObjectGraph.TrackableObject.SerializedTensor"),
            "slot_variables": (
                3,
                "repeated TrackableObjectGraph.TrackableObject.SlotVariableReference",
            ),
        },
        "TrackableObjectGraph.TrackableObject.ObjectReference": {
            "node_id": (1, "int32"),
            "local_name": (2, "string"),
        },
        "TrackableObjectGraph.TrackableObject.SerializedTensor": {
            "name": (1, "string"),
            "full_name": (2, "string"),
            "checkpoint_key": (3, "string"),
            "optional_restore": (4, "bool"),
        },
        "TrackableObjectGraph.TrackableObject.SlotVariableReference": {
            "original_variable_node_id": (1, "int32"),
            "slot_name": (2, "string"),
            "slot_variable_node_id": (3, "int32"),
        },
    },
    imports=[framework.SCHEMA],
)

__all__ = list(SCHEMA.names)
__getattr__ = SCHEMA.attribute
