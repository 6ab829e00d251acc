"""All the informers, and whether the cluster that they fill can be trusted."""

import asyncio
import logging
import math
import time
from collections.abc import Iterable, Sequence

from extender.cluster.store import Store
from extender.kube.client import Api
from extender.kube.errors import Forbidden, KubeError
from extender.kube.freshness import STALE_AFTER, Freshness
from extender.kube.informer import Informer
from extender.kube.listing import try_watching
from extender.model.kinds import FLAVORS, MUST_BE_FRESH, NODES, PODS, AnyKind, lacking_permission
from extender.model.labels import FLAVOR
from extender.model.pod import Pod
from extender.util import metrics

log = logging.getLogger(__name__)

CONFIRM_POLL = 0.02
USE_RESOLUTION = 0.1
"""Every verb is a use. The informers hear of one this often, since none can turn idle so soon after it."""


class CacheHealth:
    """Whether the store can be trusted. This one always can, as when it is a snapshot."""

    def problem(self) -> str | None:
        """Why the verbs cannot answer, if they cannot."""
        return None

    def is_fresh(self, kind: AnyKind) -> bool:
        return True

    def note_use(self) -> None:
        """Something is being decided from the cache, so a silent watch of any kind must show soon."""

    async def confirm(self) -> None:
        """Wait until the cache is unbroken, or for as long as it takes to turn stale."""

    @property
    def unbroken(self) -> bool:
        """Stricter than having no problem: no watch is down, even briefly, or idle. Asking is a use."""
        return True

    @property
    def relisting(self) -> bool:
        """Whatever is not fresh is being listed."""
        return False


class Informers(CacheHealth):
    """With `may_idle`, kinds other than pods and nodes get long watches while the cache is not in use."""

    def __init__(self, api: Api, store: Store, kinds: Iterable[AnyKind], *, may_idle: bool = True) -> None:
        def informer_of(kind: AnyKind) -> Informer:
            if kind in (PODS, NODES):  # what breaks their watch may have silenced the idle ones
                return Informer(api, kind, store, on_failure=self.note_use)
            return Informer(api, kind, store, may_idle=may_idle)

        self._informers = {kind: informer_of(kind) for kind in kinds}
        # Only gated pods depend on ResourceFlavors, so only they wait for them.
        self._needed = {kind: each for kind, each in self._informers.items() if kind is not FLAVORS}
        self._must_be_fresh = {kind: i.freshness for kind, i in self._needed.items() if kind in MUST_BE_FRESH}
        self._used_at = -math.inf
        for kind, informer in self._informers.items():
            _export(kind, informer.freshness)
        store.subscribe(PODS, self._note_gated)

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            for informer in self._informers.values():
                tasks.create_task(informer.run())

    def problem(self) -> str | None:
        for informer in self._needed.values():
            if informer.forbidden or not informer.established:
                return self._why_not_established()
        for kind, freshness in self._must_be_fresh.items():
            if not freshness.fresh:
                return f"the cache of {kind.plural} is {'stale' if freshness.synced else 'not synced yet'}"
        return None

    def is_fresh(self, kind: AnyKind) -> bool:
        return kind in self._informers and self._informers[kind].freshness.fresh

    def note_use(self) -> None:
        if (now := time.monotonic()) - self._used_at > USE_RESOLUTION:
            self._used_at = now
            for informer in self._informers.values():
                informer.note_use()

    async def confirm(self) -> None:
        for _ in range(round(STALE_AFTER / CONFIRM_POLL)):
            if self.unbroken or self.problem():
                return
            await asyncio.sleep(CONFIRM_POLL)

    @property
    def age(self) -> float:
        """Since the API server last confirmed every kind that is watched."""
        return max(each.freshness.age for kind, each in self._informers.items() if not kind.optional)

    @property
    def unbroken(self) -> bool:
        self.note_use()
        return not any(freshness.in_doubt for freshness in self._must_be_fresh.values())

    @property
    def relisting(self) -> bool:
        return all(freshness.fresh or freshness.listing for freshness in self._must_be_fresh.values())

    def _why_not_established(self) -> str:
        if forbidden := [kind.plural for kind, informer in self._needed.items() if informer.forbidden]:
            return f"the role lacks permission to list and watch {', '.join(dict.fromkeys(forbidden))}"
        kind = next(kind for kind, informer in self._needed.items() if not informer.established)
        return f"the cache of {kind.plural} is not synced yet"

    def _note_gated(self, _: Pod | None, pod: Pod | None) -> None:
        """A flavor is chosen without a call from the scheduler."""
        if pod and FLAVOR in pod.spec.gates:
            self.note_use()


async def watchable(api: Api, store: Store, kinds: Sequence[AnyKind]) -> list[AnyKind]:
    """The kinds that a read-only command may watch; the others become unread.

    It raises if an essential kind cannot be watched, since an informer would try for ever.
    """

    async def is_allowed(kind: AnyKind) -> bool:
        try:
            await try_watching(api, kind)
        except KubeError as error:
            if kind.essential:
                raise
            return not isinstance(error, Forbidden)
        return True

    allowed = dict(zip(kinds, await asyncio.gather(*map(is_allowed, kinds)), strict=True))
    if forbidden := [kind for kind in kinds if not allowed[kind]]:
        log.warning("%s", lacking_permission(forbidden, "list and watch"))
    for kind in forbidden:
        store.set_read(kind, False)
    return [kind for kind in kinds if allowed[kind]]


def _export(kind: AnyKind, freshness: Freshness) -> None:
    metrics.CACHE_AGE.labels(kind.name).set_function(lambda: freshness.age)
    for counter in (metrics.RELISTS, metrics.WATCH_ERRORS, metrics.UNREADABLE_OBJECTS):
        counter.labels(kind.name)
