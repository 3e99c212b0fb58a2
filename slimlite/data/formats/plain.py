"""Files of text lines, and of records that all have one length."""

from __future__ import annotations

import codecs
from collections.abc import Generator

from slimlite.data.formats.compression import open_source
from slimlite.errors import InvalidArgumentError

__all__ = ["read_fixed", "read_lines"]


def read_lines(path: str | bytes, compression: str = "") -> Generator[bytes, None, None]:
    """Each line without its end. A byte-order mark and all carriage returns are dropped."""
    with open_source(path, compression) as source:
        for number, line in enumerate(source.stream):
            line = line if number else line.removeprefix(codecs.BOM_UTF8)
            if kept := line.replace(b"\r", b""):
                yield kept.removesuffix(b"\n")


def read_fixed(
    path: str | bytes,
    size: int,
    header: int = 0,
    footer: int = 0,
    hop: int = 0,
    compression: str = "",
    exact: bool = False,
) -> Generator[bytes, None, None]:
    """Records of `size` bytes that start `hop` apart; by default, one after another.

    With `exact`, bytes that are left over between the last record and the footer are an error.
    """
    if size <= 0 or min(header, footer, hop) < 0:
        raise InvalidArgumentError(
            f"record_bytes must be positive and the other sizes not negative, but it is {size}, "
            f"with header_bytes={header}, footer_bytes={footer} and hop_bytes={hop}."
        )
    hop = hop or size
    with open_source(path, compression) as source:
        source.read(header)
        ahead = source.read(size + footer)
        while len(ahead) == size + footer:
            yield ahead[:size]
            ahead = (ahead + source.read(hop))[hop:]
        if exact and len(ahead) > footer:
            raise InvalidArgumentError(
                f"{source.name} does not hold a whole number of {size}-byte records between its "
                f"header of {header} and its footer of {footer}: {len(ahead) - footer} bytes are "
                "left over."
            )
