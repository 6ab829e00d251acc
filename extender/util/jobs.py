"""Jobs that run beside a main one. If one fails, so does the process: that is the safer way."""

import asyncio
from collections.abc import AsyncIterator, Coroutine, Iterable
from contextlib import asynccontextmanager
from typing import Any, TypeVar

T = TypeVar("T")
Job = Coroutine[Any, Any, object]


@asynccontextmanager
async def running(jobs: Iterable[Job]) -> AsyncIterator[set[asyncio.Task[Any]]]:
    tasks = {asyncio.create_task(job) for job in jobs}
    try:
        yield tasks
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)


async def until(main: Coroutine[Any, Any, T], tasks: set[asyncio.Task[Any]]) -> T:
    async with running([main]) as (awaited,):
        while not awaited.done():
            done, tasks = await asyncio.wait({awaited, *tasks}, return_when=asyncio.FIRST_COMPLETED)
            for task in done:
                task.result()
        result: T = awaited.result()
        return result
