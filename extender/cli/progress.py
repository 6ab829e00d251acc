"""Shows the progress of long work, if standard error is a terminal."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import count

from extender.cluster.view import View
from extender.config import Settings
from extender.files.autoscaler_status import read_groups
from extender.simulate.pools.survey import pools_in
from extender.simulate.world import StartingPoint

COUNT_EVERY = 100


@contextmanager
def progress(title: str, *, at_once: bool = True) -> Iterator[Callable[[str], None]]:
    """Yields a function that sets the text after the title. Unless `at_once`, its first call starts it."""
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
def progress_bar(title: str) -> Iterator[Callable[[float], None]]:
    """Yields a function that takes the share of the work that is done."""
    if not sys.stderr.isatty():
        yield lambda _: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TimeElapsedColumn

    with Progress(
        title, BarColumn(), TimeElapsedColumn(), console=Console(stderr=True), transient=True
    ) as bar:
        task = bar.add_task(title, total=1)
        yield lambda share: bar.update(task, completed=min(share, 0.99))


@contextmanager
def what_if(view: View, settings: Settings, title: str = "Placing") -> Iterator[StartingPoint]:
    """Yields the cluster as the start of a what-if, and shows how many pods that has tried to place."""
    with progress(title) as show:
        pods = count(1)

        def tick() -> None:
            if (done := next(pods)) % COUNT_EVERY == 0:
                show(f"{done:,} pods")

        yield replace(starting_point(view, settings), on_attempt=tick)


def starting_point(view: View, settings: Settings) -> StartingPoint:
    return StartingPoint(view, settings, time.time(), pools=pools_in(view, read_groups))
