"""Pods that are released together: which flavor a group has, and when it is ready for one."""

from collections.abc import Callable, Collection
from typing import NamedTuple

from extender.cluster.index.counts import bump
from extender.cluster.view import View
from extender.model.kinds import FINISHED_PODS
from extender.model.membership import GROUP_SIZE, FinishedPod, Membership
from extender.model.pod import Pod
from extender.util.text import counted, listed

INCOMPLETE, INVALID = "GroupIncomplete", "GroupInvalid"
MAX_SIZES_LISTED = 4


class GroupProblem(NamedTuple):
    reason: str
    """For its Event."""
    message: str


class GroupFlavors:
    """The flavors of the members that have been released, so all of it survives a restart."""

    def __init__(self, view: View, on_change: Callable[[str], object]) -> None:
        """It follows the finished pods itself, and must be told of the others."""
        self._on_change = on_change
        self._groups: dict[str, dict[tuple[str, str, bool], int]] = {}
        """By group, how many members have each controller, flavor, and whether they have finished."""
        view.subscribe(FINISHED_PODS, self.pod_changed)
        for finished in view.table(FINISHED_PODS).values():
            self.pod_changed(None, finished)

    def pod_changed(self, before: Pod | FinishedPod | None, after: Pod | FinishedPod | None) -> None:
        for pod, sign in ((before, -1), (after, 1)):
            finished = isinstance(pod, FinishedPod)
            if pod and pod.membership and pod.flavor and not (isinstance(pod, Pod) and pod.terminating):
                group = pod.membership.group
                bump(
                    self._groups.setdefault(group, {}),
                    (pod.membership.controller, pod.flavor, finished),
                    sign,
                )
                if not self._groups[group]:
                    del self._groups[group]
                self._on_change(group)

    def flavor_of(self, member: Membership) -> str | None:
        """A finished pod speaks only for its own controller: a label may be used again for the next run."""
        found = []
        for (controller, flavor, finished), count in self._groups.get(member.group, {}).items():
            siblings = controller and controller == member.controller
            if siblings or (not finished and (member.labelled or not member.controller)):
                found.append((finished, -count, flavor))
        return min(found)[2] if found else None


def problem_of(gated: Collection[Pod]) -> GroupProblem | None:
    """Why these members of a group that has no flavor cannot be given one."""
    members = [pod.membership for pod in gated if pod.membership]
    group, sizes = members[0].group, sorted({each.size for each in members})
    if problems := [each.problem for each in members if each.problem]:
        return GroupProblem(INVALID, f"in its group {group}, {min(problems)}")
    if len(sizes) > 1:
        claimed = listed(list(map(str, sizes)), MAX_SIZES_LISTED)
        return GroupProblem(INVALID, f"the members of its group {group} disagree on {GROUP_SIZE}: {claimed}")
    if (missing := sizes[0] - len(members)) > 0:
        return GroupProblem(
            INCOMPLETE, f"its group {group} is missing {missing:,} of {counted(sizes[0], 'pod')}"
        )
    return None


def founders(gated: Collection[Pod], size: int, first: str | None) -> list[Pod]:
    """The members that must have room together, the largest first. Any others join them.

    Every replica of ours finds the same first one, unless `first` names it by UID.
    """
    oldest = sorted(gated, key=lambda p: (p.uid != first, -p.spec.priority, p.created_at, p.key))[:size]
    return sorted(oldest, key=lambda pod: (pod.uid != first, *(-amount for amount in _bulk(pod))))


def _bulk(pod: Pod) -> tuple[int, int, int]:
    """Devices are scarcer than CPU."""
    requests = pod.requests
    devices = sum(amount for name, amount in requests.items() if "/" in name)
    return devices, requests.get("cpu", 0), requests.get("memory", 0)
