"""Taking a model beyond this process: ONNX files, and batches over large or Dask arrays."""

from slimlite.export.writing import export_onnx

__all__ = ["export_onnx"]
