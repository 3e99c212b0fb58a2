"""Writing a SavedModel."""

from __future__ import annotations

import filecmp
import os
import shutil
from collections.abc import Iterable, Mapping
from typing import Any

from slimlite import protos
from slimlite._paths import PathLike, local_path
from slimlite.checkpoint.files import explained
from slimlite.graph import GraphKeys, Operation, Tensor, get_collection, get_default_graph
from slimlite.graphdef.files import write_message
from slimlite.graphdef.meta_graph import export_meta_graph
from slimlite.graphdef.saved_model import constants
from slimlite.graphdef.saved_model.loader import variables_path
from slimlite.graphdef.saved_model.signatures import predict_signature_def
from slimlite.ops.base import Const
from slimlite.ops.flow.dependencies import group
from slimlite.protos import Message
from slimlite.runtime import Session
from slimlite.variables import Saver, local_variables

__all__ = ["Builder", "SavedModelBuilder", "main_op", "main_op_with_restore", "simple_save"]


class SavedModelBuilder:
    """Gathers MetaGraphs that share one checkpoint, and writes them to a new or empty folder."""

    def __init__(self, export_dir: PathLike) -> None:
        self._folder = local_path(export_dir)
        with explained("write", self._folder):
            os.makedirs(self._folder, exist_ok=True)
            if os.listdir(self._folder):
                raise AssertionError(
                    f"Export directory already exists, and isn't empty: {self._folder}. Choose "
                    "another, or remove it."
                )
        version = constants.SAVED_MODEL_SCHEMA_VERSION
        self._model = protos.SavedModel(saved_model_schema_version=version)

    def add_meta_graph_and_variables(
        self,
        sess: Session,
        tags: Iterable[str],
        signature_def_map: Mapping[str, Message] | None = None,
        assets_collection: Iterable[Tensor] | None = None,
        legacy_init_op: Operation | None = None,
        clear_devices: bool = False,
        main_op: Operation | None = None,
        strip_default_attrs: bool = False,
        saver: Saver | None = None,
    ) -> None:
        """Add the Session's graph, and save its variables. This comes first, and once.

        Args:
            sess: The Session.
            tags: What `load` is to know this MetaGraph by, usually `["serve"]`.
            signature_def_map: Signatures by name.
            assets_collection: Constant paths of files to copy into the folder.
            legacy_init_op: The older name of `main_op`.
            clear_devices: A hint with no effect.
            main_op: What to run after loading, such as `tables_initializer()`.
            strip_default_attrs: Leave out attributes that have their default values.
            saver: The Saver; by default, one of all the global variables.
        """
        if self._model.meta_graphs:
            raise AssertionError("The variables have been saved already. Use add_meta_graph.")
        with sess.graph.as_default():
            saver = saver or Saver(allow_empty=True)
            init = legacy_init_op if main_op is None else main_op
            meta_graph = self._meta_graph(
                tags, signature_def_map, assets_collection, init, strip_default_attrs, saver
            )
        if meta_graph.HasField("saver_def"):
            path = variables_path(self._folder)
            saver.save(sess, path, write_meta_graph=False, write_state=False)
        os.makedirs(os.path.dirname(variables_path(self._folder)), exist_ok=True)
        self._model.meta_graphs.append(meta_graph)

    def add_meta_graph(
        self,
        tags: Iterable[str],
        signature_def_map: Mapping[str, Message] | None = None,
        assets_collection: Iterable[Tensor] | None = None,
        legacy_init_op: Operation | None = None,
        clear_devices: bool = False,
        main_op: Operation | None = None,
        strip_default_attrs: bool = False,
        saver: Saver | None = None,
    ) -> None:
        """Add the default graph, which uses the variables that have been saved."""
        if not self._model.meta_graphs:
            raise AssertionError("Call add_meta_graph_and_variables first.")
        init, saver = (
            legacy_init_op if main_op is None else main_op,
            saver or Saver(allow_empty=True),
        )
        self._model.meta_graphs.append(
            self._meta_graph(
                tags, signature_def_map, assets_collection, init, strip_default_attrs, saver
            )
        )

    def _meta_graph(
        self,
        tags: Iterable[str],
        signatures: Mapping[str, Message] | None,
        assets: Iterable[Tensor] | None,
        init: Operation | None,
        strip: bool,
        saver: Saver,
    ) -> Message:
        if not isinstance(init, Operation | None):
            raise TypeError(f"main_op must be an op, not {init!r}.")
        meta_graph = export_meta_graph(saver_def=saver.as_saver_def(), strip_default_attrs=strip)
        meta_graph.meta_info_def.tags.extend([tags] if isinstance(tags, str) else tags)
        for key, signature in (signatures or {}).items():
            for name, info in (*signature.inputs.items(), *signature.outputs.items()):
                if not (info.WhichOneof("encoding") and info.dtype):
                    raise AssertionError(
                        f"{name!r} in the signature {key!r} lacks a name or dtype."
                    )
            meta_graph.signature_def[key].MergeFromString(signature.SerializeToString())
        if init is not None:
            meta_graph.collection_def[constants.MAIN_OP_KEY].node_list.value[:] = [init.name]
        if constants.ASSETS_KEY in meta_graph.collection_def:
            del meta_graph.collection_def[constants.ASSETS_KEY]
        for tensor in assets or ():
            asset = protos.AssetFileDef(
                tensor_info={"name": tensor.name}, filename=self._copy(tensor)
            )
            meta_graph.collection_def[constants.ASSETS_KEY].any_list.value.add(
                type_url="type.googleapis.com/tensorflow.AssetFileDef",
                value=asset.SerializeToString(),
            )
        return meta_graph

    def _copy(self, tensor: Tensor) -> str:
        """Copy an asset, and return its name among the others."""
        value = tensor.known if type(tensor.op.definition) is Const else None
        if value is None or value.size != 1 or not isinstance(value.item(), bytes):
            raise TypeError(f"An asset must be a constant path, but {tensor.name} is not.")
        source = local_path(value.item())
        first = target = os.path.join(
            self._folder, constants.ASSETS_DIRECTORY, os.path.basename(source)
        )
        with explained("copy", source):
            number = 0
            while os.path.exists(target) and not filecmp.cmp(source, target, shallow=False):
                target = f"{first}_{(number := number + 1)}"
            os.makedirs(os.path.dirname(target), exist_ok=True)
            shutil.copyfile(source, target)
        return os.path.basename(target)

    def save(self, as_text: bool = False) -> bytes:
        """Write the main file, which makes the folder a SavedModel, and return its path."""
        name = (
            constants.SAVED_MODEL_FILENAME_PBTXT if as_text else constants.SAVED_MODEL_FILENAME_PB
        )
        write_message(path := os.path.join(self._folder, name), self._model, as_text)
        return os.fsencode(path)


Builder = SavedModelBuilder


def simple_save(
    session: Session,
    export_dir: PathLike,
    inputs: Mapping[str, Any],
    outputs: Mapping[str, Any],
    legacy_init_op: Operation | None = None,
) -> None:
    """Write a SavedModel for serving, with one signature from these inputs to these outputs."""
    signature = predict_signature_def(inputs, outputs)
    builder = SavedModelBuilder(export_dir)
    builder.add_meta_graph_and_variables(
        session,
        [constants.SERVING],
        {constants.DEFAULT_SERVING_SIGNATURE_DEF_KEY: signature},
        session.graph.get_collection(GraphKeys.ASSET_FILEPATHS),
        legacy_init_op,
    )
    builder.save()


def main_op() -> Operation:
    """An op that initializes the local variables and the tables, and leaves what was restored."""
    tables = get_collection(GraphKeys.TABLE_INITIALIZERS)
    return group([each.initializer for each in local_variables()], tables)


def main_op_with_restore(restore_op_name: str | Operation) -> Operation:
    """An op that runs `main_op` and another op."""
    return group(main_op(), get_default_graph().as_graph_element(restore_op_name))
