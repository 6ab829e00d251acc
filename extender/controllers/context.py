"""What the verbs and the controllers are given."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Final

from extender.cluster.store import Store
from extender.config import Settings
from extender.controllers.tenure import Tenure
from extender.kube.errors import KubeError
from extender.kube.events import Events
from extender.kube.informers import CacheHealth
from extender.kube.memory_writes import MemoryWrites
from extender.kube.write_rate import WriteRate
from extender.kube.writes import Writes
from extender.model.kinds import PODS
from extender.model.pod import Pod
from extender.scheduling.preemption.budgets import settled_debits
from extender.util.clock import Clock

STANDBY_POLL = 0.1


@dataclass
class Context:
    store: Store
    settings: Final[Settings]
    """As configured, so with no mode. The mode belongs to a request, and to the pod that it is about."""
    clock: Clock
    writes: Writes
    events: Events
    cache: CacheHealth
    leads: Callable[[], bool]
    """This replica's controllers are the ones that act."""
    live: bool = True
    """False for a snapshot, where nobody evicts the victims that we name."""
    schedulers: set[str] = field(init=False)
    """Our scheduler's profiles: those configured, and any other whose pod it has bound through us."""
    write_rate: WriteRate = field(init=False)
    tenure: Tenure = field(default_factory=Tenure)

    def __post_init__(self) -> None:
        self.schedulers = set(self.settings.scheduler_names)
        self.write_rate = WriteRate(self.settings.writes_per_second, self.clock)

    @classmethod
    def of_snapshot(cls, store: Store, settings: Settings) -> "Context":
        clock, writes = Clock(), MemoryWrites(store)
        events = Events(writes, clock)
        return cls(store, settings, clock, writes, events, CacheHealth(), lambda: False, live=False)

    def may_write(self) -> bool:
        return self.leads() and self.cache.problem() is None

    async def until_writable(self) -> None:
        while not self.may_write():  # both conditions also change with time alone
            await self.clock.sleep(STANDBY_POLL)

    async def is_made_up(self, pod: Pod) -> bool:
        """Whether the API server lacks the pod. Our cache cannot tell, as it may lag the scheduler's."""
        if not self.live or self.store.watched(pod.key, pod.uid):
            return False
        try:
            return await self.writes.read_pod(pod.key, pod.uid) is None
        except KubeError:
            return False

    def settle_debits(self) -> None:
        self.store.debits.settle(settled_debits(self.store, self.clock.wall()))

    async def observed(self, version: int, timeout: float) -> bool:
        """Wait until the watch has delivered every change to pods up to this version."""
        reached = asyncio.Event()
        self.store.when_observed(PODS, version, reached.set)
        await self.clock.wait(reached, timeout)
        return self.store.observed(PODS) >= version
