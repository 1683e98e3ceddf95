"""Letting requests that arrive together share one call of the model, or one transaction."""

import asyncio
from collections.abc import Callable, Hashable, Sequence
from collections.abc import Set as AbstractSet
from typing import Any, Generic, NamedTuple, TypeVar

from anyio import CapacityLimiter, to_thread

from sigchart.errors import InvalidInput

Item = TypeVar("Item")
Result = TypeVar("Result")
Work = Callable[[Sequence[Item]], Sequence[Result]]


class _Waiting(NamedTuple, Generic[Item, Result]):
    item: Item
    work: Work[Item, Result]
    claims: AbstractSet[str]
    result: asyncio.Future[Result]


class Grouper(Generic[Item, Result]):
    """The busier it is, the larger its groups, so the cost of each item falls with the load.

    A group is whatever has arrived by the time that the one before it ends. Nothing waits longer.
    """

    def __init__(self) -> None:
        self._waiting: dict[Hashable, list[_Waiting[Item, Result]]] = {}
        self._tasks: dict[Hashable, asyncio.Task[None]] = {}

    def submit(
        self,
        key: Hashable,
        item: Item,
        work: Work[Item, Result],
        threads: CapacityLimiter | None,
        claims: AbstractSet[str] = frozenset(),
    ) -> asyncio.Future[Result]:
        """Have the item done with others of its key, by the newest one's `work`.

        That runs in one of the `threads`, or else on the event loop. Items that share one of their
        `claims` are done one after another. `work` must change nothing if it refuses its input.
        """
        loop = asyncio.get_running_loop()
        waiting = _Waiting(item, work, claims, loop.create_future())
        self._waiting.setdefault(key, []).append(waiting)
        if key not in self._tasks:
            self._tasks[key] = loop.create_task(self._drain(key, threads))
        return waiting.result

    async def _drain(self, key: Hashable, threads: CapacityLimiter | None) -> None:
        try:
            while line := self._waiting.pop(key, None):
                group, claimed = [], set[str]()
                for each in line:
                    if claimed.isdisjoint(each.claims):
                        group.append(each)
                    else:
                        self._waiting.setdefault(key, []).append(each)
                    claimed |= each.claims
                await _do(group, threads)
        finally:
            del self._tasks[key]


_lookups: Grouper[None, Any] = Grouper()


def looked_up(read: Callable[[str], Result], name: str) -> asyncio.Future[Result]:
    """`read(name)` in a thread, once for all the requests that ask together."""
    threads = to_thread.current_default_thread_limiter()
    return _lookups.submit((read, name), None, lambda asking: [read(name)] * len(asking), threads)


async def _do(group: list[_Waiting[Item, Result]], threads: CapacityLimiter | None) -> None:
    work, items = group[-1].work, [each.item for each in group]
    try:
        results = await to_thread.run_sync(work, items, limiter=threads) if threads else work(items)
    except Exception as error:
        for each in group:
            if isinstance(error, InvalidInput) and len(group) > 1:
                await _do([each], threads)  # One caller's mistake is not the others'.
            elif not each.result.cancelled():
                each.result.set_exception(error)
    else:
        for each, result in zip(group, results, strict=True):
            if not each.result.cancelled():
                each.result.set_result(result)
