"""Reads the cluster once, for the commands that answer and exit."""

import gc
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple, Protocol

from extender.cli.options import Source
from extender.cli.progress import progress
from extender.cluster.store import Store
from extender.cluster.view import View
from extender.config import Settings, kinds_needed
from extender.files.documents import Entry
from extender.files.snapshot import TAKE_ONE, Loaded, OnProgress, load_snapshot
from extender.kube.errors import NotFound
from extender.model.kinds import NODES, AnyKind, lacking_permission
from extender.model.pod import RawPod
from extender.model.shape import RawMetadata
from extender.util.codec import read_shape
from extender.util.errors import BadInput

if TYPE_CHECKING:
    from extender.kube.client import Api


class PodName(NamedTuple):
    namespace: str | None
    name: str


class Observer(Protocol):
    """Reads objects that the Store does not keep, such as the Leases and roles that `doctor` checks."""

    def see(self, entry: Entry, metadata: RawMetadata | None) -> object: ...

    async def read(self, api: "Api") -> None: ...


@dataclass
class Reading:
    cluster: View
    namespace: str = "default"
    """The default namespace of the kubeconfig's context."""
    live: bool = False
    pod: RawPod | None = None
    """The pod that was asked for by name, if it exists."""
    loaded: Loaded = field(default_factory=Loaded)

    def gap(self, needed: set[AnyKind]) -> str | None:
        """What to tell the user if the answer depends on kinds that are unread."""
        lacking = sorted(needed.intersection(self.cluster.unread), key=lambda kind: kind.plural)
        if not lacking:
            return None
        if self.live:
            return lacking_permission(lacking, "list")
        names = " or ".join(kind.title for kind in lacking)
        return f"the snapshot has no {names}, and the answer depends on them. {TAKE_ONE}"

    def doubts(self, needed: set[AnyKind]) -> list[str]:
        """The warnings that no yes survives. A kubectl dump may lack a kind because there is none."""
        return [*self.loaded.doubts, *self.sure_gaps(needed)]

    def sure_gaps(self, needed: set[AnyKind]) -> list[str]:
        gap = self.gap(needed) if self.live or self.loaded.names_every_gap else None
        return [gap] if gap else []

    def warnings(self, needed: set[AnyKind]) -> list[str]:
        return [*self.loaded.warnings, *filter(None, [self.gap(needed)])]


def read_cluster(
    source: Source,
    settings: Settings,
    wanted: PodName | None = None,
    *,
    also: Sequence[AnyKind] = (),
    observer: Observer | None = None,
) -> Reading:
    """`also`: kinds to list besides those that the server would."""
    # Nothing read here is garbage, so looking for some only takes time.
    gc.disable()
    try:
        # A credential plugin may prompt first.
        with progress("Reading the cluster", at_once=bool(source.snapshots)) as show:
            read = _read_snapshot if source.snapshots else _read_live
            kinds = list(dict.fromkeys([*kinds_needed(settings), *also]))
            return read(source, kinds, wanted, observer, lambda kind, count: show(f"{count:,} {kind.plural}"))
    finally:
        gc.freeze()
        gc.enable()


def _read_snapshot(
    source: Source,
    kinds: list[AnyKind],
    wanted: PodName | None,
    observer: Observer | None,
    on_progress: OnProgress,
) -> Reading:
    reading = Reading(store := Store())
    sought = wanted and (wanted.name, wanted.namespace or reading.namespace)

    def keep(raw: RawPod) -> None:
        if (raw.metadata.name, raw.metadata.namespace or "default") == sought:
            reading.pod = raw

    on_pod, on_entry = keep if wanted else None, observer.see if observer else None
    reading.loaded = load_snapshot(source.snapshots, store, on_progress, on_pod, on_entry)
    store.unread.intersection_update(kinds)
    if gap := reading.gap({NODES}):
        raise BadInput(f"{', '.join(map(str, source.snapshots))}: {gap}")
    return reading


def _read_live(
    source: Source,
    kinds: list[AnyKind],
    wanted: PodName | None,
    observer: Observer | None,
    on_progress: OnProgress,
) -> Reading:
    # These take over a second to import, which a snapshot need not wait for.
    import asyncio

    from extender.kube.client import connect, namespaced_path
    from extender.kube.listing import load_once
    from extender.util.logs import configure_logs

    async def read() -> Reading:
        async with connect(source.access) as api:
            reading = Reading(store := Store(), api.namespace, live=True)
            await load_once(api, store, kinds, on_progress)
            if observer:
                await observer.read(api)
            if wanted:
                with suppress(NotFound):
                    path = namespaced_path(wanted.namespace or api.namespace, "pods", wanted.name)
                    reading.pod = read_shape(await api.get(path), RawPod)
            return reading

    configure_logs("warning", as_json=False)
    return asyncio.run(read())
