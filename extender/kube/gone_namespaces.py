"""Tells a namespace that was deleted and left pods behind from one that our cache has yet to see.

While a pod's namespace is not in the store, a required rule that needs its labels refuses every node. Only
the API server can say that it is gone, and the answer holds for the pods that we had seen before asking: a
later pod means that the namespace is back.
"""

from functools import partial

from extender.cluster.index.counts import bump
from extender.cluster.store import Store
from extender.kube.client import Api
from extender.kube.errors import KubeError
from extender.kube.informers import CacheHealth
from extender.kube.listing import read_namespace
from extender.model.kinds import NAMESPACES, PODS
from extender.model.node import Namespace
from extender.model.pod import Pod
from extender.util.clock import Clock
from extender.util.workqueue import WorkQueue

SYNC_POLL = 0.1


class GoneNamespaces:
    """Keeps a stand-in in the store for each. Make it before the store has pods."""

    def __init__(self, api: Api, store: Store, cache: CacheHealth, clock: Clock) -> None:
        self._api = api
        self._store = store
        self._cache = cache
        self._clock = clock
        self._pods: dict[str, int] = {}
        """How many each namespace has."""
        self._missing = WorkQueue(clock)
        self._asking_about = ""
        """Cleared if a pod arrives there meanwhile."""
        store.subscribe(PODS, self._pod_changed)
        store.subscribe(NAMESPACES, self._namespace_changed)

    async def run(self) -> None:
        await self._missing.run(self._look_up)

    def _pod_changed(self, before: Pod | None, after: Pod | None) -> None:
        if (before and after) or not (pod := after or before):
            return
        name = pod.namespace
        bump(self._pods, name, 1 if after else -1)
        known = self._store.namespaces.get(name)
        if known is None and after:
            self._missing.add(name)
            if name == self._asking_about:
                self._asking_about = ""
        elif known and known.is_gone and (after or name not in self._pods):
            self._clock.call_later(0, partial(self._withdraw, known))  # a listener may not change the store

    def _namespace_changed(self, before: Namespace | None, after: Namespace | None) -> None:
        if before and not after:
            self._missing.add(before.key)

    def _withdraw(self, stand_in: Namespace) -> None:
        if self._store.namespaces.get(stand_in.key) is stand_in:
            self._store.delete(NAMESPACES, stand_in.key)

    def _is_missing(self, name: str) -> bool:
        return name in self._pods and name not in self._store.namespaces

    async def _look_up(self, name: str) -> None:
        while not self._cache.is_fresh(NAMESPACES):
            await self._clock.sleep(SYNC_POLL)
        if not self._is_missing(name):
            self._missing.forget(name)
            return
        self._asking_about = name
        try:
            found = await read_namespace(self._api, name)
        except KubeError as error:
            self._missing.retry(name, asked=error.retry_after)
            return
        if found.is_gone and self._asking_about == name and self._is_missing(name):
            self._missing.forget(name)
            self._store.put(found)
        else:  # the watch should bring it, unless it is deleted first and a relist misses both
            self._missing.retry(name)
