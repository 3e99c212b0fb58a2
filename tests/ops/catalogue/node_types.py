"""Op types that graph files hold, and that no other row builds as TensorFlow does."""

import numpy as np

from tests.ops.catalogue.rows import floats, ints, op, positive, program, real, unit, whole

IMAGE, ONE, TWO = real(2, 4, 4, 2), [1, 1, 1, 1], [1, 2, 2, 1]
CROPS = floats([[0.1, 0.23, 0.8, 0.9], [-0.3, 0.1, 0.7, 1.4]])
DROPPED = "It has dropped this type, which its early files hold."
MIRRORED = {
    "input": real(1, 4, 4, 2),  # TensorFlow's kernel is wrong after a batch's first image.
    "paddings": [[0, 0], [1, 1], [1, 0], [0, 0]],
    "filter": real(2, 2, 2, 3),
    "padding": "SAME",
}


def raw(types, **kwargs):
    return [op(f"raw_ops.{each}", **kwargs) for each in types.split()]


def in_float32(rows):
    return [row.unlike(slope="Finite differences need float64.") for row in rows]


def dequantized(tf, x, dtype, mode, low, high):
    levels = tf.constant(np.array(x, dtype[1:]), getattr(tf, dtype, None))  # Plain, in slimlite.
    return tf.raw_ops.Dequantize(input=levels, min_range=low, max_range=high, mode=mode)


def argmax_grad(tf, x, dy, batch):
    window = {"ksize": TWO, "strides": TWO, "padding": "SAME", "include_batch_in_index": batch}
    places = tf.nn.max_pool_with_argmax(x, **window).argmax
    return tf.raw_ops.MaxPoolGradWithArgmax(input=x, grad=dy, argmax=places, **window)


def pooled_grad(tf, x, grad, op_type):
    window = {"ksize": TWO, "strides": TWO, "padding": "SAME"}
    y = tf.nn.max_pool(x, **window)
    return getattr(tf.raw_ops, op_type)(orig_input=x, orig_output=y, grad=grad, **window)


def lrn_grad(tf, x, dy):
    how = {"depth_radius": 1, "bias": 2.0, "alpha": 0.5, "beta": 0.75}
    y = tf.nn.lrn(x, **how)
    return tf.raw_ops.LRNGrad(input_grads=dy, input_image=x, output_image=y, **how)


ARITHMETIC = [
    *raw("Div", x=real(2, 3), y=positive(3)),
    *raw("Div", x=ints([7, -7, 7, -7]), y=ints([2, 2, -2, -2])),
    *raw("ReciprocalGrad InvGrad RsqrtGrad SigmoidGrad SqrtGrad TanhGrad", y=unit(4), dy=real(4)),
    *raw("AccumulateNV2", inputs=[real(2), real(2)], shape=[2]),
    *raw("ApproximateEqual", x=floats([1, 2]), y=floats([1.05, 2.2]), tolerance=0.1),
    *raw("ClipByValue", t=real(6), clip_value_min=-1.0, clip_value_max=0.5),
    op("raw_ops.EuclideanNorm", input=real(2, 3), axis=[1]).unlike(
        gradients="TensorFlow has none."
    ),
    *raw("Bincount", arr=ints([1, 4, 1, 0]), size=3, weights=real(4)),
    *raw("Bincount", arr=ints([1, 4, 1, 0]), size=6, weights=whole(0)),
    *raw("Bucketize", input=floats([[-1, 0], [0.5, 9]]), boundaries=[0.0, 1.0]),
    *raw("HistogramFixedWidth", values=real(9), value_range=[-1.0, 1.0], nbins=3),
    *in_float32(raw("SparseMatMul", a=real(3, 2), b=real(3, 4), transpose_a=True)),
    *raw("Cross", a=real(2, 3), b=real(2, 3)),
    *raw("Diag MatrixDiag", diagonal=real(2, 2)),
    *raw("DiagPart MatrixDiagPart", input=real(3, 3)),
    *raw("MatrixSetDiag", input=real(2, 3), diagonal=real(2)),
    *raw("MatrixDiagV2", diagonal=real(3), k=0, num_rows=-1, num_cols=-1, padding_value=2.0),
    *raw("MatrixDiagPartV2", input=real(2, 3), k=0, padding_value=0.0),
    *raw("MatrixSetDiagV2", input=real(2, 3), diagonal=real(2), k=0),
    *raw("MatrixBandPart", input=real(3, 4), num_lower=1, num_upper=0),
    *raw("MatrixTriangularSolve", matrix=positive(3, 3), rhs=real(3, 1), lower=False),
    *raw("MatrixSolveLs", matrix=real(4, 2), rhs=real(4, 1), l2_regularizer=0.5),
    *[
        program("raw_ops.Dequantize", dequantized, levels, dtype, mode, low, high)
        for dtype, levels in [("quint8", [0, 1, 128, 255]), ("qint8", [-128, -1, 0, 127])]
        for mode in ("MIN_COMBINED", "MIN_FIRST", "SCALED")
        for low, high in [(-1.3, 2.0), (-3.0, 0.5)]
    ],
    program("raw_ops.Dequantize", dequantized, [0, 9], "quint8", "MIN_FIRST", 1.5, 1.5),
    program("raw_ops.Dequantize", dequantized, [-(2**30), 2**29], "qint32", "SCALED", -4.0, 4.0),
]

