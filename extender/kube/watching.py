"""A cache that is kept for a command that runs for long, and that may lack the permission for some kinds."""

import asyncio
import time
from collections.abc import AsyncIterator, Coroutine, Sequence
from contextlib import asynccontextmanager
from math import inf
from typing import Any, TypeVar

from extender.cluster.store import Store
from extender.kube.client import Api, connect
from extender.kube.errors import Unreachable
from extender.kube.freshness import STALE_AFTER
from extender.kube.gone_namespaces import GoneNamespaces
from extender.kube.informers import Informers, watchable
from extender.kube.kubeconfig import Access
from extender.model.kinds import AnyKind
from extender.util import memory
from extender.util.clock import Clock
from extender.util.jobs import Job, running, until

T = TypeVar("T")

POLL_SECONDS = 0.1


class Cache:
    def __init__(
        self, api: Api, informers: Informers, kinds: Sequence[AnyKind], tasks: set[asyncio.Task[Any]]
    ) -> None:
        self.api, self.informers, self._kinds, self._tasks = api, informers, kinds, tasks

    def problem(self) -> str | None:
        stale = (
            f"the cache of {kind.plural} is stale"
            for kind in self._kinds
            if not self.informers.is_fresh(kind)
        )
        return self.informers.problem() or next(stale, None)

    async def fresh(self, patience: float = inf) -> None:
        """Raises if it is stale for longer than that."""
        deadline = time.monotonic() + patience
        while (problem := self.problem()) or not self.informers.unbroken:
            if time.monotonic() > deadline + STALE_AFTER:
                raise Unreachable(problem or "a watch keeps breaking")
            await asyncio.sleep(POLL_SECONDS)

    async def until(self, main: Coroutine[Any, Any, T], *others: Job) -> T:
        """Raises as soon as a watch or one of the others does."""
        async with running(others) as tasks:
            return await until(main, self._tasks | tasks)


@asynccontextmanager
async def watching(
    access: Access, store: Store, kinds: Sequence[AnyKind], *, may_idle: bool = True
) -> AsyncIterator[Cache]:
    async with connect(access) as api:
        allowed = await watchable(api, store, list(dict.fromkeys(kinds)))
        informers = Informers(api, store, allowed, may_idle=may_idle)
        jobs = [
            GoneNamespaces(api, store, informers, Clock()).run(),
            informers.run(),
            api.keep_credentials_fresh(),
            memory.collect_garbage(),
        ]
        async with running(jobs) as tasks:
            yield Cache(api, informers, allowed, tasks)
