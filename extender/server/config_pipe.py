"""Keeps the scheduler from starting, and so from taking the Lease, while the extender cannot work.

The kubelet restarts a container at once, whatever the state of its sidecar, and the scheduler's image has no
shell to wait in. So the scheduler's `--config` names a pipe, and it waits there until we write the file.
"""

import asyncio
import errno
import logging
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from extender.util.clock import Clock
from extender.util.errors import BadInput

log = logging.getLogger(__name__)

POLL_SECONDS = 0.25
_MODE = 0o644


async def serve_config(file: Path, pipe: Path, problem: Callable[[], str | None], clock: Clock) -> None:
    """Polls on the event loop, because a thread would go on answering while the loop hangs."""
    content = _prepare(file, pipe)
    while True:
        if problem() is None and (descriptor := _open_if_awaited(pipe)) is not None:
            log.info("letting the scheduler start")
            await asyncio.to_thread(_write, descriptor, content)
        await clock.sleep(POLL_SECONDS)


def _prepare(file: Path, pipe: Path) -> bytes:
    try:
        if not pipe.is_fifo():  # a scheduler may be waiting on the one from before our restart
            os.mkfifo(pipe, _MODE)
        return file.read_bytes()
    except OSError as error:
        raise BadInput(f"cannot pass {file} through the pipe {pipe}: {error.strerror}") from error


def _open_if_awaited(pipe: Path) -> int | None:
    try:
        descriptor = os.open(pipe, os.O_WRONLY | os.O_NONBLOCK)
    except OSError as error:
        if error.errno == errno.ENXIO:  # nobody reads it
            return None
        raise
    # The next reader gets a new pipe, or a slow one would be sent the file twice.
    pipe.unlink()
    os.mkfifo(pipe, _MODE)
    return descriptor


def _write(descriptor: int, content: bytes) -> None:
    os.set_blocking(descriptor, True)
    with suppress(BrokenPipeError), open(descriptor, "wb") as pipe:
        pipe.write(content)
