"""Deployments, and the ReplicaSets that scale them."""

from collections import Counter
from collections.abc import Sequence

from msgspec.structs import replace

from extender.model.pod import Pod
from extender.simulate.controllers.play import Play, Turn
from extender.simulate.release import Release
from extender.simulate.workloads.pace import Pace
from extender.simulate.world import World

HEAD_START = 2
"""An old ReplicaSet that is scaled up makes so many pods before the new one starts. The rest race."""


class Scaling(Play):
    """Replaces no pod, and only brings their number to the one that is wanted."""

    def __init__(self, release: Release, world: World) -> None:
        old = _in_order_of_removal(release, world)
        added, kept = release.pods[len(old) :], old[max(len(old) - len(release.pods), 0) :]
        if old and release.workload.revision_label:
            model = newest_of(old)
            added = [pod_like(model, pod) for pod in added]
        super().__init__(release, world, [Turn(pod) for pod in added], kept=kept)


class Rolling(Play):
    def __init__(self, release: Release, world: World, pace: Pace) -> None:
        updated = {pod.uid for pod in release.updated}
        old = (
            [] if pace.recreate else [p for p in _in_order_of_removal(release, world) if p.uid not in updated]
        )
        done = list(filter(world.is_ready, release.updated))[: len(release.pods)]
        new = [
            pod_like(newest_of(release.updated), pod) if updated else pod for pod in release.pods[len(done) :]
        ]
        # A new number of replicas first applies to the old ReplicaSet.
        before = len(old) if release.replicas_before is None else release.replicas_before
        more = 0 if updated else len(release.pods) - before
        model = newest_of(old) if old else None
        extra = [_as_old(pod_like(model, pod)) for pod in release.pods[: max(more, 0)]] if model else []
        self._extra, self._is_scaling = extra, bool(extra)
        super().__init__(release, world, list(map(Turn, new)), [*extra, *old[max(-more, 0) :]], done)
        self._started = len(done)
        self._most = len(release.pods) + pace.surge
        self._fewest = len(release.pods) - pace.unavailable
        if pace.recreate and release.pods:
            self.awaited = list(filter(world.cannot_end, release.running))

    def create(self) -> None:
        now = HEAD_START if self._is_scaling else len(self._extra)
        for pod in self._extra[:now]:
            self.world.create(pod, None, None, temporary=True)
        del self._extra[:now]
        while (
            not self._is_scaling
            and self._turns
            and len(self._old) + self._started + len(self._starting) < self._most
        ):
            if self.awaited:
                return
            self._start_next()

    def retire(self) -> bool:
        was_scaling, self._is_scaling = self._is_scaling, False
        return was_scaling or super().retire()

    def _make_way(self, started: list[Turn]) -> None:
        self._old = {pod.uid: pod for pod in self.old_left}  # some may have been preempted
        if self.pace and self.pace.keeps_old_pods and (self._turns or self._starting):
            return
        if (spare := len(self._old) + self._started - self._fewest) > 0:
            for pod in sorted(self._old.values(), key=self.world.is_ready)[:spare]:
                self._delete(pod)


def newest_of(pods: Sequence[Pod]) -> Pod:
    return max(pods, key=lambda pod: pod.created_at)


def pod_like(model: Pod, new: Pod) -> Pod:
    """Another pod of the model's ReplicaSet, under the new pod's name."""
    if model.flavor:  # the next one is gated again
        return new
    mounts = new.mounts if model.mounts and model.mounts.ephemeral else model.mounts
    return replace(
        new,
        spec=model.spec,
        requests=model.spec.requests,
        labels=model.labels,
        owner=model.owner,
        mounts=mounts,
    )


def _as_old(pod: Pod) -> Pod:
    name, _, number = pod.key.rpartition("-new-")
    mounts = pod.mounts and pod.mounts.without_ephemeral()
    return replace(pod, key=f"{name}-old-{number}", uid=f"{pod.uid} (old)", mounts=mounts)


def _in_order_of_removal(release: Release, world: World) -> list[Pod]:
    """Unscheduled, then unready, then by oldest revision, the most crowded node and the newest pod.

    The controller compares ages so roughly that most are ties.
    """
    pods = world.in_any_order([pod for pod in release.running if not pod.terminating])
    crowd, label = Counter(pod.node for pod in pods), release.workload.revision_label
    born: dict[str | None, float] = {}
    for pod in sorted(pods, key=lambda pod: pod.created_at):
        born.setdefault(pod.labels.get(label), pod.created_at)
    return sorted(
        pods,
        key=lambda p: (
            bool(p.node),
            p.ready is not False,
            born[p.labels.get(label)],
            -crowd[p.node],
            0 if world.is_random else -p.created_at,
        ),
    )
