"""Small picture files of every kind. Run with TensorFlow 1.15.5, it records their pixels."""

import struct
import zlib
from pathlib import Path

import numpy as np

PATH = Path(__file__).with_name("pictures.npz")
# Where each of the seven passes of an interlaced file starts, and its steps.
PASSES = [
    (0, 0, 8, 8),
    (0, 4, 8, 8),
    (4, 0, 8, 4),
    (0, 2, 4, 4),
    (2, 0, 4, 2),
    (0, 1, 2, 2),
    (1, 0, 2, 1),
]


def png(samples, depth, kind, *extra, interlaced=False):
    def packed(row):
        bits = np.unpackbits(row.astype(">u2").reshape(-1, 1).view("u1"), axis=1)
        return b"\0" + np.packbits(bits[:, 16 - depth :]).tobytes()

    parts = [samples[y::dy, x::dx] for y, x, dy, dx in PASSES] if interlaced else [samples]
    rows = b"".join(packed(row) for part in parts if part.size for row in part)
    header = struct.pack(">IIBBBBB", *samples.shape[1::-1], depth, kind, 0, 0, interlaced)
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(each) - 4) + each + struct.pack(">I", zlib.crc32(each))
        for each in (b"IHDR" + header, *extra, b"IDAT" + zlib.compress(rows), b"IEND")
    )


def bmp(height):
    info = struct.pack("<IiiHH24x", 40, 1, height, 1, 32)
    return struct.pack("<2sI4xI", b"BM", 62, 54) + info + bytes(range(1, 9))


def files():
    random = np.random.RandomState(0)
    found = {"bmp": bmp(2), "bmp from the top": bmp(-2)}
    for kind, channels in [(0, 1), (2, 3), (3, 1), (4, 2), (6, 4)]:
        for depth in {0: (1, 2, 4, 8, 16), 3: (1, 4, 8)}.get(kind, (8, 16)):
            samples = random.randint(2**depth, size=(3, 5, channels))
            first = [b"PLTE" + random.bytes(3 * 2**depth)] if kind == 3 else []
            key = b"\x05\x80" if kind == 3 else samples[0, 0].astype(">u2").tobytes()
            extras = {"plain": first, "srgb": [b"sRGB\0", *first], "interlaced": first}
            extras["gamma"] = [b"gAMA" + struct.pack(">I", 60000), *first]
            if kind < 4:
                extras["keyed"] = [*first, b"tRNS" + key]
            for name, extra in extras.items():
                data = png(samples, depth, kind, *extra, interlaced=name == "interlaced")
                found[f"{name} type {kind} of {depth} bits"] = data
    return found


def decoded(tf, session, data):
    """The pixels with each number of channels and each dtype, side by side."""
    if data.startswith(b"BM"):
        return session.run(tf.image.decode_bmp(data))
    ways = [
        tf.image.decode_png(data, n, kind) for n in (0, 1, 3, 4) for kind in ("uint8", "uint16")
    ]
    return np.dstack(session.run(ways))


if __name__ == "__main__":
    import tensorflow as tf

    with tf.Session() as session:
        np.savez_compressed(PATH, **{k: decoded(tf, session, v) for k, v in files().items()})
