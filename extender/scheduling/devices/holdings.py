"""Who has which devices: the claims that are allocated, and the pods that a what-if has placed."""

from collections.abc import Iterator

from extender.cluster.view import View
from extender.model.device_claim import Allocation, DeviceClaim
from extender.model.devices import PoolName
from extender.model.kinds import DEVICE_CLAIMS, PODS
from extender.model.pod import Pod


def allocation_of(claim: DeviceClaim, view: View) -> Allocation | None:
    for pod in view.takers(claim.key):
        return next(each for each in pod.allocations or () if each.claim == claim.key)
    return claim.allocation if _is_kept(claim, view) else None


def allocations_in(pool: PoolName, view: View) -> Iterator[Allocation]:
    assumed = {each.claim: each for pod in view.takers(pool) for each in pod.allocations or ()}
    yield from assumed.values()
    claims = view.table(DEVICE_CLAIMS)
    for key in view.devices.claims.get(pool, ()):
        if key not in assumed and (claim := claims[key]).allocation and _is_kept(claim, view):
            yield claim.allocation


def held_by(pod: Pod, view: View) -> tuple[Allocation, ...]:
    claims = filter(None, (view.table(DEVICE_CLAIMS).get(each.claim) for each in pod.device_claims))
    return tuple(filter(None, (allocation_of(each, view) for each in claims)))


def holders_of(key: str, view: View) -> list[Pod]:
    """The placed pods that use the claim."""
    claim = view.table(DEVICE_CLAIMS).get(key)
    reserving = (view.current(*each) for each in (claim.reserved_for if claim else ()))
    pods = {*view.takers(key), *(pod for pod in reserving if pod and pod.node and pod.allocations is None)}
    return sorted(pods, key=lambda pod: pod.key)


def has_unseen_holder(node: str, view: View) -> bool:
    """A pod's binding has shown before its claim's allocation, which comes in another watch."""
    claims = view.table(DEVICE_CLAIMS)
    for pod in view.residents(node).values():
        if (
            pod.device_claims
            and pod.allocations is None
            and not pod.terminating
            and pod.scheduled_at is not None
        ):
            for each in pod.device_claims:
                if (claim := claims.get(each.claim)) and claim.allocation is None:
                    return True
    return False


def _is_kept(claim: DeviceClaim, view: View) -> bool:
    """An allocation ends once a what-if has taken off their nodes all the pods that it is reserved for."""
    for key, uid in claim.reserved_for:
        if (counted := view.current(key, uid)) and counted.allocations is None:
            return True
        stored = view.table(PODS).get(key)
        if not (stored and stored.uid == uid and stored.node):
            return True
    return not claim.reserved_for
