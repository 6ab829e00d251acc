"""The claims that a what-if creates: written out, from templates, and ephemeral."""

from collections.abc import Iterable, Iterator
from functools import cache

from msgspec.structs import replace

from extender.cluster.overlay import Overlay
from extender.cluster.view import View
from extender.model.claim import Claim, RawClaim, parse_claim
from extender.model.kinds import CLAIMS, STORAGE_CLASSES, VOLUMES
from extender.model.mounts import ephemeral_claim
from extender.model.pod import Pod
from extender.model.shape import ObjectName, RawMetadata
from extender.simulate.admission.limit_ranges import claim_rejection
from extender.simulate.admission.quotas import Quotas
from extender.simulate.admission.rejection import Refused
from extender.simulate.workloads.workload import Workload


def add_claims(
    written: Iterable[RawClaim], workloads: Iterable[Workload], namespace: str, view: Overlay
) -> list[Refused]:
    """One that already exists is reused. Those that are written out count against quotas at once."""
    is_zoneless = cache(lambda name: _is_zoneless(name, view))

    def planned(raw: RawClaim, key: str, uid: str = "") -> Claim:
        claim = parse_claim(replace(raw, metadata=replace(raw.metadata, name=key)))
        own = _class_for(claim.storage_class, view)
        return replace(
            claim, key=key, owner=hash(uid), storage_class=own, planned=True, zoneless=is_zoneless(own)
        )

    quotas, refused = Quotas(view, view), []
    for raw in written:
        claim = planned(raw, f"{raw.metadata.namespace or namespace}/{raw.metadata.name}")
        existing = view.table(CLAIMS).get(claim.key)
        if existing and claim.size <= existing.size:
            continue
        if rejection := claim_rejection(claim, view) or quotas.admit_claim(claim, existing):
            refused.append(Refused(ObjectName(CLAIMS.name, claim.key), rejection))
        elif existing is None:
            view.put(claim)
    for quota in quotas.charged():
        view.put(quota)
    for raw, key, owner in (each for workload in workloads for each in _made_for(workload)):
        existing = view.table(CLAIMS).get(key)
        # An ephemeral claim goes with the pod that the new one replaces.
        if existing is None or (owner and _is_predecessors(existing, owner.namespaced_key(), view)):
            uid = (owner.uid or owner.namespaced_key()) if owner else ""
            view.put(replace(planned(raw, key, uid), with_pod=True))
    return refused


def renew_ephemeral_claims(pod: Pod, view: Overlay) -> None:
    """For a pod that takes the place, and the name, of one that is gone. Its claims are made anew."""
    for key, asked in zip(pod.mounts.ephemeral, pod.mounts.classes, strict=True) if pod.mounts else ():
        if (claim := view.table(CLAIMS).get(key)) is None:
            continue
        own, volume = _class_for(asked, view), view.table(VOLUMES).get(claim.volume)
        zoneless = own == claim.storage_class and (volume.reach.is_everywhere if volume else claim.zoneless)
        unbound = replace(claim, volume="", bound=False, selected_node="", defect="", owner=hash(pod.uid))
        view.put(
            replace(unbound, uid="new", storage_class=own, planned=True, with_pod=True, zoneless=zoneless)
        )


def _class_for(asked: str | None, view: View) -> str | None:
    if asked is not None:
        return asked
    defaults = (each for each in view.table(STORAGE_CLASSES).values() if each.default)
    newest = min(defaults, key=lambda each: (-each.created_at, each.key), default=None)
    return newest.key if newest else None


def _is_zoneless(storage_class: str | None, view: View) -> bool:
    reaches = {each.reach for each in view.table(VOLUMES).values() if each.storage_class == storage_class}
    return bool(reaches) and all(each.is_everywhere for each in reaches)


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
                yield mount.ephemeral.volume_claim_template, ephemeral_claim(key, mount), pod.metadata
