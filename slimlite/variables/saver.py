"""`Saver`: a numbered series of checkpoints, in the format that TensorFlow reads."""

from __future__ import annotations

import contextlib
import copy
import os
import time
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from slimlite import checkpoint, protos
from slimlite._members import lacks
from slimlite._paths import local_path
from slimlite.checkpoint.files import identity
from slimlite.checkpoint.prefixes import is_prefix, step_in, steps_of
from slimlite.errors import DataLossError, NotFoundError, UnimplementedError
from slimlite.graph import Graph, Operand, Operation, get_default_graph, graph_of
from slimlite.graph.hooks import hooks
from slimlite.protos import Message
from slimlite.runtime import Session, session_for
from slimlite.scoping import warn
from slimlite.variables.core import Variable, global_variables
from slimlite.variables.restoring import Path, VarList, by_name, read_for

__all__ = ["Saved", "Saver", "renamed", "save", "savers_of"]

_V2 = 2


class _NoCheckpointError(NotFoundError, ValueError):
    """TensorFlow's Saver raises ValueError for a path with no checkpoint."""


class Saved(NamedTuple):
    """What a Saver saves. It adds no ops to the graph, but has them in each file of the graph."""

    pairs: tuple[tuple[str, Variable], ...]
    reshape: bool
    scope: str


def savers_of(graph: Graph) -> dict[Saved, str]:
    """For `Graph.attached`: the name scope of each Saver. Those that do the same share one."""
    return {}


