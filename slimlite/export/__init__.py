"""Writing a model as an ONNX file."""

from typing import TYPE_CHECKING

from slimlite._moved import old_attributes
from slimlite.export.writing import export_onnx

__all__ = ["export_onnx"]

if not TYPE_CHECKING:
    __getattr__ = old_attributes(__name__)
