"""Strings to bucket numbers, by the three hash functions that TensorFlow's models rely on."""

from __future__ import annotations

import struct
from collections.abc import Sequence

import numpy as np

from slimlite._types import Array
from slimlite.graph import Tensor, TensorLike, dtypes
from slimlite.ops.base import declare, either
from slimlite.ops.strings.text import StringOp, each

__all__ = ["string_to_hash_bucket", "string_to_hash_bucket_fast", "string_to_hash_bucket_strong"]

_MASK = 2**64 - 1
_K0, _K1, _K2 = 0xC3A5C85C97CB3127, 0xB492B66FBE98F273, 0x9AE16A3B2F90404F


def _words(data: bytes) -> tuple[int, ...]:
    return struct.unpack_from(f"<{len(data) // 8}Q", data)


def _right(value: int, bits: int) -> int:
    """The low 64 bits, rotated. Sums and products may carry more until they come here."""
    value &= _MASK
    return (value >> bits | value << (64 - bits)) & _MASK


def _mixed(value: int) -> int:
    value &= _MASK
    return value ^ value >> 47


def _pair(u: int, v: int, factor: int) -> int:
    return _mixed((v ^ _mixed((u ^ v) * factor)) * factor) * factor & _MASK


def _weak(words: Sequence[int], a: int, b: int) -> tuple[int, int]:
    a += words[0]
    total = a + words[1] + words[2]
    return (total + words[3]) & _MASK, _right(b + a + words[3], 21) + _right(total, 44) + a


def _short_fingerprint(data: bytes) -> int:
    size = len(data)
    factor = _K2 + 2 * size
    if size < 4:
        if not data:
            return _K2
        y, z = data[0] + (data[size // 2] << 8), size + (data[-1] << 2)
        return _mixed(y * _K2 ^ z * _K0) * _K2 & _MASK
    if size < 8:
        first, last = struct.unpack("<II", data[:4] + data[-4:])
        return _pair(size + (first << 3), last, factor)
    if size <= 16:
        a, b = _words(data[:8] + data[-8:])
        a += _K2
        return _pair(_right(b, 37) * factor + a, (_right(a, 25) + b) * factor, factor)
    a, b, d, c = _words(data[:16] + data[-16:])
    a *= _K1 if size <= 32 else _K2
    c *= factor
    y = _right(a + b, 43) + _right(c, 30) + d * _K2
    z = _pair(y, a + _right(b + _K2, 18) + c, factor)
    if size <= 32:
        return z
    e, f, g, h = _words(data[16:32] + data[-32:-16])
    e, g, h = e * factor, (y + g) * factor, (z + h) * factor
    return _pair(_right(e + f, 43) + _right(g, 30) + h, e + _right(f + a, 18) + g, factor)


def _fingerprint(data: bytes) -> int:
    """FarmHash's Fingerprint64."""
    if len(data) <= 64:
        return _short_fingerprint(data)
    x, y = 81 * _K2 + _words(data[:8])[0], 81 * _K1 + 113
    z, v, w = _mixed(y * _K2 + 113) * _K2, (0, 0), (0, 0)
    for start in range(0, len(data), 64):
        last = start + 64 >= len(data)
        words = _words(data[-64:] if last else data[start : start + 64])
        factor, times = (_K1 + ((z & 0xFF) << 1), 9) if last else (_K1, 1)
        if last:
            w0 = w[0] + (len(data) - 1) % 64
            v, w = (v[0] + w0, v[1]), (2 * w0 + v[0], w[1])
        x = _right(x + y + v[0] + words[1], 37) * factor ^ w[1] * times
        y = _right(y + v[1] + words[6], 42) * factor + v[0] * times + words[5]
        z = _right(z + w[0], 33) * factor
        v, w = _weak(words, v[1] * factor, x + w[0]), _weak(words[4:], z + w[1], y + words[2])
        x, z = z & _MASK, x & _MASK
    first = _pair(v[0], w[0], factor) + _mixed(y) * _K0 + z
    return _pair(first, _pair(v[1], w[1], factor) + x, factor)


def _murmur(data: bytes) -> int:
    """MurmurHash64A, with TensorFlow's seed."""
    factor = 0xC6A4A7935BD1E995
    state = 0xDECAFCAFFE ^ len(data) * factor
    for word in _words(data):
        state = (state ^ _mixed(word * factor) * factor) * factor & _MASK
    if rest := len(data) % 8:
        state = (state ^ int.from_bytes(data[-rest:], "little")) * factor
    return _mixed(_mixed(state) * factor)


def _sip(data: bytes, key: Sequence[int]) -> int:
    """SipHash-2-4."""
    starts = struct.unpack(">4Q", b"somepseudorandomlygeneratedbytes")
    a, b, c, d = ((start ^ half) & _MASK for start, half in zip(starts, [*key, *key]))
    padded = data + bytes(7 - len(data) % 8) + bytes([len(data) % 256])
    for word, flip, rounds in [*((word, 0, 2) for word in _words(padded)), (0, 0xFF, 4)]:
        c, d = c ^ flip, d ^ word
        for _ in range(rounds):
            a, c = a + b & _MASK, c + d & _MASK
            b, d = _right(b, 51) ^ a, _right(d, 48) ^ c
            a, c = _right(a, 32) + d & _MASK, c + b & _MASK
            b, d, c = _right(b, 47) ^ c, _right(d, 43) ^ a, _right(c, 32)
        a ^= word
    return int(a ^ b ^ c ^ d)


@declare("StringToHashBucket(string_tensor: string; num_buckets: int) -> output: int64")
class StringToHashBucket(StringOp):
    num_buckets: int
    gives = dtypes.int64

    def __post_init__(self) -> None:
        if self.num_buckets < 1:
            raise ValueError(f"num_buckets must be at least 1, not {self.num_buckets}.")

    def hashed(self, data: bytes) -> int:
        return _murmur(data)

    def compute(self, x: Array) -> Array:
        return each(lambda data: self.hashed(data) % int(self.num_buckets), x, dtype=np.int64)


@declare("StringToHashBucketFast(input: string; num_buckets: int) -> output: int64")
class StringToHashBucketFast(StringToHashBucket):
    def hashed(self, data: bytes) -> int:
        return _fingerprint(data)


@declare(
    "StringToHashBucketStrong(input: string; num_buckets: int, key: list(int)) -> output: int64"
)
class StringToHashBucketStrong(StringToHashBucket):
    key: tuple[int, ...]

    def hashed(self, data: bytes) -> int:
        return _sip(data, self.key)


def string_to_hash_bucket(
    string_tensor: TensorLike = None,
    num_buckets: int = 0,
    name: str | None = None,
    input: TensorLike = None,
) -> Tensor:
    """A number below `num_buckets` for each string, by TensorFlow's first hash function."""
    given = either(input, string_tensor, "input", "string_tensor")
    return StringToHashBucket(num_buckets)(given, name=name)


def string_to_hash_bucket_fast(
    input: TensorLike, num_buckets: int, name: str | None = None
) -> Tensor:
    """A number below `num_buckets` for each string, by FarmHash."""
    return StringToHashBucketFast(num_buckets)(input, name=name)


def string_to_hash_bucket_strong(
    input: TensorLike, num_buckets: int, key: Sequence[int], name: str | None = None
) -> Tensor:
    """A number below `num_buckets` for each string, by SipHash with a key of two numbers."""
    if len(key) != 2:
        raise ValueError(f"key must have two numbers, not {len(key)}.")
    return StringToHashBucketStrong(num_buckets, tuple(map(int, key)))(input, name=name)