@lacks("build", "A Saver adds no ops, and is ready once it is made.")
class Saver:
    """Saves and restores variables.

    Args:
        var_list: The variables, or a mapping from their stored names. By default, the global
            variables that exist now.
        reshape: Accept a stored value of another shape with as many elements.
        max_to_keep: How many of its own recent checkpoints to keep. None, 0 or less keeps all.
        keep_checkpoint_every_n_hours: Spare one older checkpoint for each such period.
        name: The scope of its nodes in a file of the graph; "save" by default.
        saver_def: Names the ops of an imported graph that say what to save, in place of `var_list`.
        allow_empty: Do not raise if there are no variables.
        write_version: Must be 2: V1 files are read but not written.
        pad_step_number: Write the step with eight digits.

    `builder` and `defer_build` are not supported. The other arguments are hints with no effect:
    there is one shard, and paths in the state file are always relative.
    """

    def __init__(
        self,
        var_list: VarList | None = None,
        reshape: bool = False,
        sharded: bool = False,
        max_to_keep: int | None = 5,
        keep_checkpoint_every_n_hours: float = 10000.0,
        name: str | None = None,
        restore_sequentially: bool = False,
        saver_def: Message = None,
        builder: None = None,
        defer_build: bool = False,
        allow_empty: bool = False,
        write_version: int = _V2,
        pad_step_number: bool = False,
        save_relative_paths: bool = False,
        filename: str | None = None,
    ) -> None:
        for argument, value in {"builder": builder, "defer_build": defer_build}.items():
            if value:
                raise UnimplementedError(f"slimlite's Saver does not support {argument}.")
        self._given = saver_def
        self._restore_op: Operation | None = None  # That of a file, if it does more than this.
        if saver_def is None:
            self._pairs = by_name(global_variables() if var_list is None else var_list)
            if not self._pairs and not allow_empty:
                raise ValueError("No variables to save. Make the Saver after building the model.")
            self._graph = graph_of(variable for _, variable in self._pairs)
            self._scope = _scope_for(self._graph, self._pairs, reshape, name or "save")
        else:
            self._graph = get_default_graph()
            self._pairs = self._pairs_of(saver_def)
            max_to_keep = saver_def.max_to_keep
            keep_checkpoint_every_n_hours = saver_def.keep_checkpoint_every_n_hours or 10000
        self._meta_graph: tuple[object, bytes | None] = None, None
        self._reshape = reshape
        self._max_to_keep = max(int(max_to_keep or 0), 0)
        self._period = keep_checkpoint_every_n_hours * 3600
        self._spare_after = time.time() + self._period
        self._write_version = write_version
        self._digits = 8 if pad_step_number else 1
        self._saved: dict[str, float] = {}
        self._others: list[str] = []  # Another series' checkpoints, which the state file lists too.

    def _pairs_of(self, saver_def: Message) -> list[tuple[str, Variable]]:
        for saved, scope in self._graph.attached(savers_of).items():
            if saver_def.restore_op_name == f"{scope}/restore_all":
                return list(saved.pairs)
        op = self._graph.get_operation_by_name(saver_def.restore_op_name.partition(":")[0])
        pairs = hooks.graphdef.restored_by(op)
        self._restore_op = op if pairs is None else None
        return pairs or []

    def as_saver_def(self) -> Message:
        """The `SaverDef` that names its nodes in a file of the graph; None if it saves nothing."""
        if self._given is not None or not self._pairs:
            return self._given
        return protos.SaverDef(
            filename_tensor_name=f"{self._scope}/Const:0",
            save_tensor_name=f"{self._scope}/control_dependency:0",
            restore_op_name=f"{self._scope}/restore_all",
            max_to_keep=self._max_to_keep,
            keep_checkpoint_every_n_hours=self._period / 3600,
            version=self._write_version,
        )

    saver_def = property(as_saver_def)

    def to_proto(self, export_scope: str | None = None) -> Message:
        """Its `SaverDef` without a scope in the names, or None if it is not within that."""
        message, prefix = self.as_saver_def(), f"{export_scope}/" if export_scope else ""
        if message is None or not message.restore_op_name.startswith(prefix):
            return None
        return renamed(message, lambda name: name.removeprefix(prefix))

    @staticmethod
    def from_proto(saver_def: Message, import_scope: str | None = None) -> Saver:
        """The Saver of a graph that was imported under this scope."""
        prefix = f"{import_scope.rstrip('/')}/" if import_scope else ""
        return Saver(saver_def=renamed(saver_def, lambda name: prefix + name))

    def narrowed(self, variables: Iterable[Operand]) -> Saver:
        """A Saver of only these among its variables, under the same stored names."""
        wanted, other = {each.graph_element() for each in variables}, copy.copy(self)
        other._pairs = [pair for pair in self._pairs if pair[1].graph_element() in wanted]
        return other

    @property
    def last_checkpoints(self) -> list[str]:
        """The prefixes that may yet be deleted to honour `max_to_keep`, oldest first."""
        return list(self._saved)

    def recover_last_checkpoints(self, checkpoint_paths: Iterable[Path]) -> None:
        """Take over an earlier run's checkpoints, so that `max_to_keep` counts them."""
        indexes = {path: f"{path}.index" for path in map(local_path, checkpoint_paths)}
        self._saved = {p: os.path.getmtime(i) for p, i in indexes.items() if os.path.exists(i)}

    def set_last_checkpoints(self, last_checkpoints: Iterable[Path]) -> None:
        """The same as `recover_last_checkpoints`."""
        self.recover_last_checkpoints(last_checkpoints)

    def set_last_checkpoints_with_time(
        self, last_checkpoints_with_time: Iterable[tuple[Path, float]]
    ) -> None:
        """Take over checkpoints, oldest first, each with the time at which it was saved."""
        self._saved = {local_path(path): at for path, at in last_checkpoints_with_time}

    def restore(self, sess: Session, save_path: Path) -> None:
        """Set the variables in `sess`. See `slim.restore` for the paths and errors."""
        try:
            prefix = checkpoint.resolve(save_path)
        except NotFoundError as error:
            raise _NoCheckpointError(error.message) from None
        if self._restore_op is not None:
            feeds = {self._given.filename_tensor_name: os.fsencode(prefix)}
            hooks.graphdef.run_unasked(sess, self._restore_op, feeds)
        sess.load(read_for(prefix, self._pairs, reshape=self._reshape), copy=False, origin=prefix)

    def save(
        self,
        sess: Session,
        save_path: Path,
        global_step: Any = None,
        latest_filename: str | None = None,
        meta_graph_suffix: str = "meta",
        write_meta_graph: bool = True,
        write_state: bool = True,
        strip_default_attrs: bool = False,
        save_debug_info: bool = False,
    ) -> str:
        """Write a checkpoint. A crash or a full disk leaves the last good one restorable.

        Args:
            sess: The Session that holds the values.
            save_path: The prefix of the files.
            global_step: A number, or a tensor that gives one, to add to the prefix.
            latest_filename: The name of the state file; "checkpoint" by default.
            meta_graph_suffix: The ending of the MetaGraph's file.
            write_meta_graph: Whether to write that file. If no file can hold the graph, there is
                a warning, and the checkpoint is written without it.
            write_state: Whether to update the state file and delete old checkpoints.
            strip_default_attrs: Leave out the attributes that have their default values.
            save_debug_info: A hint with no effect.

        Returns:
            The prefix that was written.
        """
        if self._write_version != _V2:
            raise UnimplementedError("slimlite writes V2 checkpoints only: remove write_version.")
        if not isinstance(sess, Session):
            raise TypeError(f"save needs a Session first, not {sess!r}.")
        if self._restore_op is not None:
            raise UnimplementedError(
                "This file's Saver holds more than whole variables, such as tables or partitions, "
                "so slimlite can only restore with it. Save with a new Saver()."
            )
        prefix = local_path(save_path)
        if global_step is not None:
            step = sess.run(global_step) if isinstance(global_step, Operand) else global_step
            prefix = f"{prefix}-{int(step):0{self._digits}d}"
        if os.path.basename(prefix) == (latest_filename or "checkpoint"):
            raise ValueError(
                f"{prefix!r} cannot be a checkpoint's prefix: it collides with the state file. "
                "Use a path such as 'folder/model.ckpt'."
            )
        names = [name for name, _ in self._pairs]
        if len(set(names)) < len(names):
            twice = next(name for name in names if names.count(name) > 1)
            raise ValueError(f"Several variables would be saved under one name, {twice}.")

        values = dict(zip(names, sess.peek(v for _, v in self._pairs)))
        meta_graph = self._encoded(sess.graph, strip_default_attrs) if write_meta_graph else None
        beside = {meta_graph_suffix: meta_graph} if write_meta_graph else {}
        checkpoint.write_checkpoint(prefix, values, beside)
        if write_state:
            expired = self._note(prefix)
            folder = os.path.dirname(prefix) or os.curdir
            listed = [*self._others, *self.last_checkpoints]
            checkpoint.update_checkpoint_state(folder, prefix, listed, latest_filename)
            for each in expired:
                checkpoint.remove_checkpoint(each, meta_graph_suffix=meta_graph_suffix)
        return prefix

    def _encoded(self, graph: Graph, strip: bool) -> bytes | None:
        """The contents of the `.meta` file, which are kept until the graph changes."""
        collections = [list(map(id, graph.get_collection(key))) for key in graph.collections]
        state = graph, graph.version, collections, strip
        if self._meta_graph[0] != state:
            try:
                with graph.as_default():
                    message = self.export_meta_graph(strip_default_attrs=strip)
                self._meta_graph = state, hooks.graphdef.encoded(message)
            except Exception as error:  # Nothing about the graph may cost the user a checkpoint.
                self._meta_graph = state, None
                warn(f"The checkpoint is saved without its .meta file. {error}")
        return self._meta_graph[1]

    def _note(self, prefix: str) -> list[str]:
        """Record a new checkpoint, and return those that it pushes out."""
        same = os.path.realpath(prefix)
        self._saved = {p: at for p, at in self._saved.items() if os.path.realpath(p) != same}
        self._saved[prefix] = time.time()
        expired = []
        for old in self.last_checkpoints[: -self._max_to_keep] if self._max_to_keep else ():
            if self._saved.pop(old) > self._spare_after:
                self._spare_after += self._period
            else:
                expired.append(old)
        return expired

    def export_meta_graph(
        self,
        filename: Path | None = None,
        collection_list: Iterable[str] | None = None,
        as_text: bool = False,
        export_scope: str | None = None,
        clear_devices: bool = False,
        clear_extraneous_savers: bool = False,
        strip_default_attrs: bool = False,
        save_debug_info: bool = False,
    ) -> Message:
        """`export_meta_graph` of the variables' graph, with this Saver."""
        return hooks.graphdef.export_meta_graph(
            filename,
            saver_def=self.as_saver_def(),
            collection_list=collection_list,
            as_text=as_text,
            graph=self._graph,
            export_scope=export_scope,
            clear_extraneous_savers=clear_extraneous_savers,
            strip_default_attrs=strip_default_attrs,
        )


