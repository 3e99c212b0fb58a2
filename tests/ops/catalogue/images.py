"""Resizing, cropping, colours, patches, measures of quality and boxes."""

import numpy as np

from tests.ops.catalogue.rows import Drawn, each, floats, ints, op, pixels, program, real, unit

IMAGE, BATCH, BYTES = unit(4, 5, 3), unit(2, 3, 4, 3), pixels(2, 2, 3)
SMALL = real(1, 3, 4, 2)
GRAYS = floats([[[0, 0, 0], [0.5, 0.5, 0.5], [1, 1, 0], [0, 1, 1]]])
BOXES = floats(
    [
        [0, 0, 1, 1],
        [0, 0.1, 1, 1.1],
        [1, 0.9, 0, -0.1],
        [0, 2, 1, 3],
        [0, 2.5, 1, 3.5],
        [5, 5, 6, 6],
    ]
)
SCORES = floats([0.9, 0.75, 0.6, 0.95, 0.5, 0.3])
HALF_OVERLAP = floats([[0, 0, 1, 1], [0, 0, 1, 0.5]]), floats([0.9, 0.5])
OVERLAPS = Drawn((8, 8), 0, 1, "float32", lambda x: np.maximum(x, np.eye(8)))
CROPS = floats([[0.1, 0.23, 0.8, 0.9], [0.9, 0.72, 0.2, 0.1], [-0.3, 0.1, 0.7, 1.4]])


def images(names, *args, **kwargs):
    return each(" ".join(f"image.{name}" for name in names.split()), *args, **kwargs)


RESIZES = "resize_bilinear resize_nearest_neighbor resize_bicubic"
RESIZING = [
    *images(f"{RESIZES} resize_area", SMALL, [5, 3]),
    *images(f"{RESIZES} resize_area", SMALL, ints([2, 7]), align_corners=True),
    *images(RESIZES, SMALL, [7, 3], half_pixel_centers=True),
    *images(f"{RESIZES} resize_area", pixels(1, 2, 2, 1), [3, 3]),
    *images(f"{RESIZES} resize_area", real(1, 2, 2, 1, dtype="float64"), [3, 3]),
    *[op("image.resize_images", IMAGE, [3, 7], method) for method in range(4)],
    op("image.resize_images", BATCH, [ints(5), 2], align_corners=True),
    op("image.resize_images", IMAGE, [8, 8], preserve_aspect_ratio=True),
    op("image.resize_images", BYTES, [2, 2])
    .unlike(unsized="Only a known size keeps the dtype.")
    .renamed(),
    op("image.resize_image_with_pad", IMAGE, 6, 4),
    op("image.resize_image_with_pad", BATCH, 5, 9, method=1, align_corners=True),
    op("raw_ops.ResizeNearestNeighborGrad", grads=real(1, 5, 4, 2), size=[2, 3]),
]

CROPPING = [
    *images("flip_left_right flip_up_down transpose_image rot90", IMAGE),
    *images("flip_left_right flip_up_down transpose_image", BATCH),
    *[op("image.rot90", BATCH, k) for k in (0, 2, -1, ints(3))],
    op("image.central_crop", unit(7, 10, 1), 0.5),
    op("image.central_crop", unit(2, 9, 8, 1), 0.7),
    op("image.central_crop", IMAGE, 1.0),
    op("image.crop_to_bounding_box", IMAGE, 1, 2, 3, 2),
    op("image.crop_to_bounding_box", BATCH, ints(1), 0, 2, ints(3)),
    op("image.pad_to_bounding_box", IMAGE, 1, 0, 6, 7),
    op("image.pad_to_bounding_box", BATCH, ints(1), 2, ints(4), 7),
    op("image.resize_image_with_crop_or_pad", IMAGE, 7, 2),
    op("image.resize_image_with_crop_or_pad", BATCH, ints(2), 7),
    op("image.extract_patches", SMALL, [1, 2, 3, 1], [1, 2, 1, 1], [1, 1, 1, 1], "SAME"),
    op("extract_image_patches", SMALL, [1, 2, 2, 1], [1, 1, 1, 1], [1, 2, 2, 1], "VALID"),
    op("extract_image_patches", pixels(1, 3, 3, 1), [1, 2, 2, 1], [1, 2, 2, 1], [1] * 4, "SAME"),
]

COLOURS = [
    *images("rgb_to_grayscale rgb_to_hsv per_image_standardization", IMAGE),
    *images("rgb_to_yuv yuv_to_rgb rgb_to_yiq yiq_to_rgb per_image_standardization", BATCH),
    *images("rgb_to_grayscale per_image_standardization", BYTES),
    op("image.grayscale_to_rgb", unit(2, 2, 1)),
    op("image.rgb_to_hsv", GRAYS).kinked().unlike(gradients="Gray has no hue."),
    op("image.hsv_to_rgb", IMAGE).unlike(gradients="TensorFlow has none."),
    op("image.hsv_to_rgb", GRAYS).kinked().unlike(gradients="TensorFlow has none."),
    op("image.per_image_standardization", np.ones((2, 2, 1), "float32")),
    *images("adjust_brightness adjust_hue", IMAGE, -0.3),
    *images("adjust_contrast adjust_saturation adjust_gamma", BATCH, 1.7),
    *images(
        "adjust_brightness adjust_hue adjust_contrast adjust_saturation adjust_gamma", BYTES, 0.4
    ),
    *[row.kinked() for row in images("adjust_hue adjust_saturation", GRAYS, 0.25)],
    op("image.adjust_gamma", IMAGE, 0.5, gain=2),
    *[op("image.convert_image_dtype", BYTES, to) for to in ("float32", "uint16", "int8", "uint8")],
    *[op("image.convert_image_dtype", unit(6), to) for to in ("uint8", "int16", "float64")],
    op("image.convert_image_dtype", floats([-0.5, 0, 1, 1.5]), "uint8", saturate=True),
    op("image.convert_image_dtype", ints([-(2**30), 2**30]), "uint8", saturate=True),
]

