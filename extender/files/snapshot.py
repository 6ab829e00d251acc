"""Fills the cluster from dumps."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from extender.cluster.store import Store
from extender.files.documents import Entry
from extender.files.dumps import Empty, read_dump
from extender.files.snapshot_file import contents_in
from extender.model.kinds import (
    ALL_KINDS,
    ATTACHMENTS,
    BUDGETS,
    CAPACITIES,
    CLAIM_TEMPLATES,
    CSI_DRIVERS,
    CSI_NODES,
    DEVICE_CLAIMS,
    DEVICES,
    POOL_KINDS,
    SLICES,
    TAINT_RULES,
    WHAT_IF_KINDS,
    AnyKind,
)
from extender.model.node import Namespace
from extender.model.pod import RawPod
from extender.model.shape import RawMetadata
from extender.util.errors import BadInput

PROGRESS_EVERY = 1000
TAKE_ONE = "Take a full snapshot with `kube-extender snapshot FILE`"

_BY_NAME = {kind.api_name: kind for kind in ALL_KINDS}
_IMPLIED_BY: dict[AnyKind, tuple[AnyKind, ...]] = {
    CSI_NODES: (CSI_DRIVERS, ATTACHMENTS),
    CSI_DRIVERS: (CAPACITIES,),
    **dict.fromkeys((ATTACHMENTS, BUDGETS, *(kind for kind in WHAT_IF_KINDS if kind not in POOL_KINDS)), ()),
}
"""Kinds that a cluster may well lack, unless it has any of these."""

OnProgress = Callable[[AnyKind, int], None]
"""Called with a kind and how many of it have been read."""


@dataclass
class Loaded:
    listed: set[str] = field(default_factory=set)
    """The kinds of which the files have an object, or say that there are none."""
    names_every_gap: bool = False
    """The other kinds were surely not asked for. A kubectl dump does not say which it asked for."""
    doubts: list[str] = field(default_factory=list)
    """Why no yes can be trusted."""
    skipped: list[str] = field(default_factory=list)

    @property
    def warnings(self) -> list[str]:
        return [*(f"skipped {each}" for each in self.skipped), *self.doubts]


def kind_of(entry: Entry) -> AnyKind | None:
    """Also for a typed list."""
    kind = _BY_NAME.get(entry.kind.removesuffix("List"))
    return kind if kind and entry.is_in_group_of(kind.api_versions[0]) else None


def load_snapshot(
    paths: Iterable[Path | str],
    cluster: Store,
    on_progress: OnProgress | None = None,
    on_pod: Callable[[RawPod], None] | None = None,
    on_entry: Callable[[Entry, RawMetadata | None], object] | None = None,
) -> Loaded:
    """The kinds that the files lack become unread. Where two have the same object, the later one wins.

    `on_pod` sees each pod as written, which says more than its record. `on_entry` sees every object,
    with its metadata if it is of one of the cluster's kinds.
    """
    paths, loaded = list(paths), Loaded()
    counts: Counter[str] = Counter()

    def put(entry: Entry, kind: AnyKind) -> RawMetadata | None:
        try:
            raw = entry.read(kind.shape)
            record = kind.parse(raw)
        except BadInput as error:
            raise entry.fault(error) from error
        if kind.picks and not kind.picks(record):
            return None
        cluster.put(record)
        if on_pod and isinstance(raw, RawPod):
            on_pod(raw)
        if on_progress and counts[kind.name] % PROGRESS_EVERY == 1:
            on_progress(kind, counts[kind.name])
        return getattr(raw, "metadata", None)

    def consume(entries: Iterator[Entry]) -> None:
        for entry in entries:
            metadata = None
            if kind := kind_of(entry):
                counts[entry.kind] += not kind.part_of
                metadata = put(entry, kind) if entry.kind == kind.api_name else None
                if metadata or not kind.part_of:
                    loaded.listed.add(kind.name)  # a typed list shows that even when it is empty
            elif contents := contents_in(entry):
                loaded.listed.update(contents.listed)
                loaded.names_every_gap |= contents.names_every_gap
                loaded.doubts += contents.doubts or ()
                counts[entry.kind] += 1
            if on_entry:
                on_entry(entry, metadata)

    for path in paths:
        try:
            read_dump(Path(path), consume, loaded.skipped.append)
        except BadInput as error:
            if isinstance(error.__cause__, Empty):
                raise BadInput(f"{error}. {TAKE_ONE}") from error
            raise
    if all(name.endswith("List") for name in +counts):
        names = ", ".join(map(str, paths))
        raise BadInput(
            loaded.skipped[0] if loaded.skipped else f"{names}: is empty of nodes and pods. {TAKE_ONE}"
        )
    _note_gaps(loaded, counts, cluster)
    return loaded


def _note_gaps(loaded: Loaded, counts: Counter[str], cluster: Store) -> None:
    # `kubectl cluster-info dump` and support bundles write a typed list of each kind, for each namespace.
    if counts["PodList"] and counts["DaemonSetList"]:
        loaded.names_every_gap = True
        if (
            counts["PodList"] == counts["DaemonSetList"] <= 2 and not counts["Namespace"]
        ):  # a cluster has four
            loaded.doubts.append(
                "the dump has the pods of two namespaces at most, so nodes look emptier than they are. "
                "Give `kubectl cluster-info dump` -A"
            )
    for kind in ALL_KINDS:
        is_empty = not loaded.names_every_gap and _is_likely_empty(kind, loaded.listed)
        cluster.set_read(kind, kind.name in loaded.listed or is_empty)
    if not loaded.names_every_gap:
        _note_device_gaps(loaded, cluster)
    if "kube-system" in cluster.namespaces:  # so all were asked for, and any other has been deleted
        for name in cluster.namespaces.lacking(pod for pod in cluster.pods.values() if pod.version):
            cluster.put(Namespace.gone(name))


def _note_device_gaps(loaded: Loaded, cluster: Store) -> None:
    """Whoever asked for one of these kinds asked for all, unless a running pod shows otherwise."""
    cluster.set_read(TAINT_RULES, True)
    if loaded.listed.isdisjoint(kind.name for kind in (SLICES, DEVICE_CLAIMS, CLAIM_TEMPLATES)):
        return
    used = [each for pod in cluster.pods.values() if pod.node for each in pod.device_claims]
    for kind in DEVICES:
        exists = kind is not TAINT_RULES and any(
            each.template or kind is not CLAIM_TEMPLATES for each in used
        )
        cluster.set_read(kind, kind.name in loaded.listed or not exists)


def _is_likely_empty(kind: AnyKind, present: Collection[str]) -> bool:
    return kind in _IMPLIED_BY and not any(other.name in present for other in _IMPLIED_BY[kind])
