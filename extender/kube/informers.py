"""All the informers, and whether the cluster that they fill can be trusted."""

import asyncio
import logging
from collections.abc import Iterable

from extender.cluster.store import Store
from extender.kube.client import Api
from extender.kube.freshness import Freshness
from extender.kube.informer import Informer
from extender.model.kinds import AnyKind, lacking_permission
from extender.runtime import metrics

log = logging.getLogger(__name__)


class CacheHealth:
    """Whether the store can be trusted. This one always can, as when it is a snapshot."""

    def problem(self) -> str | None:
        """Why the verbs cannot answer, if they cannot."""
        return None

    def is_fresh(self, kind: AnyKind) -> bool:
        return True

    @property
    def unbroken(self) -> bool:
        """Stricter than having no problem: no watch is down, even briefly."""
        return True

    @property
    def relisting(self) -> bool:
        """Whatever is not fresh is being listed."""
        return False


class Informers(CacheHealth):
    def __init__(self, api: Api, store: Store, kinds: Iterable[AnyKind]) -> None:
        self._informers = {kind: Informer(api, kind, store) for kind in kinds}
        self._essential = [(kind, i.freshness) for kind, i in self._informers.items() if kind.essential]
        self._untried = [kind for kind in self._informers if kind.dispensable]
        for kind, informer in self._informers.items():
            _export(kind, informer.freshness)

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            for informer in self._informers.values():
                tasks.create_task(informer.run())
            while self._untried:
                await self._informers[self._untried[0]].tried.wait()
                del self._untried[0]
            if forbidden := [kind for kind, informer in self._informers.items() if informer.forbidden]:
                log.warning("%s", lacking_permission(forbidden, "list and watch"))

    def problem(self) -> str | None:
        for kind, freshness in self._essential:
            if not freshness.fresh:
                return f"the cache of {kind.plural} is {'stale' if freshness.synced else 'not synced yet'}"
        return f"the cache of {self._untried[0].plural} is not synced yet" if self._untried else None

    def is_fresh(self, kind: AnyKind) -> bool:
        return kind in self._informers and self._informers[kind].freshness.fresh

    @property
    def age(self) -> float:
        """Since the API server last confirmed every kind that is watched."""
        watched = (i for kind, i in self._informers.items() if not (kind.optional or i.forbidden))
        return max(informer.freshness.age for informer in watched)

    @property
    def unbroken(self) -> bool:
        return not any(freshness.in_doubt for _, freshness in self._essential)

    @property
    def relisting(self) -> bool:
        return all(freshness.fresh or freshness.listing for _, freshness in self._essential)


def _export(kind: AnyKind, freshness: Freshness) -> None:
    metrics.CACHE_AGE.labels(kind.name).set_function(lambda: freshness.age)
    for counter in (metrics.RELISTS, metrics.WATCH_ERRORS, metrics.UNREADABLE_OBJECTS):
        counter.labels(kind.name)