def _scope_for(graph: Graph, pairs: list[tuple[str, Variable]], reshape: bool, name: str) -> str:
    outer, scopes = graph.get_name_scope(), graph.attached(savers_of)
    saved = Saved(tuple(pairs), reshape, f"{outer}/{name}")
    while saved not in scopes:
        scope = graph.claim_name(name)
        if not graph.has_op(f"{scope}/Const"):  # An imported graph has its own.
            scopes[saved] = scope
        name = name.rstrip("/")
    return scopes[saved]


def renamed(saver_def: Message, rename: Callable[[str], str]) -> Message:
    """A `SaverDef` with other names for its tensors and its op."""
    result = protos.copy_of(protos.SaverDef, saver_def)
    for field in ("filename_tensor_name", "save_tensor_name", "restore_op_name"):
        setattr(result, field, rename(getattr(result, field)))
    return result


def save(
    path: Path,
    var_list: VarList | None = None,
    global_step: Any = None,
    max_to_keep: int | None = None,
) -> str:
    """Write the model's variables as a checkpoint that `slim.restore` and TensorFlow read.

    A crash or a full disk at any moment leaves the last good checkpoint restorable.

    Args:
        path: The prefix of the files. In a folder, they are named `model.ckpt`.
        var_list: The variables to save; by default, all global variables.
        global_step: A number, or a tensor that gives one, to add to the prefix.
        max_to_keep: Delete all but this many of the newest steps saved under this prefix.

    Returns:
        The prefix that was written.
    """
    pairs = by_name(global_variables() if var_list is None else var_list)
    saver, prefix = Saver(dict(pairs), max_to_keep=max_to_keep), local_path(path)
    if os.path.isdir(prefix) or not os.path.basename(prefix):
        prefix = os.path.join(prefix, "model.ckpt")
    listed: list[str] = []
    with contextlib.suppress(DataLossError):  # A damaged state file is about to be replaced.
        state = checkpoint.get_checkpoint_state(os.path.dirname(prefix) or os.curdir)
        listed = list(filter(is_prefix, state.all_model_checkpoint_paths)) if state else []
    saver._others = [each for each in listed if step_in(each, prefix) is None]
    # A Saver that writes to this folder leaves only its own checkpoints in the state file.
    own = [each for each in listed if step_in(each, prefix) is not None]
    saver.recover_last_checkpoints(own or sorted(steps_of(prefix), key=_time_saved))
    return saver.save(session_for(pairs[0][1].graph), prefix, global_step, write_meta_graph=False)


def _time_saved(prefix: str) -> int:
    return (identity(f"{prefix}.index") or (0, 0))[1]
