"""Opening a SavedModel."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping

from slimlite import protos
from slimlite._paths import PathLike, local_path
from slimlite.graph import TensorLike
from slimlite.graphdef.files import NoFileError, naming, read_message
from slimlite.graphdef.meta_graph import imported_with_saver
from slimlite.graphdef.restoring import run_unasked
from slimlite.graphdef.saved_model import constants
from slimlite.protos import Message
from slimlite.runtime import Session

__all__ = [
    "assets_of",
    "contains_saved_model",
    "load",
    "main_op_of",
    "maybe_saved_model_directory",
    "meta_graph_in",
    "parse_saved_model",
    "variables_path",
]


def _file_in(folder: str) -> str | None:
    names = (constants.SAVED_MODEL_FILENAME_PB, constants.SAVED_MODEL_FILENAME_PBTXT)
    return next(filter(os.path.isfile, (os.path.join(folder, name) for name in names)), None)


def contains_saved_model(export_dir: PathLike) -> bool:
    """Whether a folder has a SavedModel's main file."""
    return _file_in(local_path(export_dir)) is not None


maybe_saved_model_directory = contains_saved_model


def parse_saved_model(export_dir: PathLike) -> Message:
    """The `SavedModel` message in a folder."""
    folder = local_path(export_dir)
    path = _file_in(folder)
    if path is None:
        below = sorted(os.listdir(folder)) if os.path.isdir(folder) else []
        found = [x for x in (os.path.join(folder, name) for name in below) if _file_in(x)]
        hint = f" There is one in {found[-1]}." if found else ""
        if os.path.isfile(folder):
            hint = " Give the folder that holds saved_model.pb, not a file."
        raise NoFileError(f"SavedModel file does not exist at: {folder}/saved_model.pb.{hint}")
    return read_message(path, "SavedModel")


def meta_graph_in(model: Message, tags: Iterable[str], folder: str) -> Message:
    """The MetaGraph that has exactly these tags."""
    wanted = {tags} if isinstance(tags, str) else set(tags)
    for meta_graph in model.meta_graphs:
        if set(meta_graph.meta_info_def.tags) == wanted:
            return meta_graph
    present = " and ".join(str(list(each.meta_info_def.tags)) for each in model.meta_graphs)
    raise RuntimeError(
        f"MetaGraphDef associated with tags {sorted(wanted)} could not be found in the SavedModel "
        f"at {folder}. It has {present}."
    )


def variables_path(folder: str) -> str:
    """The prefix of a SavedModel's checkpoint."""
    return os.path.join(folder, constants.VARIABLES_DIRECTORY, constants.VARIABLES_FILENAME)


def assets_of(meta_graph: Message, folder: str) -> dict[str, bytes]:
    """The path of each asset, by the name of the tensor that is to be fed it."""
    assets = list(meta_graph.asset_file_def)
    if not assets and constants.ASSETS_KEY in meta_graph.collection_def:
        listed = meta_graph.collection_def[constants.ASSETS_KEY].any_list.value
        assets = [protos.parse(protos.AssetFileDef, each.value) for each in listed]
    folder = os.path.join(folder, constants.ASSETS_DIRECTORY)
    return {x.tensor_info.name: os.fsencode(os.path.join(folder, x.filename)) for x in assets}


def main_op_of(meta_graph: Message) -> str | None:
    """The name of what is to be run once the variables are restored."""
    key = constants.INIT_OP_SIGNATURE_KEY
    if key in meta_graph.signature_def:
        return str(meta_graph.signature_def[key].outputs[key].name)
    for key in (constants.MAIN_OP_KEY, constants.LEGACY_INIT_OP_KEY):
        if key in meta_graph.collection_def:
            return next(iter(meta_graph.collection_def[key].node_list.value), None)
    return None


def load(
    sess: Session,
    tags: Iterable[str],
    export_dir: PathLike,
    import_scope: str | None = None,
    *,
    clear_devices: bool = False,
    input_map: Mapping[str, TensorLike] | None = None,
) -> Message:
    """Import a SavedModel into a Session's graph, restore its variables and run its main op.

    Args:
        sess: The Session.
        tags: Those of the MetaGraph to load, usually `["serve"]`.
        export_dir: The folder.
        import_scope, clear_devices, input_map: As in `import_meta_graph`.

    Returns:
        The `MetaGraphDef`, whose `signature_def` names the inputs and outputs.
    """
    if not isinstance(sess, Session):
        raise TypeError(
            f"load needs a Session first, not {sess!r}. To do without one, use slim.Model.load."
        )
    folder = local_path(export_dir)
    meta_graph = meta_graph_in(parse_saved_model(folder), tags, folder)
    with naming(folder), sess.graph.as_default():
        imported, saver = imported_with_saver(meta_graph, import_scope, input_map)
        if saver is not None:
            saver.restore(sess, variables_path(folder))
        if name := main_op_of(meta_graph):
            assets = assets_of(meta_graph, folder).items()
            feeds = {imported.element(key, "An asset"): path for key, path in assets}
            run_unasked(sess, imported.element(name, "The main op"), feeds)
    return meta_graph
