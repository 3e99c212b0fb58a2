"""The modules for records, parsing, strings, sparse tensors, tables and `tf.data`."""

from slimlite.compat.importer.paths.contents import Contents, Table

__all__ = ["TABLES"]

_SPARSE = Contents(
    ".ops.sparse.tensor",
    only="SparseTensor SparseTensorValue convert_to_tensor_or_sparse_tensor sparse_placeholder",
)
_RECORDS = Contents(
    ".data.formats.tfrecord",
    only="TFRecordCompressionType TFRecordOptions TFRecordWriter tf_record_iterator",
)
TABLES: dict[str, Table] = {
    "tensorflow": {
        "": _SPARSE,
        "python_io": _RECORDS,
        "io": _RECORDS,
        "python.framework.sparse_tensor": Contents(".ops.sparse.tensor"),
    }
}
