"""Letting requests that arrive while a transaction is under way share the next one."""

import asyncio
from collections.abc import Callable, Hashable, Sequence
from typing import Generic, TypeVar

from anyio import CapacityLimiter, to_thread

Item = TypeVar("Item")
Result = TypeVar("Result")
Work = Callable[[Sequence[Item]], Sequence[Result]]


class Grouper(Generic[Item, Result]):
    """The busier it is, the larger its groups, so the cost of each item falls with the load."""

    def __init__(self) -> None:
        self._waiting: dict[Hashable, list[tuple[Item, Work, asyncio.Future[Result]]]] = {}
        self._tasks: dict[Hashable, asyncio.Task[None]] = {}

    async def submit(
        self, key: Hashable, item: Item, work: Work[Item, Result], threads: CapacityLimiter
    ) -> Result:
        """Have the item done in a thread with others of its key, by the newest one's `work`."""
        result: asyncio.Future[Result] = asyncio.get_running_loop().create_future()
        self._waiting.setdefault(key, []).append((item, work, result))
        if key not in self._tasks:
            self._tasks[key] = asyncio.create_task(self._drain(key, threads))
        return await asyncio.shield(result)

    async def _drain(self, key: Hashable, threads: CapacityLimiter) -> None:
        try:
            while group := self._waiting.pop(key, None):
                items, works, futures = zip(*group, strict=True)
                try:
                    results = await to_thread.run_sync(works[-1], items, limiter=threads)
                except Exception as error:
                    for future in futures:
                        future.set_exception(error)
                else:
                    for future, result in zip(futures, results, strict=True):
                        future.set_result(result)
        finally:
            del self._tasks[key]
