"""What every controller is given."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass

from extender.cluster.store import Cluster
from extender.controllers.events import Events
from extender.controllers.writer import Writer
from extender.kube.mirror import Mirror
from extender.model.settings import Settings

STANDBY_POLL = 0.1


@dataclass(frozen=True)
class Context:
    cluster: Cluster
    settings: Settings
    mirror: Mirror
    writer: Writer
    events: Events
    leads: Callable[[], bool]

    def may_write(self) -> bool:
        return self.leads() and self.mirror.problem() is None

    async def until_writable(self) -> None:
        while not self.may_write():  # noqa: ASYNC110 - both conditions also change with time alone
            await asyncio.sleep(STANDBY_POLL)
