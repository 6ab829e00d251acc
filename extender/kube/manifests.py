"""Reads the file given to `explain -f`."""

from dataclasses import dataclass, field
from pathlib import Path

from extender.kube.files import MIB, Entry, naming, read_entries, read_text
from extender.model.errors import BadInput
from extender.model.kinds import NAMESPACES, PRIORITY_CLASSES, RUNTIME_CLASSES, Kind, Record
from extender.model.workload import (
    API_VERSIONS,
    RawPodManifest,
    RawWorkload,
    Workload,
    single_pod,
    workload_from,
)

MAX_MANIFEST_BYTES = 256 * MIB

_SUPPORTING = {kind.name: kind for kind in (NAMESPACES, PRIORITY_CLASSES, RUNTIME_CLASSES)}


@dataclass
class Manifests:
    workloads: list[Workload] = field(default_factory=list)
    supporting: list[tuple[Kind, Record]] = field(default_factory=list)
    """What the pods may refer to, and would be created with them."""


def read_manifests(path: Path | str, default_namespace: str) -> Manifests:
    manifests, kinds = Manifests(), set()
    with naming(path):
        for entry in read_entries(read_text(path, MAX_MANIFEST_BYTES)):
            kinds.add(entry.kind)
            try:
                _add(entry, manifests, default_namespace)
            except BadInput as error:
                raise entry.fault(error) from error
        if not kinds:
            raise BadInput("is empty")
        if not manifests.workloads:
            raise BadInput(f"has no {', '.join(API_VERSIONS)} to judge, only {', '.join(sorted(kinds)[:8])}")
    return manifests


def _add(entry: Entry, manifests: Manifests, namespace: str) -> None:
    if entry.kind in API_VERSIONS and entry.is_in_group_of(API_VERSIONS[entry.kind]):
        if entry.kind == "Pod":
            manifests.workloads.append(single_pod(entry.read(RawPodManifest), namespace))
        else:
            manifests.workloads.append(workload_from(entry.kind, entry.read(RawWorkload), namespace))
    elif (kind := _SUPPORTING.get(entry.kind)) and entry.is_in_group_of(kind.api_versions[0]):
        manifests.supporting.append((kind, kind.parse(entry.read(kind.shape))))
