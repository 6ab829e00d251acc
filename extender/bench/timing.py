"""Sends the same cycles to several servers in turn, so that a noisy moment slows them all."""

import gc
import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field

from extender.bench.client import Connection, Reply
from extender.bench.workload import ProbeCycle
from extender.scheduling.placement import UNKNOWN_NODE
from extender.util.codec import dumps
from extender.util.errors import BadInput
from extender.util.text import quoted

PERCENTILES = {"p50": 50, "p90": 90, "p99": 99, "max": 100}


@dataclass
class Timings:
    """One server's, in seconds."""

    round_trips: dict[str, list[float]] = field(default_factory=lambda: defaultdict(list))
    """By verb."""
    phases: dict[tuple[str, str], list[float]] = field(default_factory=lambda: defaultdict(list))
    """By verb and phase."""
    offered: int = 0
    passed: int = 0
    lacks_nodes: bool = False
    """It refused nodes for not knowing them."""

    def add(self, verb: str, reply: Reply) -> None:
        self.round_trips[verb].append(reply.seconds)
        for phase, seconds in reply.phases.items():
            self.phases[verb, phase].append(seconds)


def percentile(samples: Sequence[float], percent: float) -> float:
    """By nearest rank, so always one of the samples."""
    return sorted(samples)[max(0, math.ceil(len(samples) * percent / 100) - 1)]


def measure(urls: Sequence[str], cycles: Iterable[ProbeCycle]) -> list[Timings]:
    timings = [Timings() for _ in urls]
    with ExitStack() as stack:
        connections = [stack.enter_context(closing(Connection(url))) for url in urls]
        servers = list(zip(connections, timings, strict=True))
        gc.disable()  # the client's pauses would be timed as a server's
        stack.callback(gc.enable)
        for cycle in cycles:
            for connection, its_timings in servers:
                _run_cycle(connection, cycle, its_timings)
            servers.append(servers.pop(0))  # going first may cost more
    return timings


def _run_cycle(connection: Connection, cycle: ProbeCycle, timings: Timings) -> None:
    replies = {verb: connection.post(verb, body) for verb, body in cycle.bodies.items()}
    verdict = replies["filter"].document
    if not isinstance(verdict, dict) or not isinstance(passing := verdict.get("NodeNames") or [], list):
        raise BadInput(f"{connection.url} did not answer filter as an extender does")
    if cycle.binding and passing:
        node = passing[timings.passed % len(passing)]
        replies["bind"] = connection.post("bind", dumps(cycle.binding | {"Node": node}))
    for verb, reply in replies.items():
        if error := reply.error:
            raise BadInput(f"{connection.url} answered {verb} with the error {quoted(error, 300)}")
        timings.add(verb, reply)
    timings.offered += cycle.offered
    timings.passed += len(passing)
    timings.lacks_nodes |= UNKNOWN_NODE.message.encode() in replies["filter"].body