ARRAYS = [
    *raw("Snapshot GuaranteeConst", input=real(2)),
    *[row.unlike(slope="It has none.") for row in raw("PreventGradient", input=real(2))],
    *raw("DeepCopy", x=real(2)),
    *raw("Concat", concat_dim=1, values=[real(2, 1), real(2, 3)]),
    *raw("ConcatOffset", concat_dim=-1, shape=[ints([2, 1]), ints([2, 3]), ints([2, 2])]),
    *raw("Gather", params=real(4, 2), indices=ints([3, 0, 3])),
    *raw("Reverse", tensor=real(2, 3), dims=np.array([False, True])),
    *raw("ConjugateTranspose", x=real(2, 3), perm=[1, 0]),
    *raw("DataFormatVecPermute", x=ints([1, 2, 3, 4])),
    *raw("Empty", shape=[2, 1], dtype="int32", init=True),
    *raw("InplaceUpdate InplaceAdd", x=real(3, 2), i=ints([2, 0]), v=real(2, 2)),
    *raw("ParallelDynamicStitch", indices=[ints([2]), ints([0, 1])], data=[real(1), real(2)]),
    *raw("DynamicPartition", data=real(3), partitions=ints([1, 0, 1]), num_partitions=2),
    *raw("Roll", input=real(2, 3), shift=[1], axis=[1]),
    *raw("ReverseSequence", input=real(3, 2), seq_lengths=ints([3, 2]), seq_dim=0, batch_dim=1),
    *raw("UnravelIndex", indices=ints([5, 2]), dims=ints([2, 3])),
    *raw("SpaceToBatch", input=real(1, 3, 2, 1), paddings=[[1, 0], [0, 0]], block_size=2),
    *raw("BatchToSpace", input=real(4, 2, 1, 1), crops=[[1, 0], [0, 0]], block_size=2),
]

GLOBAL = {"t": IMAGE, "m": real(2), "v": positive(2), "gamma": real(2), "variance_epsilon": 0.1}
DILATED = {"input": IMAGE, "filter": real(2, 2, 2), "strides": ONE, "rates": TWO, "padding": "SAME"}
QUANTIZED = {"gradients": real(4, 2), "inputs": real(4, 2), "num_bits": 4}
NEURAL = [
    *raw("EluGrad SeluGrad", gradients=real(6), outputs=real(6, low=-0.9)),
    *raw("SoftplusGrad SoftsignGrad", gradients=real(6), features=real(6)),
    program("raw_ops.LRNGrad", lrn_grad, real(1, 2, 1, 4), real(1, 2, 1, 4)),
    *[
        row.unlike(tensorflow=DROPPED)
        for scaled in (True, False)
        for row in [
            *raw(
                "BatchNormWithGlobalNormalization",
                beta=real(2),
                scale_after_normalization=scaled,
                **GLOBAL,
            ),
            *raw(
                "BatchNormWithGlobalNormalizationGrad",
                backprop=IMAGE,
                scale_after_normalization=scaled,
                **GLOBAL,
            ),
        ]
    ],
    *[
        row.unlike(unsized="The filter's size is the window's.")
        for row in [
            *raw("Dilation2D", **DILATED),
            *raw("Dilation2DBackpropInput Dilation2DBackpropFilter", out_backprop=IMAGE, **DILATED),
        ]
    ],
    program("raw_ops.MaxPoolGradV2", pooled_grad, IMAGE, real(2, 2, 2, 2), "MaxPoolGradV2"),
    program("raw_ops.MaxPoolGradGradV2", pooled_grad, IMAGE, IMAGE, "MaxPoolGradGradV2"),
    *[
        program(
            "raw_ops.MaxPoolGradWithArgmax", argmax_grad, IMAGE, real(2, 2, 2, 2), batch
        ).unlike(gradients="TensorFlow's needs a GPU.")
        for batch in (False, True)
    ],
    *in_float32(
        [
            *raw("FakeQuantWithMinMaxArgsGradient", min=-1, max=1.2, **QUANTIZED),
            *raw("FakeQuantWithMinMaxVarsGradient", min=-1.0, max=1.2, **QUANTIZED),
            *raw(
                "FakeQuantWithMinMaxVarsPerChannelGradient",
                min=[-1.0, 0.0],
                max=[1.2, 0.5],
                **QUANTIZED,
            ),
        ]
    ),
    *[
        row.unlike(gradients="TensorFlow has none.")
        for row in [
            *raw("FusedPadConv2D", mode="REFLECT", strides=TWO, **MIRRORED),
            *raw("FusedResizeAndPadConv2D", size=[3, 5], mode="SYMMETRIC", strides=ONE, **MIRRORED),
        ]
    ],
]

CROPPED = {"grads": real(2, 2, 3, 2), "boxes": CROPS, "box_ind": ints([1, 0])}
VISION = [
    *raw("RGBToHSV", images=unit(2, 3)),
    op("raw_ops.HSVToRGB", images=unit(2, 3)).unlike(gradients="TensorFlow has none."),
    *raw("AdjustContrastv2", images=real(2, 2, 3), contrast_factor=1.5),
    *raw("AdjustHue", images=unit(2, 2, 3), delta=0.3),
    *raw("AdjustSaturation", images=unit(2, 2, 3), scale=0.5),
    *in_float32(
        [
            *raw("CropAndResizeGradImage", image_size=[2, 4, 4, 2], T="float32", **CROPPED),
            *raw("CropAndResizeGradBoxes", image=IMAGE, **CROPPED),
        ]
    ),
    *[
        row.random().unlike(slope="It has none.")
        for row in raw(
            "SampleDistortedBoundingBox", image_size=[9, 9, 3], bounding_boxes=CROPS[None, :1]
        )
    ],
]

ROWS = [*ARITHMETIC, *ARRAYS, *NEURAL, *VISION]
