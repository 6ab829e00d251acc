"""What asks an autoscaler to leave a pod, or a node, where it is."""

from functools import lru_cache

from msgspec import Struct

from extender.model.labels import LONGEST_SHARED, Labels

DO_NOT_DISRUPT = "karpenter.sh/do-not-disrupt"
SAFE_TO_EVICT = "cluster-autoscaler.kubernetes.io/safe-to-evict"
SAFE_VOLUMES = f"{SAFE_TO_EVICT}-local-volumes"
SCALE_DOWN_DISABLED = "cluster-autoscaler.kubernetes.io/scale-down-disabled"
ANNOTATIONS = (DO_NOT_DISRUPT, SAFE_TO_EVICT, SAFE_VOLUMES, SCALE_DOWN_DISABLED)


class Staying(Struct, frozen=True, gc=False):
    do_not_disrupt: str = ""
    safe_to_evict: str = ""
    local_volume: str = ""
    """The first whose data is on the node's disk, and that is not marked as safe to lose."""


FREE_TO_GO = Staying()
_shared = lru_cache(maxsize=256)(Staying)


def staying_of(annotations: Labels | None, local: list[str]) -> Staying:
    """`local` are the names of its volumes on the node's disk."""
    if not (annotations or local):
        return FREE_TO_GO
    written = annotations or {}
    if local and SAFE_VOLUMES in written:
        safe = set(written[SAFE_VOLUMES].split(","))
        local = [name for name in local if name not in safe]
    values = written.get(DO_NOT_DISRUPT, ""), written.get(SAFE_TO_EVICT, ""), local[0] if local else ""
    return _shared(*(each[:LONGEST_SHARED] for each in values)) if any(values) else FREE_TO_GO


def marks_of_node(annotations: Labels | None) -> tuple[str, ...]:
    return tuple(
        key for key in (DO_NOT_DISRUPT, SCALE_DOWN_DISABLED) if (annotations or {}).get(key) == "true"
    )
