"""The modules for records, parsing, strings, sparse tensors, tables and `tf.data`."""

from typing import Any

from slimlite.compat.importer.paths.contents import Contents, Table, each, names_in

__all__ = ["TABLES"]

Names = dict[str, Any]


def _shortened(names: Names, prefix: str) -> Names:
    """Those that begin with a prefix, without it."""
    return {name.removeprefix(prefix): x for name, x in names.items() if name.startswith(prefix)}


_SPARSE: Names = {
    **names_in(
        "ops.sparse.tensor",
        "SparseTensor SparseTensorValue convert_to_tensor_or_sparse_tensor sparse_placeholder",
    ),
    **names_in("ops.sparse.dense", "sparse_tensor_to_dense sparse_to_dense sparse_to_indicator"),
    **names_in(
        "ops.sparse.arranging",
        """sparse_concat sparse_fill_empty_rows sparse_merge sparse_reorder sparse_reset_shape
        sparse_reshape sparse_retain sparse_slice sparse_split sparse_transpose""",
    ),
    **names_in(
        "ops.sparse.arithmetic",
        """sparse_add sparse_maximum sparse_minimum sparse_reduce_max sparse_reduce_max_sparse
        sparse_reduce_sum sparse_reduce_sum_sparse sparse_softmax sparse_tensor_dense_matmul""",
    ),
    **names_in(
        "ops.sparse.embeddings", "sparse_segment_mean sparse_segment_sqrt_n sparse_segment_sum"
    ),
    **names_in("ops.sparse.sets", "edit_distance"),
}
_SPARSE_MODULE: Names = {
    **{name: x for name, x in _shortened(_SPARSE, "sparse_").items() if "tensor_" not in name},
    **names_in("ops.sparse.tensor", "SparseTensor"),
    **names_in("ops.sparse.dense", "eye=sparse_eye from_dense to_dense=sparse_tensor_to_dense"),
    **names_in("ops.sparse.arranging", "expand_dims=sparse_expand_dims"),
    **names_in(
        "ops.sparse.arithmetic",
        "matmul=sparse_tensor_dense_matmul sparse_dense_matmul=sparse_tensor_dense_matmul",
    ),
}
_EMBEDDINGS = names_in(
    "ops.sparse.embeddings", "embedding_lookup_sparse safe_embedding_lookup_sparse"
)
_SETS = names_in("ops.sparse.sets", "set_difference set_intersection set_size set_union")

_STRINGS: Names = {
    **names_in("ops.strings.text", "reduce_join string_join string_split string_strip substr"),
    **names_in("ops.strings.numbers", "as_string string_to_number"),
    **names_in("ops.strings.patterns", "regex_replace"),
    **names_in(
        "ops.strings.hashing",
        "string_to_hash_bucket string_to_hash_bucket_fast string_to_hash_bucket_strong",
    ),
}
_LATER_STRINGS: Names = {
    **names_in("ops.strings.text", "string_length string_lower string_upper"),
    **names_in("ops.strings.numbers", "string_format"),
    **names_in("ops.strings.patterns", "regex_full_match"),
}
_STRINGS_MODULE: Names = {
    **{name.removeprefix("string_"): x for name, x in (_STRINGS | _LATER_STRINGS).items()},
    **names_in("ops.strings.text", "split"),
}

_PARSING: Names = {
    **names_in(
        "ops.parsing.features",
        """FixedLenFeature FixedLenSequenceFeature SparseFeature VarLenFeature parse_example
        parse_single_example parse_single_sequence_example""",
    ),
    **names_in(
        "ops.parsing.formats", "decode_compressed decode_csv decode_json_example decode_raw"
    ),
    **names_in(
        "ops.sparse.serializing",
        "deserialize_many_sparse parse_tensor serialize_many_sparse serialize_sparse "
        "serialize_tensor",
    ),
    **names_in("ops.strings.text", "decode_base64 encode_base64"),
}
_RECORDS = names_in(
    "data.formats.tfrecord",
    "TFRecordCompressionType TFRecordOptions TFRecordWriter tf_record_iterator",
)
_IO: Names = {**_PARSING, **_RECORDS, **names_in("ops.parsing.features", "parse_sequence_example")}
_TABLES = (".data.lookup", ".data.vocabularies")
_LABELS = ".data.sparse_ops"