QUALITY = [
    op("image.psnr", BATCH, BATCH, 1.0),
    op("image.psnr", BYTES, BYTES, 255),
    op("image.ssim", unit(12, 11, 2), unit(12, 11, 2), 1.0).renamed(),
    op("image.ssim", pixels(2, 5, 5, 1), pixels(2, 5, 5, 1), 255, 4, 1.0, k1=0.1, k2=0.2).renamed(),
    program(
        "image.ssim_multiscale",
        lambda tf, x, y: tf.image.ssim_multiscale(x, x + y / 4, 1.0, (0.4, 0.6), filter_size=3),
        *(unit(2, 7, 6, 1), unit(2, 7, 6, 1)),
    ),
    *[row.renamed() for row in images("image_gradients sobel_edges", BATCH)],
    op("image.total_variation", BATCH),
    op("image.total_variation", IMAGE),
]

DETECTION = [
    op("image.crop_and_resize", BATCH, CROPS, ints([1, 0, 1]), [3, 4], extrapolation_value=-1),
    op("image.crop_and_resize", BATCH, CROPS, ints([1, 0, 1]), ints([1, 2])),
    op("image.crop_and_resize", BATCH, CROPS, ints([0, 0, 1]), [2, 3], "nearest").unlike(
        gradients="TensorFlow gives the boxes those of the bilinear method."
    ),
    op(
        "image.crop_and_resize", BATCH, floats([[0, 0, 1, 1]]), box_indices=[1], crop_size=[3, 2]
    ).kinked(),
    op("image.crop_and_resize", BATCH, real(0, 4), ints([]), [2, 2]),
    op("image.draw_bounding_boxes", unit(1, 6, 7, 3), CROPS[None]).kinked(),
    op("image.draw_bounding_boxes", unit(1, 5, 5, 1), CROPS[None], colors=unit(2, 4)).kinked(),
    op("image.non_max_suppression", BOXES, SCORES, 10),
    op("image.non_max_suppression", BOXES, SCORES, ints(2), iou_threshold=0.9),
    op("image.non_max_suppression", BOXES, SCORES, 10, 0.3, score_threshold=0.3),
    op("image.non_max_suppression", BOXES, SCORES, 10, 0.0),
    op("image.non_max_suppression", *HALF_OVERLAP, 5),
    op("image.non_max_suppression", real(0, 4), real(0), 5),
    op("image.non_max_suppression", unit(40, 4), unit(40), 40, 0.2),
    op("image.non_max_suppression_padded", BOXES, SCORES, 6, pad_to_max_output_size=True),
    op("image.non_max_suppression_padded", BOXES, SCORES, 6, 0.3, 0.4),
    op("image.non_max_suppression_overlaps", OVERLAPS, unit(8), 5, 0.7, 0.1),
    op("image.non_max_suppression_overlaps", np.full((2, 2), 0.5, "float32"), unit(2), 5),
    *[
        row.unlike(slope="Picking boxes has no gradient.")
        for row in [
            op("image.non_max_suppression_with_scores", BOXES, SCORES, 6),
            op("image.non_max_suppression_with_scores", BOXES, SCORES, 6, 1.0, 0.2, 0.5),
            op("image.non_max_suppression_with_scores", BOXES, SCORES, 6, 0.5, 0.2, 0.5),
            op("image.combined_non_max_suppression", real(2, 6, 1, 4), unit(2, 6, 2), 3, 5, 0.1),
            op(
                "image.combined_non_max_suppression",
                real(1, 6, 2, 4),
                unit(1, 6, 2),
                2,
                9,
                0.3,
                0.5,
                True,
                False,
            ),
            op(
                "image.combined_non_max_suppression",
                HALF_OVERLAP[0][None, :, None],
                unit(1, 2, 1),
                2,
                2,
            ),
        ]
    ],
]

SKEW = [[0.9, 0.2, -0.43, -0.1, 1.1, 0.37, 0.02, -0.03]]
WARPING = [
    row.renamed().unlike(gradients="TensorFlow's warps back, which only approximates it.")
    for method in ("NEAREST", "BILINEAR")
    for row in [
        op("contrib.image.transform", BATCH, SKEW, method, [4, 3]),
        op("contrib.image.transform", pixels(3, 4), SKEW[0], method),
        op("contrib.image.rotate", BATCH, [0.4, -2.0], method),
        op("contrib.image.translate", IMAGE, [1.5, -0.75], method),
    ]
]
MATCHING = [
    row.renamed()
    for row in [
        op("contrib.image.bipartite_match", unit(4, 3), -1.0),
        op("contrib.image.bipartite_match", unit(3, 5), 2.0),
        op("contrib.image.bipartite_match", unit(4, 4), 4.0, top_k=2),
        op("contrib.image.bipartite_match", unit(2, 3), 0.0),
    ]
]

ROWS = [*RESIZING, *CROPPING, *COLOURS, *QUALITY, *DETECTION, *WARPING, *MATCHING]
