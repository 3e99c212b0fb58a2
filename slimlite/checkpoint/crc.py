"""The masked CRC-32C that guards TensorFlow's checkpoints and event files."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

__all__ = ["Bytes", "extend", "mask", "masked_crc"]

Bytes = bytes | bytearray | memoryview | NDArray[np.uint8]


def extend(crc: int, data: Bytes) -> int:
    """Continue the plain checksum `crc` (0 at the start) over `data`, without copying it."""
    import google_crc32c

    # The library refuses a memoryview or a bytearray, but takes an array over the same memory.
    buffer = data if isinstance(data, bytes) else np.frombuffer(data, np.uint8)
    return int(google_crc32c.extend(crc, buffer))


def mask(crc: int) -> int:
    """Return the form in which a plain checksum is stored."""
    return ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF


def masked_crc(data: Bytes) -> int:
    """Return the stored form of the checksum of `data`.

    >>> hex(masked_crc(b""))
    '0xa282ead8'
    """
    return mask(extend(0, data))
