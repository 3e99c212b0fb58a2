"""The modules that read and write graph files."""

from slimlite.compat.importer.paths.contents import Contents, Table, each, messages, names_in

__all__ = ["TABLES"]

_SAVED = ".graphdef.saved_model"

_TENSORS = names_in("ops.core.tensor_protos", "make_ndarray make_tensor_proto")
_META = names_in("graphdef", "export_meta_graph import_meta_graph write_graph")
_BUILDER = Contents(f"{_SAVED}.builder", only="SavedModelBuilder")
_SIGNATURES = """build_signature_def classification_signature_def is_valid_signature
predict_signature_def regression_signature_def"""
_GRAPH_UTIL = """convert_variables_to_constants extract_sub_graph remove_training_nodes
tensor_shape_from_node_def_name"""
_UTILITIES = "build_tensor_info get_tensor_from_tensor_info"
_PARTS: Table = {
    "builder": _BUILDER,
    **dict.fromkeys(
        ["constants", "signature_constants", "tag_constants"], Contents(f"{_SAVED}.constants")
    ),
    "loader": Contents(f"{_SAVED}.loader", only="load maybe_saved_model_directory"),
    "main_op": Contents(f"{_SAVED}.builder", only="main_op main_op_with_restore"),
    "signature_def_utils": Contents(f"{_SAVED}.signatures", only=_SIGNATURES),
    "utils": Contents(f"{_SAVED}.signatures", only=_UTILITIES),
}

TABLES: dict[str, Table] = {
    "tensorflow": {
        "": Contents(
            import_graph_def=".graphdef:import_graph_def", **_TENSORS, **messages("RunMetadata")
        ),
        "graph_util": Contents(
            ".graphdef.freezing", only=_GRAPH_UTIL, import_graph_def=".graphdef:import_graph_def"
        ),
        "io": Contents(write_graph=_META["write_graph"]),
        "saved_model": Contents(
            f"{_SAVED}.constants",
            f"{_SAVED}.signatures",
            **names_in("graphdef.saved_model.builder", "Builder main_op_with_restore simple_save"),
            **names_in(
                "graphdef.saved_model.loader",
                "contains_saved_model load maybe_saved_model_directory",
            ),
        ),
        **{f"saved_model.{name}": entry for name, entry in _PARTS.items()},
        "train": Contents(**_META),
    },
    "tensorflow.contrib": {"util": Contents(**_TENSORS)},
    "tensorflow.python": {
        **each("framework", "graph_util graph_util_impl", "tensorflow.graph_util"),
        "framework.graph_io": Contents(write_graph=_META["write_graph"]),
        "framework.importer": Contents(import_graph_def=".graphdef:import_graph_def"),
        "framework.meta_graph": Contents(".graphdef.meta_graph", only="read_meta_graph_file"),
        "framework.tensor_util": Contents(MakeNdarray=_TENSORS["make_ndarray"]),
        "saved_model": Contents(),
        **{f"saved_model.{name}": f"tensorflow.saved_model.{name}" for name in _PARTS},
        **{
            f"saved_model.{name}_impl": f"tensorflow.saved_model.{name}"
            for name in ("builder", "signature_def_utils", "utils")
        },
        "saved_model.loader_impl": Contents(f"{_SAVED}.loader", only="load parse_saved_model"),
        "saved_model.simple_save": Contents(f"{_SAVED}.builder", only="simple_save"),
        "tools.freeze_graph": ".compat.adapters.freeze_graph",
    },
}
