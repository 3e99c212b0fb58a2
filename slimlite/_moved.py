"""Module paths of earlier releases, and where their names live now.

Nothing in slimlite uses an old path. The table answers imports, attributes and pickles.
"""

from __future__ import annotations

import importlib
import sys
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType

__all__ = ["MOVED", "install", "old_attributes"]

MOVED = {
    "checkpoint.schema": "protos.schema",
    "compat.adapters.pictures": "ops.vision.codecs ops.stateful.files",
    "compat.adapters.protos": "protos.config",
    "compat.importing": "compat.importer.finder",
    "compat.known": "compat.importer.known",
    "compat.lacking": "compat.importer.lacking",
    "compat.modules": "compat.importer.modules",
    "compat.old_names": "compat.importer.old_names",
    "compat.paths": "compat.importer.paths",
    "export.batches": "parallel.mapping parallel.batches",
    "export.cluster": "parallel.cluster",
    "ops.activations": "ops.neural.activations",
    "ops.backprop": "ops.core.gradients",
    "ops.backward": "ops.neural.transposed",
    "ops.basic": "ops.core.sources",
    "ops.blocks": "ops.arrays.blocks",
    "ops.boxes": "ops.vision.boxes",
    "ops.callbacks": "ops.flow.callbacks",
    "ops.checks": "ops.flow.checks",
    "ops.colors": "ops.vision.colors",
    "ops.control": "ops.flow.branching ops.flow.dependencies",
    "ops.convolution": "ops.neural.convolution",
    "ops.cropping": "ops.vision.cropping",
    "ops.cumulative": "ops.arithmetic.cumulative",
    "ops.diagonals": "ops.matrices.diagonals",
    "ops.elementwise": "ops.arithmetic.elementwise",
    "ops.entropy": "ops.neural.cross_entropy",
    "ops.factoring": "ops.matrices.factoring",
    "ops.filling": "ops.arrays.filling",
    "ops.grids": "ops.arrays.grids",
    "ops.indexing": "ops.arrays.indexing",
    "ops.joining": "ops.arrays.joining",
    "ops.layout": "ops.arrays.reshaping",
    "ops.loops": "ops.flow.while_loop",
    "ops.normalization": "ops.neural.normalization",
    "ops.norms": "ops.arithmetic.norms",
    "ops.operators": "ops.core.operators",
    "ops.ordering": "ops.arithmetic.ordering",
    "ops.padding": "ops.arrays.padding",
    "ops.patches": "ops.neural.patches",
    "ops.pooling": "ops.neural.pooling",
    "ops.products": "ops.matrices.products",
    "ops.quality": "ops.vision.similarity",
    "ops.quantization": "ops.arithmetic.quantization",
    "ops.random": "ops.stateful.random",
    "ops.rearranging": "ops.arrays.gathering",
    "ops.reductions": "ops.arithmetic.reductions",
    "ops.resize": "ops.vision.resize",
    "ops.scattering": "ops.arrays.scattering",
    "ops.segments": "ops.arithmetic.segments",
    "ops.selection": "ops.arrays.selection",
    "ops.sequences": "ops.flow.map_scan",
    "ops.sliding": "ops.neural.windows",
    "ops.solving": "ops.matrices.solving",
    "ops.special": "ops.arithmetic.special",
    "ops.state": "ops.stateful.variables",
    "ops.statistics": "ops.arithmetic.statistics",
    "ops.structures": "graph.composite",
    "ops.suppression": "ops.vision.suppression",
    "ops.tensor_arrays": "ops.flow.tensor_arrays",
    "ops.updates": "ops.stateful.scatter",
    "ops.values": "ops.core.conversion",
    "runtime.buffers": "runtime.execution.memory",
    "runtime.fast": "runtime.fused.base runtime.fused.single runtime.fused.batch_norm",
    "runtime.fusion": "runtime.passes.fuse_layers",
    "runtime.layer": "runtime.fused.layer",
    "runtime.plan": "runtime.execution.plan",
    "runtime.pointwise": "runtime.fused.pointwise",
    "runtime.simplify": "runtime.passes.simplify",
    "runtime.steps": "runtime.execution.steps",
    "runtime.volumes": "runtime.fused.conv3d",
    "training.algorithms": "training.optimizers.algorithms",
    "training.binary_metrics": "training.metrics.binary",
    "training.core_losses": "training.losses.tf_losses",
    "training.core_metrics": "training.metrics.averages",
    "training.embeddings": "ops.arrays.slices",
    "training.events": "training.summary.events",
    "training.feeding": "training.loops.feeding",
    "training.forgotten_updates": "training.optimizers.forgotten_updates",
    "training.formulas": "training.losses.formulas",
    "training.loop": "training.loops.train",
    "training.moving_averages": "training.optimizers.moving_averages",
    "training.optimizer": "training.optimizers.base",
    "training.optimizing": "training.optimizers.by_name",
    "training.rules": "ops.stateful.optimizer_steps",
    "training.schedules": "training.optimizers.schedules",
    "training.slots": "training.optimizers.slots",
    "training.starting": "training.loops.startup",
    "training.stepping": "training.loops.steps",
    "training.summarizing": "training.summary.collected",
    "training.summary.tensors": "ops.summaries training.summary.events",
    "training.supervision": "training.loops.supervision",
    "training.tallies": "training.metrics.accumulators",
    "training.terminal": "training.loops.terminal",
    "training.tracing": "training.loops.timeline",
    "training.train_ops": "training.optimizers.train_ops",
    "training.weighting": "training.losses.weighting",
}
"""Each old path below `slimlite`, with the modules that hold its names, parted by spaces."""


class _Finder:
    """Makes a module for an old path, with the names of the modules that took its place."""

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        package, _, rest = name.partition(".")
        moved = package == "slimlite" and rest in MOVED
        return ModuleSpec(name, self) if moved else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        paths = MOVED[module.__name__.partition(".")[2]].split()
        homes = [importlib.import_module(f"slimlite.{path}") for path in paths]
        if len(homes) == 1:
            sys.modules[module.__name__] = homes[0]  # The import gives what it finds there.
            return
        for home in reversed(homes):
            vars(module).update({k: v for k, v in vars(home).items() if not k.startswith("__")})
        vars(module)["__all__"] = [name for home in homes for name in getattr(home, "__all__", ())]


def install() -> None:
    """Let the old paths be imported. The finder comes last, so it slows no other import."""
    sys.meta_path.append(_Finder())


def old_attributes(package: str) -> Callable[[str], ModuleType]:
    """A `__getattr__` for a package, with which `package.old_module` needs no import."""

    def find(name: str) -> ModuleType:
        path = f"{package}.{name}"
        if path.partition(".")[2] not in MOVED:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return importlib.import_module(path)

    return find
