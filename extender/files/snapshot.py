"""Fills the cluster from files that `kubectl get -o` wrote."""

from collections.abc import Callable, Collection, Iterable, Iterator
from pathlib import Path

from extender.cluster.store import Store
from extender.files.documents import MIB, Entry, naming, read_entries, read_text
from extender.model.kinds import ATTACHMENTS, CAPACITIES, CSI_DRIVERS, CSI_NODES, KINDS, AnyKind
from extender.model.pod import RawPod
from extender.util.errors import BadInput

MAX_SNAPSHOT_BYTES = 4096 * MIB
"""kubectl writes about 15 KB of JSON for a typical pod, and Kubernetes supports 150,000."""
PROGRESS_EVERY = 1000

FULL_SNAPSHOT = f"kubectl get {','.join(kind.plural for kind in KINDS if not kind.optional)} -A -o json"

_BY_NAME = {kind.name: kind for kind in KINDS}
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
) -> None:
    """The kinds that the files lack become unread. Where two have the same object, the later one wins.

    `on_pod` sees each pod as written, which says more than its record.
    """
    paths = list(paths)
    counts: dict[str, int] = {}
    for path in paths:
        with naming(path):
            for kind, entry in _known_entries(path):
                count = counts.setdefault(kind.name, 0)
                if entry.kind != kind.name:
                    continue  # a typed list, which even when empty shows that the kind was asked for
                try:
                    raw = entry.read(kind.shape)
                    cluster.put(kind.parse(raw))
                except BadInput as error:
                    raise entry.fault(error) from error
                counts[kind.name] = count + 1
                if on_pod and isinstance(raw, RawPod):
                    on_pod(raw)
                if on_progress and count % PROGRESS_EVERY == 0:
                    on_progress(kind, count + 1)
    if not any(counts.values()):
        names = ", ".join(map(str, paths))
        raise BadInput(f"{names}: is empty of nodes and pods. Take a snapshot with `{FULL_SNAPSHOT}`")
    for kind in KINDS:
        cluster.set_read(kind, kind.name in counts or _is_likely_empty(kind, counts))


def _is_likely_empty(kind: AnyKind, present: Collection[str]) -> bool:
    """kubectl's output does not show that a kind was asked for and had no objects, as these often have."""
    return kind in _IMPLIED_BY and not any(other.name in present for other in _IMPLIED_BY[kind])


def _known_entries(path: Path | str) -> Iterator[tuple[AnyKind, Entry]]:
    entry = None
    for entry in read_entries(read_text(path, MAX_SNAPSHOT_BYTES)):
        kind = _BY_NAME.get(entry.kind.removesuffix("List"))
        if kind and entry.is_in_group_of(kind.api_versions[0]):
            yield kind, entry
    if entry is None:
        raise BadInput(f"is empty. Take a snapshot with `{FULL_SNAPSHOT}`")
