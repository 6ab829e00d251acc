"""What every controller is given."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass

from extender.cluster.store import Cluster
from extender.config import Settings
from extender.kube.events import Events
from extender.kube.informers import Informers
from extender.kube.writes import Writer

STANDBY_POLL = 0.1


@dataclass(frozen=True)
class Context:
    cluster: Cluster
    settings: Settings
    informers: Informers
    writer: Writer
    events: Events
    leads: Callable[[], bool]

    def may_write(self) -> bool:
        return self.leads() and self.informers.problem() is None

    async def until_writable(self) -> None:
        while not self.may_write():  # noqa: ASYNC110 - both conditions also change with time alone
            await asyncio.sleep(STANDBY_POLL)
