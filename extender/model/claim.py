"""PersistentVolumeClaims."""

from sys import intern

from msgspec import Struct, field

from extender.model.labels import shared_set, shared_text
from extender.model.quantity import RawQuantities, parse_amounts
from extender.model.selector import RawSelector, Selector, parse_selector
from extender.model.shape import RawMetadata, Shape
from extender.util.codec import read_shape

BIND_COMPLETED = "pv.kubernetes.io/bind-completed"
SELECTED_NODE = "volume.kubernetes.io/selected-node"
CLASS_ANNOTATION = "volume.beta.kubernetes.io/storage-class"


class RawStorageSpec(Shape):
    """What a claim and a volume must agree on."""

    access_modes: list[str] | None = None
    storage_class_name: str | None = None
    volume_mode: str | None = None
    volume_attributes_class_name: str | None = None

    def class_name(self, metadata: RawMetadata) -> str | None:
        name = (metadata.annotations or {}).get(CLASS_ANNOTATION, self.storage_class_name)
        return name and shared_text(name)

    def variant(self) -> str:
        """The volume mode and the attributes class, which must both be equal."""
        return shared_text(f"{self.volume_mode or 'Filesystem'}/{self.volume_attributes_class_name or ''}")


class RawRequests(Shape):
    requests: RawQuantities | None = None


class RawClaimSpec(RawStorageSpec):
    resources: RawRequests | None = None
    selector: RawSelector | None = None
    volume_name: str | None = None


class RawPhase(Shape):
    phase: str | None = None


class RawClaim(Shape):
    metadata: RawMetadata = field(default_factory=RawMetadata)
    spec: RawClaimSpec = field(default_factory=RawClaimSpec)
    status: RawPhase | None = None


class Claim(Struct, frozen=True, gc=False, kw_only=True):
    key: str
    uid: str
    """Empty once it is bound, as only matching needs it."""
    owner: int
    """The hash of its controller's UID."""
    storage_class: str | None
    """None asks for the default class, and the empty name for no class."""
    access_modes: frozenset[str]
    variant: str
    size: int
    selector: Selector | None
    volume: str
    bound: bool
    selected_node: str
    """Where the scheduler has asked for a volume to be provisioned. Empty once it is bound."""
    defect: str
    """Completes "the claim is", if no pod can use it."""
    planned: bool = False
    """It is only in a manifest, so no controller has bound or provisioned it yet."""
    with_pod: bool = False
    """It is planned, and is created from a template along with its pod."""
    zoneless: bool = False
    """It is planned, and every node can reach the volumes that its class has made so far."""


def parse_claim(document: object) -> Claim:
    raw = read_shape(document, RawClaim)
    metadata, spec, annotations = raw.metadata, raw.spec, raw.metadata.annotations or {}
    bound = bool(spec.volume_name) and BIND_COMPLETED in annotations
    lost = raw.status is not None and raw.status.phase == "Lost"
    return Claim(
        key=intern(metadata.namespaced_key()),
        uid="" if bound else metadata.uid or "",
        owner=hash(owner.uid) if (owner := metadata.controller()) else 0,
        storage_class=spec.class_name(metadata),
        access_modes=shared_set(frozenset(spec.access_modes or ())),
        variant=spec.variant(),
        size=storage_of(spec.resources.requests if spec.resources else None, "spec.resources.requests"),
        selector=parse_selector(spec.selector, "spec.selector"),
        volume=intern(spec.volume_name or ""),
        bound=bound,
        selected_node="" if bound else annotations.get(SELECTED_NODE, ""),
        defect="lost" if lost else "being deleted" if metadata.deletion_timestamp else "",
    )


def storage_of(quantities: RawQuantities | None, path: str) -> int:
    """The `storage` amount. The others are not parsed, since the API server does not validate them."""
    return parse_amounts({"storage": (quantities or {}).get("storage", 0)}, path)["storage"]
