"""Regular expressions. TensorFlow's are RE2's, which are put into the syntax of Python's."""

from __future__ import annotations

import functools
import re

import numpy as np

from slimlite._types import Array
from slimlite.graph import Spec, Tensor, TensorLike, dtypes
from slimlite.graph.sizes import Sizes, with_rank
from slimlite.ops.base import declare
from slimlite.ops.strings.text import StringOp, as_bytes, as_text, each

__all__ = ["regex_full_match", "regex_replace"]

_CLASSES = {
    "alnum": "0-9A-Za-z",
    "alpha": "A-Za-z",
    "ascii": r"\x00-\x7f",
    "blank": r"\t ",
    "cntrl": r"\x00-\x1f\x7f",
    "digit": "0-9",
    "graph": "!-~",
    "lower": "a-z",
    "print": " -~",
    "punct": r"!-/:-@\[-`{-~",
    "space": r"\t-\r ",
    "upper": "A-Z",
    "word": "0-9A-Za-z_",
    "xdigit": "0-9A-Fa-f",
}
_SHORT = {  # RE2's are ASCII.
    r"\d": "0-9",
    r"\D": r"\x00-/:-\U0010ffff",
    r"\s": r"\t\n\f\r ",
    r"\S": r"\x00-\x08\x0b\x0e-\x1f!-\U0010ffff",
    r"\w": "0-9A-Za-z_",
    r"\W": r"\x00-/:-@\[-\^`{-\U0010ffff",
}
_OUTSIDE = {r"\z": r"\Z", r"\b": r"(?a:\b)", r"\B": r"(?a:\B)"} | {
    short: f"[{ranges}]" for short, ranges in _SHORT.items()
}
_TOKEN = re.compile(r"\\Q.*?(?:\\E|\Z)|\\.|\[\^?\]?(?:\[:\^?\w+:\]|\\.|[^]\\])*\]|\$", re.S)
_MEMBER = re.compile(r"\[:(\^?\w+):\]|\\.|[\[&~|]", re.S)


def _member(match: re.Match[str]) -> str:
    if match[1]:
        return _CLASSES[match[1]]
    return _SHORT.get(match[0], match[0]) if len(match[0]) > 1 else re.escape(match[0])


@functools.lru_cache(64)
def _compiled(pattern: bytes) -> re.Pattern[str]:
    text = as_text(pattern)
    multiline = re.match(r"\(\?[a-zA-Z]*m", text)

    def translated(match: re.Match[str]) -> str:
        token = match[0]
        if token.startswith(r"\Q"):
            return re.escape(token[2:].removesuffix(r"\E"))
        if token.startswith("["):
            return "[" + _MEMBER.sub(_member, token[1:])
        return r"\Z" if token == "$" and not multiline else _OUTSIDE.get(token, token)

    try:
        return re.compile(_TOKEN.sub(translated, text))
    except (re.error, KeyError) as error:
        raise ValueError(f"the pattern {text!r} is invalid or unsupported: {error}.") from None


class _Matching(StringOp):
    def shape(self, x: Spec, *texts: Spec) -> Sizes:
        for text in texts:
            with_rank(text.sizes, 0, "a pattern or a rewrite")
        return x.sizes


@declare("RegexFullMatch(input: string, pattern: string) -> output: bool")
class RegexFullMatch(_Matching):
    gives = dtypes.bool_

    def compute(self, x: Array, pattern: Array) -> Array:
        matches = _compiled(pattern.item()).fullmatch
        return each(lambda text: bool(matches(as_text(text))), x, dtype=np.bool_)


@declare("StaticRegexFullMatch(input: string; pattern: string) -> output: bool")
def regex_full_match(input: TensorLike, pattern: TensorLike, name: str | None = None) -> Tensor:
    """Whether the pattern matches the whole of each string."""
    given = as_bytes(pattern) if isinstance(pattern, str) else pattern
    return RegexFullMatch()(input, given, name=name)


@declare(
    "RegexReplace(input: string, pattern: string, rewrite: string; replace_global=True) -> "
    "output: string"
)
class RegexReplace(_Matching):
    replace_global: bool

    def compute(self, x: Array, pattern: Array, rewrite: Array) -> Array:
        compiled = _compiled(pattern.item())
        template = re.sub(
            r"\\(\d|\\|)",
            lambda found: rf"\g<{found[1]}>" if found[1].isdigit() else r"\\",
            as_text(rewrite.item()),
        )

        def replaced(text: bytes) -> bytes:
            end = -1

            def expand(match: re.Match[str]) -> str:
                nonlocal end
                last, end = end, match.end()  # RE2 finds no empty match right after another.
                return "" if last == end else match.expand(template)

            return as_bytes(compiled.sub(expand, as_text(text), 0 if self.replace_global else 1))

        try:
            return each(replaced, x)
        except re.error as error:
            raise ValueError(f"the rewrite {rewrite.item()!r} does not fit: {error}.") from None


@declare(
    "StaticRegexReplace(input: string; pattern: string, rewrite: string, replace_global=True) -> "
    "output: string"
)
def regex_replace(
    input: TensorLike,
    pattern: TensorLike,
    rewrite: TensorLike,
    replace_global: bool = True,
    name: str | None = None,
) -> Tensor:
    r"""Each string with `rewrite` for every match, or for the first. `\1` stands for a group."""
    texts = [as_bytes(x) if isinstance(x, str) else x for x in (pattern, rewrite)]
    return RegexReplace(bool(replace_global))(input, *texts, name=name)
