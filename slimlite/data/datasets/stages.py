"""The recipes of datasets that choose among, reorder or map the elements of others.

Each function takes what `building.stage` gives it: functions, then a boxed `Recipe` for each
dataset, then settings.
"""

from __future__ import annotations

import functools
import itertools
import random
import uuid
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from slimlite._types import Array
from slimlite.data.datasets.building import AUTOTUNE
from slimlite.data.datasets.streams import (
    INFINITE,
    UNKNOWN,
    Ahead,
    Element,
    Item,
    Pass,
    Recipe,
    Stream,
    raised,
)
from slimlite.errors import InvalidArgumentError, OpError, OutOfRangeError
from slimlite.kernels.settings import core_count

__all__ = [
    "chosen",
    "concatenated",
    "distinct",
    "drawn",
    "filtered",
    "flattened",
    "interleaved",
    "mapped",
    "prefetched",
    "repeated",
    "scanned",
    "sharded",
    "shuffled",
    "skipped",
    "taken",
    "without_errors",
    "zipped",
]

_MOST_THREADS = 32
_TUNED_DEPTH = 2


def _applied(owner: Pass, function: object, item: Item) -> Item:
    return item if isinstance(item, OpError) else owner.apply(function, item)


def _result(owner: Pass, function: object, item: Item) -> Item | None:
    """A function that says it is out of range, as by raising StopIteration, ends the dataset."""
    result = _applied(owner, function, item)
    return None if isinstance(result, OutOfRangeError) else result


def _until_none(items: Iterator[Item | None]) -> Stream:
    for item in items:
        if item is None:
            return
        yield item


def mapped(waits: bool, function: object, source: Array, num_parallel_calls: int = 0) -> Recipe:
    """`map`. Only a function that `waits`, as for a file, gains from more threads than cores."""
    recipe: Recipe = source.item()
    wanted = core_count() if num_parallel_calls == AUTOTUNE else num_parallel_calls
    threads = wanted and min(wanted, _MOST_THREADS if waits else core_count())

    def items(owner: Pass) -> Stream:
        work = functools.partial(_result, owner, function)
        if threads:
            return Ahead(owner, recipe.open(owner), max(wanted, 2 * threads), work, threads)
        return _until_none(map(work, recipe.open(owner)))

    return Recipe(items, recipe.length)


def prefetched(source: Array, depth: int) -> Recipe:
    """`prefetch`."""
    recipe: Recipe = source.item()
    ahead = _TUNED_DEPTH if depth == AUTOTUNE else depth
    return Recipe(lambda owner: Ahead(owner, recipe.open(owner), ahead), recipe.length)


def filtered(function: object, source: Array, stop: int) -> Recipe:
    """`filter` or, if it is to `stop` at the first element that fails, `take_while`."""

    def items(owner: Pass) -> Stream:
        for item in source.item().open(owner):
            verdict = _applied(owner, function, item)
            if isinstance(verdict, OpError):
                yield verdict
            elif verdict.arrays[0].size != 1:
                yield InvalidArgumentError("The predicate must return a scalar bool.")
            elif verdict.arrays[0]:
                yield item
            elif stop:
                return

    return Recipe(items)


def _inner_streams(owner: Pass, function: object, source: Array) -> Iterator[Stream]:
    for item in _until_none(_result(owner, function, x) for x in source.item().open(owner)):
        yield iter([item]) if isinstance(item, OpError) else item.arrays[0].item().open(owner)


def flattened(function: object, source: Array) -> Recipe:
    """`flat_map`."""
    return Recipe(lambda owner: (x for xs in _inner_streams(owner, function, source) for x in xs))


def interleaved(
    function: object,
    source: Array,
    cycle_length: int,
    block_length: int,
    num_parallel_calls: int = 0,
) -> Recipe:
    """`interleave`. In parallel, each open dataset is read ahead by a thread of its own."""

    def items(owner: Pass) -> Stream:
        streams = _inner_streams(owner, function, source)
        if num_parallel_calls:
            streams = (Ahead(owner, each, 2 * block_length).start() for each in streams)
        length = core_count() if cycle_length == AUTOTUNE else cycle_length
        cycle = deque(itertools.islice(streams, length))
        while cycle:
            stream, given = cycle.popleft(), 0
            for item in itertools.islice(stream, block_length):
                given += 1
                yield item
            cycle.extend([stream] if given == block_length else itertools.islice(streams, 1))

    return Recipe(items)


def repeated(source: Array, count: int) -> Recipe:
    """`repeat`. A negative count has no end, unless a whole turn gives no element."""
    recipe: Recipe = source.item()

    def items(owner: Pass) -> Stream:
        for _ in itertools.count() if count < 0 else range(count):
            owner.check()
            empty = True
            for item in recipe.open(owner):
                empty = empty and isinstance(item, OpError)
                yield item
            if empty and count < 0:
                return

    length = recipe.length
    if not count or not length:
        return Recipe(items, 0)
    return Recipe(items, INFINITE if count < 0 else length if length < 0 else length * count)


def _numbered(owner: Pass, recipe: Recipe, keep: Callable[[int], bool], end: int = -1) -> Stream:
    """Every error, and the elements before `end` whose numbers are to be kept."""
    number = 0
    for item in recipe.open(owner) if end else ():
        if isinstance(item, OpError) or keep(number):
            yield item
        number += not isinstance(item, OpError)
        if number == end:
            return


def taken(source: Array, count: int) -> Recipe:
    """`take`. A negative count takes all."""
    recipe: Recipe = source.item()
    if count < 0:
        return recipe
    length = count if recipe.length == INFINITE else min(recipe.length, count)
    return Recipe(lambda owner: _numbered(owner, recipe, lambda _: True, count), length)


