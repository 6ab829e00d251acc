"""ReadWriteOnce disks. The scheduler ignores them, but a pod cannot start if another node has its disk."""

from collections.abc import Iterable
from typing import NamedTuple

from extender.cluster.view import View
from extender.model.kinds import CLAIMS, VOLUMES
from extender.model.pod import Pod


class DiskInUse(NamedTuple):
    claim: str
    user: Pod


def disks_in_use(pod: Pod, view: View) -> list[DiskInUse]:
    """The pod's ReadWriteOnce claims that other pods, which have started, are using."""
    return [
        DiskInUse(key, user)
        for key in pod.claims
        if _is_for_one_node(key, view)
        for user in sorted(view.claim_users(key), key=lambda user: user.key)
        if user.uid != pod.uid and not user.starting
    ]


def used_away_from(node: str, disks: Iterable[DiskInUse]) -> DiskInUse | None:
    return next((disk for disk in disks if disk.user.node != node), None)


def _is_for_one_node(key: str, view: View) -> bool:
    claim = view.table(CLAIMS).get(key)
    volume = claim and view.table(VOLUMES).get(claim.volume)
    modes = volume.access_modes if volume else claim.access_modes if claim else frozenset()
    return modes == {"ReadWriteOnce"}
