"""Reads the cluster once, for the commands that answer and exit."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import NamedTuple

import click

from extender.cli.options import Source
from extender.cluster.store import Store
from extender.config import Settings, kinds_needed
from extender.files.snapshot import FULL_SNAPSHOT, OnProgress, load_snapshot
from extender.kube.errors import NotFound
from extender.model.kinds import NODES, AnyKind, lacking_permission
from extender.model.pod import RawPod
from extender.util.codec import read_shape
from extender.util.errors import BadInput
from extender.util.text import printable


class PodName(NamedTuple):
    namespace: str | None
    name: str


@dataclass
class Reading:
    cluster: Store = field(default_factory=Store)
    namespace: str = "default"
    """The context's."""
    live: bool = False
    pod: RawPod | None = None
    """The one that was wanted, if it exists."""

    def gap(self, needed: set[AnyKind]) -> str | None:
        """What to tell the user if the answer depends on kinds that are unread."""
        lacking = sorted(needed & self.cluster.unread, key=lambda kind: kind.plural)
        if not lacking:
            return None
        if self.live:
            return lacking_permission(lacking, "list")
        extra = "".join(f", and add `kubectl get {kind.plural} -o json`" for kind in lacking if kind.optional)
        return (
            f"the snapshot has no {' or '.join(kind.plural for kind in lacking)}, and the answer depends on "
            f"them. Take a full one with `{FULL_SNAPSHOT}`{extra}"
        )


def read_cluster(source: Source, settings: Settings, wanted: PodName | None = None) -> Reading:
    # Nothing read here is garbage, so looking for some only takes time.
    gc.disable()
    try:
        with _progress() as on_progress:
            read = _read_snapshot if source.snapshots else _read_live
            return read(source, settings, wanted, on_progress)
    finally:
        gc.freeze()
        gc.enable()


def warn(text: str) -> None:
    click.echo(f"warning: {printable(text)}", err=True)


def _read_snapshot(
    source: Source, settings: Settings, wanted: PodName | None, on_progress: OnProgress | None
) -> Reading:
    reading = Reading()
    sought = wanted and (wanted.name, wanted.namespace or reading.namespace)

    def keep(raw: RawPod) -> None:
        if (raw.metadata.name, raw.metadata.namespace or "default") == sought:
            reading.pod = raw

    load_snapshot(source.snapshots, reading.cluster, on_progress, keep if wanted else None)
    reading.cluster.unread.intersection_update(kinds_needed(settings))
    if gap := reading.gap({NODES}):
        raise BadInput(f"{', '.join(map(str, source.snapshots))}: {gap}")
    return reading


def _read_live(
    source: Source, settings: Settings, wanted: PodName | None, on_progress: OnProgress | None
) -> Reading:
    # These take over a second to import, which a snapshot need not wait for.
    import asyncio

    from extender.kube.client import connect, namespaced_path
    from extender.kube.listing import load_once
    from extender.runtime.logs import configure_logs

    async def read() -> Reading:
        async with connect(source.kubeconfig, source.context) as api:
            reading = Reading(namespace=api.namespace, live=True)
            await load_once(api, reading.cluster, kinds_needed(settings), on_progress)
            if wanted:
                with suppress(NotFound):
                    path = namespaced_path(wanted.namespace or api.namespace, "pods", wanted.name)
                    reading.pod = read_shape(await api.get(path), RawPod)
            return reading

    configure_logs("warning", as_json=False)
    return asyncio.run(read())


@contextmanager
def _progress() -> Iterator[OnProgress | None]:
    if not sys.stderr.isatty():
        yield None
        return
    from rich.console import Console

    with Console(stderr=True).status("Reading the cluster") as status:
        yield lambda kind, count: status.update(f"Reading the cluster: {count:,} {kind.plural}")
