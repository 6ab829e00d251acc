"""PersistentVolumes, and the disks behind them."""

from sys import intern
from typing import NamedTuple
from weakref import WeakValueDictionary

from msgspec import Struct, field

from extender.model.claim import RawPhase, RawStorageSpec, storage_of
from extender.model.labels import Labels, shared_labels, shared_set, shared_text
from extender.model.migration import BETA_REGION, BETA_ZONE, MIGRATED_DRIVERS, REGION, ZONE, migrated_affinity
from extender.model.node import HOSTNAME
from extender.model.quantity import RawQuantities
from extender.model.selector import IN, NodeSelector, NodeTerm, RawNodeSelector, parse_node_selector
from extender.model.shape import RawMetadata, Shape
from extender.util.codec import read_shape

ZONE_KEYS = {ZONE: ZONE, REGION: REGION, BETA_ZONE: ZONE, BETA_REGION: REGION}
"""A volume's zone labels, each with the label that is read instead on a node that lacks it."""


class Attachment(NamedTuple):
    """A disk, as it counts against its driver's limit on a node."""

    driver: str
    handle: int
    """The hash of the disk's ID, which takes a third of the memory."""


class RawDisk(Shape):
    volume_id: str | None = field(default=None, name="volumeID")
    pd_name: str | None = None
    disk_uri: str | None = field(default=None, name="diskURI")
    read_only: bool | None = None


class RawDisks(Shape):
    """The in-tree sources, which a pod's volume and a PersistentVolume write alike."""

    aws_elastic_block_store: RawDisk | None = None
    gce_persistent_disk: RawDisk | None = None
    azure_disk: RawDisk | None = None
    cinder: RawDisk | None = None
    portworx_volume: RawDisk | None = None

    def in_tree(self) -> tuple[str, RawDisk] | None:
        """The plugin and its disk."""
        disks = self.aws_elastic_block_store, self.gce_persistent_disk, self.azure_disk, self.cinder
        pairs = zip(MIGRATED_DRIVERS, (*disks, self.portworx_volume), strict=True)
        return next(((plugin, disk) for plugin, disk in pairs if disk), None)

    def attachment(self) -> Attachment | None:
        if (found := self.in_tree()) is None:
            return None
        plugin, disk = found
        return Attachment(MIGRATED_DRIVERS[plugin], hash(disk.volume_id or disk.pd_name or disk.disk_uri))


class RawCsi(Shape):
    driver: str
    volume_handle: str


class RawClaimRef(Shape):
    name: str | None = None
    namespace: str | None = None
    uid: str | None = None


class RawVolumeAffinity(Shape):
    required: RawNodeSelector | None = None


class RawVolumeSpec(RawDisks):
    capacity: RawQuantities | None = None
    csi: RawCsi | None = None
    claim_ref: RawClaimRef | None = None
    node_affinity: RawVolumeAffinity | None = None
    access_modes: list[str] | None = None
    storage_class_name: str | None = None
    volume_mode: str | None = None
    volume_attributes_class_name: str | None = None


class RawVolume(Shape):
    metadata: RawMetadata
    spec: RawVolumeSpec = field(default_factory=RawVolumeSpec)
    status: RawPhase | None = None


class Reach(Struct, frozen=True, eq=False, weakref=True):
    """The nodes that can use a volume. Compared by identity: equal ones are one object."""

    affinity: NodeSelector | None
    zones: tuple[tuple[str, tuple[str, ...]], ...]
    """The volume's zone labels with their values. They count only once the volume is bound."""
    names_one_host: bool
    plugin: str = ""
    migrated: NodeSelector | None = None
    """It takes the place of `affinity` on a node where that in-tree plugin is migrated."""

    @property
    def is_everywhere(self) -> bool:
        return self.affinity is None and not self.zones


class Volume(Struct, frozen=True, gc=False, kw_only=True):
    key: str
    reach: Reach
    driver: str
    handle: int
    storage_class: str
    access_modes: frozenset[str]
    variant: str
    size: int
    labels: Labels
    """Kept only while the volume is available."""
    claim: str
    """The key of the claim in its `claimRef`."""
    claim_uid: int
    """The hash of that claim's UID, or zero if any claim of that name will do."""
    available: bool

    @property
    def attachment(self) -> Attachment | None:
        return Attachment(self.driver, self.handle) if self.driver else None


_reaches: WeakValueDictionary[object, Reach] = WeakValueDictionary()


def parse_volume(document: object) -> Volume:
    raw = read_shape(document, RawVolume)
    metadata, spec = raw.metadata, raw.spec
    storage = RawStorageSpec(
        None, spec.storage_class_name, spec.volume_mode, spec.volume_attributes_class_name
    )
    csi, phase = spec.csi, raw.status.phase if raw.status else None
    disk = Attachment(shared_text(csi.driver), hash(csi.volume_handle)) if csi else spec.attachment()
    kept_for, leaving = spec.claim_ref, metadata.deletion_timestamp is not None
    available = phase in (None, "Available") and not (kept_for or leaving)
    return Volume(
        key=intern(metadata.required_name()),
        reach=_reach(raw),
        driver=disk.driver if disk else "",
        handle=disk.handle if disk else 0,
        storage_class=storage.class_name(metadata) or "",
        access_modes=shared_set(frozenset(spec.access_modes or ())),
        variant=storage.variant(),
        size=storage_of(spec.capacity, "spec.capacity"),
        labels=shared_labels(metadata.labels if available else None),
        claim=intern(f"{kept_for.namespace}/{kept_for.name}") if kept_for and not leaving else "",
        claim_uid=hash(kept_for.uid) if kept_for and kept_for.uid else 0,
        available=available,
    )


def _reach(raw: RawVolume) -> Reach:
    labels, required = raw.metadata.labels or {}, (raw.spec.node_affinity or RawVolumeAffinity()).required
    affinity = parse_node_selector(required, "spec.nodeAffinity.required")
    if affinity and any(term.fields for term in affinity.terms):
        # The scheduler compares a volume with a node's labels alone, and takes fields to match.
        everywhere = any(term.fields and not term.expressions for term in affinity.terms)
        by_labels = NodeSelector(
            tuple(NodeTerm(term.expressions, (), term.invalid) for term in affinity.terms)
        )
        affinity = None if everywhere else by_labels
    split = ((key, tuple(labels[key].split("__"))) for key in ZONE_KEYS if key in labels)
    zones = tuple((key, values) for key, values in split if all(values))
    plugin = found[0] if (found := raw.spec.in_tree()) else ""
    migrated = migrated_affinity(plugin, affinity, labels)
    reach = Reach(affinity, zones, _names_one_host(affinity), plugin if migrated else "", migrated)
    return _reaches.setdefault((affinity, zones, reach.plugin, migrated), reach)


def _names_one_host(affinity: NodeSelector | None) -> bool:
    expressions = affinity.terms[0].expressions if affinity and len(affinity.terms) == 1 else ()
    return any((each.key, each.operator, len(each.values)) == (HOSTNAME, IN, 1) for each in expressions)