_SPECS = names_in("data.datasets.specs", "SparseTensorSpec TensorSpec TypeSpec")
_DATA: Names = {
    **names_in("data.datasets.dataset", "Dataset"),
    **names_in("data.datasets.files", "FixedLengthRecordDataset TFRecordDataset TextLineDataset"),
    **names_in(
        "data.datasets.iterators",
        """Iterator get_output_classes get_output_shapes get_output_types
        make_initializable_iterator make_one_shot_iterator""",
    ),
    **names_in("data.datasets.options", "Options"),
    **names_in("data.datasets.specs", "DatasetSpec"),
}
_EXPERIMENTAL: Names = {
    **names_in("data.datasets.files", "CsvDataset TFRecordWriter"),
    **names_in("data.datasets.iterators", "get_structure"),
}
_TRANSFORMS = ".data.datasets.experimental"

_PUBLIC: Table = {
    "": Contents(**_SPARSE, **_STRINGS, **_PARSING, **_SPECS),
    "compat.v2.data": "tensorflow.data",
    "compat.v2.io": "tensorflow.io",
    "compat.v2.lookup": "tensorflow.lookup",
    "data": Contents(**_DATA),
    "data.experimental": Contents(_TRANSFORMS, **_EXPERIMENTAL),
    "dtypes": Contents(**names_in("ops.strings.numbers", "as_string")),
    "io": Contents(**_IO),
    "lookup": Contents(
        *_TABLES,
        only="""KeyValueTensorInitializer StaticHashTable StaticVocabularyTable TextFileIndex
        TextFileInitializer""",
    ),
    "nn": Contents(**_EMBEDDINGS),
    "python_io": Contents(**_RECORDS),
    "sets": Contents(**_SETS, **_shortened(_SETS, "set_")),
    "sparse": Contents(**_SPARSE_MODULE),
    "strings": Contents(**_STRINGS_MODULE),
}

_PRIVATE: Table = {
    **dict.fromkeys(["data", "data.experimental", "data.ops"], Contents()),
    "data.experimental.ops": Contents(),
    **each(
        "data.experimental.ops",
        "batching error_ops grouping interleave_ops optimization scan_ops shuffle_ops",
        "tensorflow.data.experimental",
    ),
    **each(
        "data.ops",
        "dataset_ops iterator_ops readers",
        Contents(
            **_DATA,
            **names_in("data.datasets.dataset", "DatasetV1=Dataset DatasetV2=Dataset"),
            **names_in("data.datasets.building", "AUTOTUNE"),
        ),
    ),
    "framework.sparse_tensor": Contents(".ops.sparse.tensor"),
    "framework.tensor_spec": Contents(**_SPECS),
    **each("lib.io", "python_io tf_record", "tensorflow.python_io"),
    "ops.embedding_ops": Contents("tensorflow.nn"),
    "ops.lookup_ops": Contents(*_TABLES, tables_initializer="tensorflow:tables_initializer"),
    **each("ops", "gen_parsing_ops parsing_ops", Contents("tensorflow.io", **_STRINGS)),
    **each("ops", "sets sets_impl", "tensorflow.sets"),
    **each(
        "ops",
        "gen_sparse_ops sparse_ops",
        Contents(
            "tensorflow", ".ops.sparse.arranging", ".ops.sparse.dense", ".ops.sparse.serializing"
        ),
    ),
    **each("ops", "gen_string_ops string_ops", Contents("tensorflow", **_LATER_STRINGS)),
}

_SLIM: Table = {
    "": Contents(_LABELS, only="dense_to_sparse"),
    "data": Contents(),
    "data.data_decoder": ".data.data_decoder",
    "data.tfexample_decoder": ".data.tfexample_decoder",
    "data_decoder": ".data.data_decoder",
    **dict.fromkeys(["layers", "layers.layers"], Contents(_LABELS, only="dense_to_sparse")),
    "layers.sparse_ops": _LABELS,
    "metrics": Contents(**_SETS),
    "tfexample_decoder": ".data.tfexample_decoder",
}

TABLES: dict[str, Table] = {
    "tensorflow": _PUBLIC,
    "tensorflow.contrib": {
        "data": Contents(_TRANSFORMS, **_EXPERIMENTAL, **_DATA),
        "layers": Contents(_LABELS, only="dense_to_sparse"),
        "lookup": Contents(*_TABLES),
    },
    "tensorflow.python": _PRIVATE,
    "tf_slim": _SLIM,
}
