"""A line that shows how long work is getting on, if standard error is a terminal."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count

COUNT_EVERY = 100


@contextmanager
def progress(title: str, *, at_once: bool = True) -> Iterator[Callable[[str], None]]:
    """Yields a function that takes what to show after the title. Unless `at_once`, nothing shows before."""
    if not sys.stderr.isatty():
        yield lambda _: None
        return
    from rich.console import Console

    status = Console(stderr=True).status(title)

    def show(detail: str) -> None:
        status.update(f"{title}: {detail}")
        status.start()

    try:
        if at_once:
            status.start()
        yield show
    finally:
        status.stop()


@contextmanager
def counting(title: str) -> Iterator[Callable[[], None]]:
    """Yields a function to call for each pod."""
    with progress(title) as show:
        pods = count(1)

        def tick() -> None:
            if (done := next(pods)) % COUNT_EVERY == 0:
                show(f"{done:,} pods")

        yield tick
