"""Reads the file given to `explain -f`."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from extender.files.documents import MIB, Entry, naming, read_entries, read_text
from extender.model.claim import RawClaim
from extender.model.kinds import (
    DEVICE_CLASSES,
    NAMESPACES,
    PRIORITY_CLASSES,
    RUNTIME_CLASSES,
    STORAGE,
    AnyKind,
    Record,
)
from extender.simulate.workloads import (
    API_VERSIONS,
    RawPodManifest,
    RawWorkload,
    Workload,
    single_pod,
    workload_from,
)
from extender.util.errors import BadInput

MAX_MANIFEST_BYTES = 256 * MIB

_KINDS: tuple[AnyKind, ...] = (NAMESPACES, PRIORITY_CLASSES, RUNTIME_CLASSES, DEVICE_CLASSES, *STORAGE)
_SUPPORTING = {kind.name: kind for kind in _KINDS}


@dataclass
class Manifests:
    workloads: list[Workload] = field(default_factory=list)
    supporting: list[tuple[AnyKind, Record]] = field(default_factory=list)
    """What the pods may refer to, and would be created with them."""
    claims: list[RawClaim] = field(default_factory=list)
    """Likewise, but their namespace and class may be left to defaults."""


def read_manifests(paths: Sequence[Path]) -> Manifests:
    manifests = Manifests()
    kinds: set[str] = set()
    for path in paths:
        with naming(path):
            entry = None
            for entry in read_entries(read_text(path, MAX_MANIFEST_BYTES)):
                kinds.add(entry.kind)
                try:
                    _add(entry, manifests)
                except BadInput as error:
                    raise entry.fault(error) from error
            if entry is None:
                raise BadInput("is empty")
    if not manifests.workloads:
        with naming(", ".join(map(str, paths))):
            raise BadInput(
                f"has nothing to judge ({', '.join(API_VERSIONS)}), only {', '.join(sorted(kinds)[:8])}"
            )
    return manifests


def _add(entry: Entry, manifests: Manifests) -> None:
    if entry.kind in API_VERSIONS and entry.is_in_group_of(API_VERSIONS[entry.kind]):
        if entry.kind == "Pod":
            manifests.workloads.append(single_pod(entry.read(RawPodManifest)))
        else:
            manifests.workloads.append(workload_from(entry.kind, entry.read(RawWorkload)))
    elif (kind := _SUPPORTING.get(entry.kind)) and entry.is_in_group_of(kind.api_versions[0]):
        raw = entry.read(kind.shape)
        record = kind.parse(raw)  # a claim too, so that a mistake in it is reported with its place
        if isinstance(raw, RawClaim):
            manifests.claims.append(raw)
        else:
            manifests.supporting.append((kind, record))
