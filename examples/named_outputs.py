"""Nest argument scopes round a few layers, then print their named outputs."""

import numpy as np

import slimlite as slim

images = np.random.rand(1, 32, 32, 3).astype("float32")
with slim.arg_scope([slim.conv2d, slim.max_pool2d, slim.resize2d], outputs_collections="points"):
    with slim.arg_scope([slim.conv2d, slim.max_pool2d], padding="SAME"):
        net = slim.conv2d(images, 16, 3, scope="conv1")
        net = slim.max_pool2d(net, 2, scope="pool1")
    net = slim.resize2d(net, [32, 32], scope="up1")

for name, array in slim.run(slim.utils.convert_collection_to_dict("points")).items():
    print(name, array.shape)
