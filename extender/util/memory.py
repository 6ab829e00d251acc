"""Keeps resident memory flat, and garbage collection short."""

import asyncio
import ctypes
import gc
import sys

COLLECT_SECONDS = 2.0
FREEZE_FROM = 5000
"""Objects that survive a collection. Visiting this many takes about a millisecond."""
THAW_SECONDS = 24 * 3600
TRIM_SECONDS = 10.0


async def collect_garbage() -> None:
    """Collects often, so that dead connections give back their buffers, but walks the cache once a day.

    Many survivors are cache, which has no cycles and is freed by reference counting even when frozen.
    """
    while True:
        gc.unfreeze()  # the few connections that were frozen along with it
        gc.collect()
        gc.freeze()
        for _ in range(round(THAW_SECONDS / COLLECT_SECONDS)):
            await asyncio.sleep(COLLECT_SECONDS)
            gc.collect()
            if len(gc.get_objects()) > FREEZE_FROM:
                gc.freeze()


async def return_free_memory() -> None:
    """glibc keeps the buffers of a burst of connections, so resident memory would only ever rise."""
    trim = getattr(ctypes.CDLL(None), "malloc_trim", None) if sys.platform == "linux" else None
    while trim:
        await asyncio.sleep(TRIM_SECONDS)
        trim(0)
