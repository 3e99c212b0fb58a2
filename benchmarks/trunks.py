"""The training steps that are timed, written once for TensorFlow's functions and for PyTorch.

A step is the forward pass with batch norm in training mode, every gradient and a momentum update.
"""

import numpy as np

RATE = 1e-7  # So small that the engines' losses stay together.


def resnet18(net, x):
    x = net.pool(net.layer(x, 64, 7, 2))
    for depth in (64, 64, 128, 128, 256, 256, 512, 512):
        stride = depth // net.depth(x)
        shortcut = x if stride == 1 else net.layer(x, depth, 1, stride, relu=False)
        x = net.layer(net.layer(x, depth, 3, stride), depth, 3, relu=False)
        x = net.relu(x + shortcut)
    return x


def resnet50(net, x):
    x = net.pool(net.layer(x, 64, 7, 2))
    for depth in np.repeat([64, 128, 256, 512], [3, 4, 6, 3]).tolist():
        stride = 2 if net.depth(x) == 2 * depth else 1
        wide = net.depth(x) == 4 * depth
        shortcut = x if wide else net.layer(x, 4 * depth, 1, stride, relu=False)
        x = net.layer(net.layer(x, depth, 1), depth, 3, stride)
        x = net.relu(net.layer(x, 4 * depth, 1, relu=False) + shortcut)
    return x


def mobilenet_v1(net, x):
    x = net.layer(x, 32, 3, 2)
    for depth in (64, 128, 128, 256, 256, *[512] * 6, 1024, 1024):
        x = net.layer(net.layer(x, None, 3, depth // max(net.depth(x), 64)), depth, 1)
    return x


def six_layers(net, x):
    for depth in (32, 64, 128):
        x = net.pool(net.layer(net.layer(x, depth, 3), depth, 3))
    return x


TRUNKS = {
    "train_resnet18": (resnet18, (16, 128, 128, 3)),
    "train_resnet50": (resnet50, (8, 128, 128, 3)),
    "train_mobilenet_v1": (mobilenet_v1, (8, 224, 224, 3)),
    "train_six_layers": (six_layers, (64, 32, 32, 3)),
}


def draw(rng, channels, depth, kernel):
    """`[h, w, in, out]` weights. A depth of None means depthwise."""
    terms = kernel * kernel * (channels if depth else 1)
    return rng.standard_normal((kernel, kernel, channels, depth or 1), "float32") / terms**0.5


class TensorFlow:
    """For slimlite too."""

    def __init__(self, tf):
        self.tf, self.relu, self.rng = tf, tf.nn.relu, np.random.default_rng(0)

    def depth(self, x):
        return int(x.shape[3])

    def pool(self, x):
        return self.tf.nn.max_pool(x, 2, 2, "VALID")

    def layer(self, x, depth, kernel, stride=1, relu=True):
        tf, weights = self.tf, draw(self.rng, self.depth(x), depth, kernel)
        convolve = tf.nn.conv2d if depth else tf.nn.depthwise_conv2d
        x = convolve(x, tf.Variable(weights), [1, stride, stride, 1], "SAME")
        ones = np.ones(self.depth(x), "float32")
        x = tf.nn.fused_batch_norm(x, tf.Variable(ones), tf.Variable(0 * ones))[0]
        return self.relu(x) if relu else x

    def step(self, trunk, images):
        tf = self.tf
        with tf.Graph().as_default():
            x = tf.placeholder("float32", images.shape)
            loss = tf.reduce_mean(tf.square(trunk(self, x)))
            step, session = tf.train.MomentumOptimizer(RATE, 0.9).minimize(loss), tf.Session()
            session.run(tf.global_variables_initializer())
        return lambda: session.run([loss, step], {x: images})[0]


class PyTorch:
    """With channels last, its faster layout on a CPU."""

    def __init__(self, torch):
        self.torch, self.relu, self.rng = torch, torch.relu_, np.random.default_rng(0)
        self.modules, self.known = torch.nn.ModuleList(), iter(())

    def depth(self, x):
        return x.shape[1]

    def pool(self, x):
        return self.torch.nn.functional.max_pool2d(x, 2)

    def layer(self, x, depth, kernel, stride=1, relu=True):
        x = (next(self.known, None) or self.new_layer(x, depth, kernel, stride))(x)
        return self.relu(x) if relu else x

    def new_layer(self, x, depth, kernel, stride):
        nn, channels = self.torch.nn, self.depth(x)
        before, odd = divmod(max(kernel - stride, 0), 2)  # SAME, for sides that the stride divides.
        groups, filters = (1, depth) if depth else (channels, channels)
        conv = nn.Conv2d(channels, filters, kernel, stride, before, groups=groups, bias=False)
        weights = self.torch.from_numpy(draw(self.rng, channels, depth, kernel))
        conv.weight.data[...] = weights.permute((3, 2, 0, 1) if depth else (2, 3, 0, 1))
        parts = [*[nn.ZeroPad2d((0, 1, 0, 1))] * odd, conv, nn.BatchNorm2d(filters, 1e-3)]
        self.modules.append(nn.Sequential(*parts).to(memory_format=self.torch.channels_last))
        return self.modules[-1]

    def step(self, trunk, images):
        x = self.torch.from_numpy(images).permute(0, 3, 1, 2)
        trunk(self, x)
        optimizer = self.torch.optim.SGD(self.modules.parameters(), RATE, 0.9)

        def step():
            self.known = iter(self.modules)
            optimizer.zero_grad()
            loss = trunk(self, x).square().mean()
            loss.backward()
            optimizer.step()
            return loss.item()

        return step