def skipped(source: Array, count: int) -> Recipe:
    """`skip`. A negative count skips all."""
    recipe: Recipe = source.item()
    if count < 0:
        return Recipe(lambda _: iter(()), 0)
    length = recipe.length if recipe.length < 0 else max(recipe.length - count, 0)
    return Recipe(lambda owner: _numbered(owner, recipe, count.__le__), length)


def sharded(source: Array, num_shards: int, index: int) -> Recipe:
    """`shard`."""
    recipe: Recipe = source.item()
    if index >= num_shards:
        raise ValueError(f"index must be below num_shards, which is {num_shards}, not {index}.")
    length = recipe.length if recipe.length < 0 else len(range(index, recipe.length, num_shards))
    return Recipe(lambda owner: _numbered(owner, recipe, lambda i: i % num_shards == index), length)


def _generators(seeds: tuple[int, ...] | None, vary: int) -> Iterator[random.Random]:
    """A generator for each reading. With seeds, each initialization of an iterator has the same."""
    entropy = seeds or uuid.uuid4()
    return map(random.Random, map(f"{entropy}/{{}}".format, itertools.count(step=vary)))


def drawn(seeds: tuple[int, ...] | None, source: Array) -> Recipe:
    """A place in each vector of weights, picked at random."""
    generators = _generators(seeds, vary=True)

    def items(owner: Pass) -> Stream:
        choices = next(generators).choices
        for item in source.item().open(owner):
            weights = raised(item).arrays[0].tolist()
            yield Element([np.array(choices(range(len(weights)), weights)[0], np.int64)])

    return Recipe(items, source.item().length)


def shuffled(
    seeds: tuple[int, ...] | None, source: Array, buffer_size: int, reshuffle: int, seed: int = 0
) -> Recipe:
    """`shuffle`."""
    recipe: Recipe = source.item()
    generators = _generators(seeds and (*seeds, seed), vary=reshuffle)

    def items(owner: Pass) -> Stream:
        draw, buffer = next(generators).randrange, list[Element]()

        def any_one() -> Element:
            place = draw(len(buffer))
            buffer[place], buffer[-1] = buffer[-1], buffer[place]
            return buffer.pop()

        for item in recipe.open(owner):
            if isinstance(item, OpError):
                yield item
                continue
            buffer.append(item)
            if len(buffer) == buffer_size:
                yield any_one()
        while buffer:
            yield any_one()

    return Recipe(items, recipe.length)


@dataclass(frozen=True)
class _Chain:
    """Opens datasets one after another. Its links are flattened, since loops make long chains."""

    links: tuple[Callable[[Pass], Stream], ...]

    def __call__(self, owner: Pass) -> Stream:
        return (item for link in self.links for item in link(owner))


def concatenated(*sources: Array) -> Recipe:
    """`concatenate`."""
    links, lengths = zip(*(source.item() for source in sources))
    length = INFINITE if INFINITE in lengths else UNKNOWN if UNKNOWN in lengths else sum(lengths)
    return Recipe(
        _Chain(sum((x.links if isinstance(x, _Chain) else (x,) for x in links), ())), length
    )


def zipped(*sources: Array) -> Recipe:
    """`zip`. An error takes the place of a whole element, so the others stay in step."""

    def items(owner: Pass) -> Stream:
        for parts in zip(*(source.item().open(owner) for source in sources)):
            error = next((each for each in parts if isinstance(each, OpError)), None)
            yield error or Element(
                [x for each in parts for x in each.arrays],
                tuple(x for each in parts for x in each.origins),
            )

    lengths = [source.item().length for source in sources]
    return Recipe(items, min((x for x in lengths if x != INFINITE), default=INFINITE))


def chosen(selector: Array, *sources: Array) -> Recipe:
    """The next element of the dataset that each number of `selector` names, until all end."""

    def items(owner: Pass) -> Stream:
        streams = {place: source.item().open(owner) for place, source in enumerate(sources)}
        for choice in selector.item().open(owner):
            if isinstance(choice, OpError):
                yield choice
            elif not 0 <= (place := int(choice.arrays[0])) < len(sources):
                yield InvalidArgumentError(f"There is no dataset {place} among {len(sources)}.")
            elif (item := next(streams.get(place, iter(())), None)) is not None:
                yield item
            elif streams.pop(place, None) is not None and not streams:
                return

    return Recipe(items)


def scanned(function: object, source: Array, *first: Array) -> Recipe:
    """`scan`. The function returns the next state, and then an element."""

    def items(owner: Pass) -> Stream:
        state = first
        for item in source.item().open(owner):
            result = item if isinstance(item, OpError) else owner.apply(function, item, *state)
            if isinstance(result, OutOfRangeError):
                return
            if isinstance(result, Element):
                state = tuple(result.arrays[: len(state)])
                result = Element(result.arrays[len(state) :], result.origins)
            yield result

    return Recipe(items, source.item().length)


def distinct(source: Array) -> Recipe:
    """`unique`."""

    def items(owner: Pass) -> Stream:
        seen = set()
        for item in source.item().open(owner):
            if isinstance(item, OpError):
                yield item
            elif (key := (item.arrays[0].shape, *item.arrays[0].flat)) not in seen:
                seen.add(key)
                yield item

    return Recipe(items)


def without_errors(source: Array) -> Recipe:
    """`ignore_errors`."""
    return Recipe(lambda owner: (x for x in source.item().open(owner) if isinstance(x, Element)))
