"""Runs long work in a forked process, which sees the cache as of one moment while the watches go on."""

import asyncio
import multiprocessing
import signal
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import TypeVar

T = TypeVar("T")


class ChildFailed(Exception):
    pass


async def in_child(work: Callable[[], T]) -> T:
    context = multiprocessing.get_context("fork")
    ours, theirs = context.Pipe(duplex=False)
    child = context.Process(target=_work, args=(work, theirs), daemon=True)
    with ours:
        with theirs:
            child.start()
        try:
            result: T = await asyncio.to_thread(ours.recv)
        except EOFError:
            await asyncio.to_thread(child.join)
            raise ChildFailed(f"its process ended with status {child.exitcode}") from None
        finally:
            child.kill()
            child.join()
    return result


def _work(work: Callable[[], object], pipe: Connection) -> None:
    signal.set_wakeup_fd(-1)  # or the parent's event loop would take this process's signals for its own
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, signal.SIG_DFL)
    pipe.send(work())
