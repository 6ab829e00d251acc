"""ReadWriteOnce disks. The scheduler ignores them, and a pod placed away from their holder never starts."""

from typing import NamedTuple

from extender.cluster.view import View
from extender.model.kinds import CLAIMS, VOLUMES
from extender.model.pod import Pod


class Hold(NamedTuple):
    claim: str
    holder: Pod


def holds(pod: Pod, view: View) -> list[Hold]:
    """On the pod's disks, by other pods that have started."""
    return [
        Hold(key, user)
        for key in pod.claims
        if _is_for_one_node(key, view)
        for user in sorted(view.claim_users(key), key=lambda user: user.key)
        if user.uid != pod.uid and not user.starting
    ]


def hold_elsewhere(pod: Pod, node: str, view: View) -> Hold | None:
    return next((hold for hold in holds(pod, view) if hold.holder.node != node), None)


def _is_for_one_node(key: str, view: View) -> bool:
    claim = view.table(CLAIMS).get(key)
    volume = claim and view.table(VOLUMES).get(claim.volume)
    modes = volume.access_modes if volume else claim.access_modes if claim else frozenset()
    return modes == {"ReadWriteOnce"}
