"""The group that a gated pod is released with, and the record that we keep of a finished member."""

from msgspec import Struct

from extender.model.labels import ANNOTATION_PREFIX, FLAVOR
from extender.model.owner import owner_of
from extender.model.quantity import parse_integer
from extender.model.shape import RawMetadata, RawObject
from extender.util.codec import read_shape
from extender.util.text import quoted

GROUP = ANNOTATION_PREFIX + "group"
GROUP_SIZE = ANNOTATION_PREFIX + "group-size"
MAX_GROUP_SIZE = 10_000


class Membership(Struct, frozen=True, gc=False):
    group: str
    """`namespace/label`, or else `namespace/Kind/name` of the controller."""
    labelled: bool
    controller: str
    """The controller's UID, which tells a Job from an earlier one of the same name."""
    size: int
    problem: str = ""
    """Why the pod cannot be released as it is."""


def membership_of(metadata: RawMetadata) -> Membership | None:
    written = (metadata.annotations or {}).get(GROUP_SIZE)
    if written is None:
        return None
    label, owner = (metadata.labels or {}).get(GROUP), metadata.controller()
    size = parse_integer(written) or 0
    problem = ""
    if not 1 <= size <= MAX_GROUP_SIZE:
        problem = f"{GROUP_SIZE} is {quoted(written)}, not a whole number from 1 to {MAX_GROUP_SIZE:,}"
    elif size > 1 and not (label or owner):
        problem = f"{GROUP_SIZE} is {size}, with neither a controller nor the label {GROUP} to name the group"
    name = label or (owner_of(metadata) if owner else f"Pod/{metadata.name}")
    group = f"{metadata.namespace or 'default'}/{name}"
    return Membership(group, bool(label), (owner and owner.uid) or "", size, problem)


class FinishedPod(Struct, frozen=True, gc=False):
    """A Job's last pods may be made after all the others have ended, and must still find their flavor."""

    key: str
    membership: Membership | None = None
    flavor: str = ""


def parse_finished_pod(document: object) -> FinishedPod:
    metadata = read_shape(document, RawObject).metadata
    flavor = (metadata.annotations or {}).get(FLAVOR, "")
    counts = flavor and not metadata.deletion_timestamp
    return FinishedPod(metadata.namespaced_key(), membership_of(metadata) if counts else None, flavor)
