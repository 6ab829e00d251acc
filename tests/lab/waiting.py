"""Waiting for conditions instead of sleeping."""

import asyncio
import inspect
import time

POLL_SECONDS, SLOWEST_POLL_SECONDS = 0.05, 0.25
"""A costly condition is polled less often, or it would take the CPU from what it waits for."""


def wait_for(condition, what=None, *, timeout=30):
    """Poll until `condition()` is truthy and return that value. An assertion in it means "not yet"."""
    deadline = time.monotonic() + timeout
    while True:
        asked_at = time.monotonic()
        try:
            if last := condition():
                return last
        except AssertionError as error:
            last = error
        if time.monotonic() > deadline:
            raise AssertionError(f"waited {timeout} s for {what or _source(condition)}; last saw {last!r}")
        time.sleep(min(max(POLL_SECONDS, 2 * (time.monotonic() - asked_at)), SLOWEST_POLL_SECONDS))


def _source(condition):
    try:
        return inspect.getsource(condition).strip()
    except (OSError, TypeError):
        return repr(condition)


async def eventually(condition, *, timeout=30):
    """`wait_for` that lets the event loop run."""
    deadline = time.monotonic() + timeout
    while not (last := condition()):
        assert time.monotonic() < deadline, f"waited {timeout} s for {_source(condition)}; last saw {last!r}"
        await asyncio.sleep(POLL_SECONDS / 5)
    return last
