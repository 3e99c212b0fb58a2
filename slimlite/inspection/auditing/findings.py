"""What an audit gives back."""

from __future__ import annotations

import textwrap
from collections.abc import Iterable
from typing import NamedTuple

from slimlite.inspection.explanation import site_text
from slimlite.inspection.markup import Markup, joined, tag
from slimlite.inspection.tables import counted, printable
from slimlite.scoping import Site

__all__ = ["Finding", "Findings"]

_MOST_NAMED = 3
_WIDTH = 100
_CLEAN = "The audit found no mistakes."


class Finding(NamedTuple):
    """One mistake.

    Attributes:
        kind: The check that found it, such as "relu_on_logits".
        layers: Every layer that it affects.
        site: The file and line to change.
        problem: What is wrong, and what comes of it.
        remedy: What to do.
    """

    kind: str
    layers: tuple[str, ...]
    site: Site
    problem: str
    remedy: str

    @property
    def layer(self) -> str:
        """The first layer that it affects."""
        return self.layers[0]

    def others(self) -> str:
        """A sentence that names the other layers, or "" if there are none."""
        named, rest = self.layers[1:_MOST_NAMED], len(self.layers) - _MOST_NAMED
        parts = [*named, *[f"{rest:,} more"] * (rest > 0)]
        listed = " and ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))
        return f"The same goes for {listed}." if listed else ""

    def __str__(self) -> str:
        paragraphs = f"{self.problem} {self.others()}", f"Remedy: {self.remedy}"
        wrapper = textwrap.TextWrapper(
            _WIDTH, "  ", "  ", break_long_words=False, break_on_hyphens=False
        )
        heading = printable(f"{site_text(self.site)}: {self.layer} [{self.kind}]")
        return "\n".join([heading, *(wrapper.fill(printable(each)) for each in paragraphs)])


class Findings(tuple[Finding, ...]):
    """The findings of an audit. Those with one cause are joined into one."""

    __slots__ = ()

    def __new__(cls, findings: Iterable[Finding] = ()) -> Findings:
        causes: dict[Finding, dict[str, None]] = {}
        for each in findings:
            causes.setdefault(each._replace(layers=()), {}).update(dict.fromkeys(each.layers))
        together = (cause._replace(layers=tuple(layers)) for cause, layers in causes.items())
        return super().__new__(cls, together)

    def summary(self) -> str:
        """A sentence that counts them."""
        return f"The audit found {counted(len(self), 'mistake')}." if self else _CLEAN

    def __repr__(self) -> str:
        return "\n\n".join([*map(str, self), self.summary()])

    def listed(self) -> Markup:
        """An HTML list of them."""
        return tag("ol", *(tag("li", _paragraphs(each)) for each in self))

    def _repr_html_(self) -> str:
        listed = self.listed() if self else ""
        return tag("div.tex2jax_ignore.mathjax_ignore", tag("p", self.summary()), listed)


def _paragraphs(finding: Finding) -> Markup:
    heading = tag("b", finding.layer), " at ", tag("code", site_text(finding.site))
    problem = f"{finding.problem} {finding.others()}"
    return joined([*heading, tag("br"), problem, tag("br"), tag("b", "Remedy: "), finding.remedy])
