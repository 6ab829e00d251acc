"""The claims that applying manifests would create: written out, from templates, and ephemeral."""

from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from extender.cluster.view import View
from extender.model.claim import Claim, RawClaim, parse_claim
from extender.model.kinds import CLAIMS, STORAGE_CLASSES
from extender.model.mounts import ephemeral_claim
from extender.model.shape import RawMetadata
from extender.simulate.workloads import Workload


def planned_claims(
    written: Iterable[RawClaim], workloads: Iterable[Workload], namespace: str, view: View
) -> Iterable[Claim]:
    """The claims to create. One that already exists is reused, and so left out."""
    defaults = (each for each in view.table(STORAGE_CLASSES).values() if each.default)
    default = min(defaults, key=lambda each: (-each.created_at, each.key), default=None)
    wanted = [(raw, f"{raw.metadata.namespace or namespace}/{raw.metadata.name}", None) for raw in written]
    planned: dict[str, Claim] = {}
    for raw, key, owner in [*wanted, *(each for workload in workloads for each in _made_for(workload))]:
        existing = view.table(CLAIMS).get(key)
        # An ephemeral claim goes with the pod that the new one replaces.
        if key not in planned and (
            existing is None or (owner and _is_predecessors(existing, owner.namespaced_key(), view))
        ):
            claim = parse_claim(replace(raw, metadata=replace(raw.metadata, name=key)))
            own_class = default.key if default and claim.storage_class is None else claim.storage_class
            uid = (owner.uid or owner.namespaced_key()) if owner else ""
            planned[key] = replace(claim, key=key, owner=hash(uid), storage_class=own_class, planned=True)
    return planned.values()


def _is_predecessors(claim: Claim, pod_key: str, view: View) -> bool:
    return any(user.key == pod_key and claim.owner == hash(user.uid) for user in view.claim_users(claim.key))


def _made_for(workload: Workload) -> Iterator[tuple[RawClaim, str, RawMetadata | None]]:
    """The claims made from the workload's templates, each with its key and, if ephemeral, its pod."""
    for pod in () if workload.stored else workload.pods:
        key = pod.metadata.namespaced_key()
        for mount in pod.spec.volumes or ():
            template, source = workload.claim_templates.get(mount.name or ""), mount.persistent_volume_claim
            if template and source:
                yield template, f"{workload.namespace}/{source.claim_name}", None
            elif mount.ephemeral and mount.ephemeral.volume_claim_template:
                yield (
                    mount.ephemeral.volume_claim_template,
                    ephemeral_claim(key, mount),
                    pod.metadata,
                )
