"""Fills the cluster from dumps."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from pathlib import Path

from extender.cluster.store import Store
from extender.files.documents import Entry
from extender.files.dumps import Empty, read_dump
from extender.model.kinds import ALL_KINDS, ATTACHMENTS, CAPACITIES, CSI_DRIVERS, CSI_NODES, KINDS, AnyKind
from extender.model.node import Namespace
from extender.model.pod import RawPod
from extender.model.shape import RawMetadata
from extender.util.errors import BadInput

PROGRESS_EVERY = 1000

FULL_SNAPSHOT = f"kubectl get {','.join(kind.plural for kind in ALL_KINDS if not kind.optional)} -A -o json"

_TAKE_ONE = f"Take a snapshot with `{FULL_SNAPSHOT}`"
_BY_NAME = {kind.name: kind for kind in ALL_KINDS}
_IMPLIED_BY: dict[AnyKind, tuple[AnyKind, ...]] = {
    CSI_NODES: (CSI_DRIVERS, ATTACHMENTS),
    CSI_DRIVERS: (CAPACITIES,),
    ATTACHMENTS: (),
}
"""A cluster that has any of these has the kind too."""

OnProgress = Callable[[AnyKind, int], None]
"""Called with a kind and how many of it have been read."""


def load_snapshot(
    paths: Iterable[Path | str],
    cluster: Store,
    on_progress: OnProgress | None = None,
    on_pod: Callable[[RawPod], None] | None = None,
    on_entry: Callable[[Entry, RawMetadata | None], None] | None = None,
) -> list[str]:
    """The kinds that the files lack become unread. Where two have the same object, the later one wins.

    `on_pod` sees each pod as written, which says more than its record. `on_entry` sees every object,
    with its metadata if it is of one of the cluster's kinds. Returns warnings.
    """
    paths, skipped = list(paths), list[str]()
    counts: dict[str, int] = {}
    lists: Counter[str] = Counter()

    def consume(entries: Iterator[Entry]) -> None:
        for entry in entries:
            kind = _BY_NAME.get(entry.kind.removesuffix("List"))
            if entry.kind.endswith("List"):
                lists[entry.kind] += 1
            if kind is None or not entry.is_in_group_of(kind.api_versions[0]):
                if on_entry:
                    on_entry(entry, None)
                continue
            count = counts.setdefault(kind.name, 0)
            if entry.kind != kind.name:
                continue  # a typed list, which even when empty shows that the kind was asked for
            try:
                raw = entry.read(kind.shape)
                cluster.put(kind.parse(raw))
            except BadInput as error:
                raise entry.fault(error) from error
            counts[kind.name] = count + 1
            if on_entry:
                on_entry(entry, getattr(raw, "metadata", None))
            if on_pod and isinstance(raw, RawPod):
                on_pod(raw)
            if on_progress and count % PROGRESS_EVERY == 0:
                on_progress(kind, count + 1)

    for path in paths:
        try:
            read_dump(Path(path), consume, skipped.append)
        except BadInput as error:
            if isinstance(error.__cause__, Empty):
                raise BadInput(f"{error}. {_TAKE_ONE}") from error
            raise
    if not any(counts.values()):
        names = ", ".join(map(str, paths))
        raise BadInput(skipped[0] if skipped else f"{names}: is empty of nodes and pods. {_TAKE_ONE}")
    for kind in KINDS:
        cluster.set_read(kind, kind.name in counts or _is_likely_empty(kind, counts))
    if "kube-system" in cluster.namespaces:  # so all were asked for, and any other has been deleted
        for name in cluster.namespaces.lacking(pod for pod in cluster.pods.values() if pod.version):
            cluster.put(Namespace.gone(name))
    return [f"skipped {each}" for each in skipped] + _of_two_namespaces(lists, counts)


def _is_likely_empty(kind: AnyKind, present: Collection[str]) -> bool:
    """kubectl's output does not show that a kind was asked for and had no objects, as these often have."""
    return kind in _IMPLIED_BY and not any(other.name in present for other in _IMPLIED_BY[kind])


def _of_two_namespaces(lists: Counter[str], present: Collection[str]) -> list[str]:
    """Every cluster has four at least, and `kubectl cluster-info dump` writes these lists for each."""
    if 0 < lists["PodList"] == lists["DaemonSetList"] <= 2 and "Namespace" not in present:
        return [
            "the dump has the pods of two namespaces at most, so nodes look emptier than they are. "
            "Give `kubectl cluster-info dump` -A"
        ]
    return []
