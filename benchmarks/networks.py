"""The networks that are timed, written once for every engine. Dense heads are left out."""


def resnet50(net, x):
    x = net.pool(net.conv(x, 64, 7, 2), 3, 2)
    for depth, units, last_stride in [(64, 3, 2), (128, 4, 2), (256, 6, 2), (512, 3, 1)]:
        for unit in range(units):
            stride = last_stride if unit == units - 1 else 1
            shortcut = net.conv(x, 4 * depth, 1, relu=False) if unit == 0 else x
            shortcut = net.pool(shortcut, 1, stride) if stride > 1 else shortcut
            x = net.conv(net.conv(x, depth, 1), depth, 3, stride)
            x = net.add_relu(net.conv(x, 4 * depth, 1, relu=False), shortcut)
    return x


def vgg16(net, x):
    for depth, repeats in [(64, 2), (128, 2), (256, 3), (512, 3), (512, 3)]:
        for _ in range(repeats):
            x = net.conv(x, depth, 3)
        x = net.pool(x, 2, 2)
    return x


def mobilenet(net, x):
    x = net.conv(x, 32, 3, 2)
    stages = [(64, 1), (128, 2), (128, 1), (256, 2), (256, 1), (512, 2), *[(512, 1)] * 5]
    for depth, stride in [*stages, (1024, 2), (1024, 1)]:
        x = net.conv(net.conv(x, None, 3, stride), depth, 1)
    return x


def inception_v3(net, x):
    row, column = (1, 7), (7, 1)

    def chain(x, *layers):
        for depth, kernel in layers:
            x = net.conv(x, depth, kernel)
        return x

    def halved(x, depth):
        return net.conv(x, depth, 3, 2, padding="VALID")

    def pooled(x, depth):
        return net.conv(net.pool(x, 3, 1, average=True), depth, 1)

    def forked(x):
        return [net.conv(x, 384, (1, 3)), net.conv(x, 384, (3, 1))]

    x = net.conv(net.conv(halved(x, 32), 32, 3, padding="VALID"), 64, 3)
    x = net.conv(net.conv(net.pool(x, 3, 2, "VALID"), 80, 1), 192, 3, padding="VALID")
    x = net.pool(x, 3, 2, "VALID")
    for depth in (32, 64, 64):
        wide, deep = chain(x, (48, 1), (64, 5)), chain(x, (64, 1), (96, 3), (96, 3))
        x = net.concat([net.conv(x, 64, 1), wide, deep, pooled(x, depth)])
    deep = halved(chain(x, (64, 1), (96, 3)), 96)
    x = net.concat([halved(x, 384), deep, net.pool(x, 3, 2, "VALID")])
    for n in (128, 160, 160, 192):
        wide = chain(x, (n, 1), (n, row), (192, column))
        deep = chain(x, (n, 1), (n, column), (n, row), (n, column), (192, row))
        x = net.concat([net.conv(x, 192, 1), wide, deep, pooled(x, 192)])
    deep = halved(chain(x, (192, 1), (192, row), (192, column)), 192)
    x = net.concat([halved(net.conv(x, 192, 1), 320), deep, net.pool(x, 3, 2, "VALID")])
    for _ in range(2):
        wide, deep = forked(net.conv(x, 384, 1)), forked(chain(x, (448, 1), (384, 3)))
        x = net.concat([net.conv(x, 320, 1), *wide, *deep, pooled(x, 192)])
    return x


def narrow(net, x):
    for _ in range(7):
        x = net.conv(x, 32, 3)
    return x


def dilated(net, x):
    for rate in (1, 2, 4, 8, 16, 32, 64, 1):
        x = net.conv(x, 24, 3, rate=rate)
    return net.conv(x, 3, 1, relu=False)


def small(net, x):
    """The trunk of a face-proposal net."""
    x = net.pool(net.conv(x, 10, 3, padding="VALID"), 2, 2, "VALID")
    x = net.conv(net.conv(x, 16, 3, padding="VALID"), 32, 3, padding="VALID")
    return net.conv(x, 6, 1, relu=False)


# A network, and the shapes of the images that one timed run passes through it.
WORKLOADS = {
    "resnet50": (resnet50, [(1, 224, 224, 3)]),
    "resnet50_batch8": (resnet50, [(8, 224, 224, 3)]),
    "vgg16": (vgg16, [(1, 224, 224, 3)]),
    "mobilenet": (mobilenet, [(1, 224, 224, 3)]),
    "inception_v3": (inception_v3, [(1, 299, 299, 3)]),
    "narrow": (narrow, [(1, 256, 256, 3)]),
    "dilated": (dilated, [(1, 256, 256, 3)]),
    "small": (small, [(1, 12, 12, 3)]),
    "sizes": (mobilenet, [(1, 130 + 3 * n, 260 - 2 * n, 3) for n in range(50)]),
}
