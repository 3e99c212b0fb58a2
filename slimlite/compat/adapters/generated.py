"""The gradient ops, under the names that they have in `gen_nn_ops` and `gen_image_ops`."""

from slimlite.compat.adapters import raw_ops

__all__ = ["avg_pool_grad", "max_pool_grad", "resize_bilinear_grad", "resize_nearest_neighbor_grad"]

avg_pool_grad = raw_ops.AvgPoolGrad
max_pool_grad = raw_ops.MaxPoolGrad
resize_bilinear_grad = raw_ops.ResizeBilinearGrad
resize_nearest_neighbor_grad = raw_ops.ResizeNearestNeighborGrad
