"""StatefulSets: the missing pods are added, the surplus ones go, and the rest are replaced from the last."""

from collections import deque
from collections.abc import Sequence

from msgspec.structs import replace

from extender.model.pod import Pod
from extender.simulate.controllers.play import Play, Turn
from extender.simulate.release import Idle, Release
from extender.simulate.workloads.pace import stateful_pace
from extender.simulate.world import World


class StatefulSetPlay(Play):
    def __init__(self, release: Release, world: World) -> None:
        pods, self._ordered = release.pods, release.workload.is_ordered
        there = {pod.key: pod for pod in release.running if not pod.terminating or world.cannot_end(pod)}
        done = {pod.key for pod in release.updated if pod.node}
        for pod in (each for each in release.updated if not each.node):
            del there[pod.key]  # played as a missing one, so that its cause is found
        partition, self._width = stateful_pace(
            release.workload.source, len(pods), world.view.topology.release
        )
        first_updated = len(pods) if release.idle else partition
        kept = [there[pod.key] for pod in pods[:first_updated] if pod.key in there]
        # Below the partition, even a missing pod comes from the old template.
        below = [
            replace(pod, spec=kept[0].spec, requests=kept[0].spec.requests)
            for pod in pods[:partition]
            if kept
        ]
        self._places = {pod.key: place for place, pod in enumerate(pods)}
        self._outdated = deque(
            Turn(pod, there[pod.key])
            for pod in reversed(pods[first_updated:])
            if pod.key in there and pod.key not in done
        )
        kept += [there[pod.key] for pod in pods[first_updated:] if pod.key in done]
        self._surplus = [pod for key, pod in there.items() if key not in self._places]
        self._unready = [
            there[pod.key] for pod in pods if pod.key in there and not world.is_ready(there[pod.key])
        ]
        self._unending: list[Pod] = []
        missing = [Turn(pod) for pod in [*below, *pods[len(below) :]] if pod.key not in there]
        old = [*(turn.old for turn in self._outdated if turn.old), *self._surplus]
        super().__init__(release, world, missing, old, kept)
        if release.idle is not Idle.UNCHANGED:
            world.successors |= {pod.key: pod for pod in (*kept, *pods[partition:])}
        if release.idle is Idle.UNCHANGED and release.replicas_before == len(pods):
            self._turns.clear()  # whatever it lacks, it lacked before

    def create(self) -> None:
        self.awaited = self._unending
        if not self.awaited and (self._turns or self._surplus or self._outdated) and self._add_missing():
            self._remove_surplus()
            if self._outdated and not (self._starting or self.awaited):
                self._update()

    def _add_missing(self) -> bool:
        """Returns whether the controller goes on to delete pods."""
        if not self._ordered:
            super().create()
            return True
        if self._starting:
            return False
        next_place = self._places[self._turns[0].new.key] if self._turns else len(self._places)
        self._unready = [
            pod for pod in self._unready if self.world.exists(pod) and not self.world.is_ready(pod)
        ]
        self.awaited = [pod for pod in self._unready[:1] if self._places[pod.key] < next_place]
        if self._turns and not self.awaited:
            self._start_next()
        return not (self.awaited or self._starting)

    def _remove_surplus(self) -> None:
        for pod in self._surplus:
            self._delete(pod)
        if self._ordered:
            self.awaited = self._unending = list(filter(self.world.cannot_end, self._surplus))
        self._surplus = []

    def _update(self) -> None:
        for _ in range(min(self._width, len(self._outdated))):
            turn = self._outdated.popleft()
            self._delete(turn.old)
            if turn.old and self.world.cannot_end(turn.old):
                self.awaited = self._unending = [turn.old]
                return
            self._turns.appendleft(turn)
        self._add_missing()

    def _never_started(self) -> Sequence[Turn]:
        return [*self._turns, *self._outdated]
