"""DaemonSets: so many nodes at a time get a new pod."""

from extender.simulate.controllers.play import Play, Turn
from extender.simulate.nodes import node_of_daemon
from extender.simulate.release import Idle, Release
from extender.simulate.workloads.pace import Pace
from extender.simulate.world import World


class DaemonSetPlay(Play):
    def __init__(self, release: Release, world: World, pace: Pace) -> None:
        wanted = dict(zip(release.workload.nodes, release.pods, strict=True))
        self._surges = bool(pace.surge)
        # A pod that cannot end keeps its node unavailable for good, and without a surge gets no successor.
        self._unending = [
            pod for pod in release.running if world.cannot_end(pod) and not (pace.surge or release.idle)
        ]
        dead = {pod.node for pod in self._unending}
        self._width = (pace.surge or pace.unavailable) - len(dead)
        self._lacks_a_node = not dead.isdisjoint(wanted)
        if release.idle:
            staying = [
                pod for pod in release.running if node_of_daemon(pod) in wanted or world.cannot_end(pod)
            ]
            served = wanted if release.idle is Idle.UNCHANGED else set(map(node_of_daemon, staying))
            turns = [Turn(pod, None, (node,)) for node, pod in wanted.items() if node not in served]
            super().__init__(release, world, turns, kept=staying)
            self.kept = len(wanted) - len(turns)
            return
        # An old pod that is not ready is deleted at once.
        by_node = {pod.node: pod for pod in release.running if world.is_ready(pod)}
        done = {pod.node: pod for pod in release.updated if world.is_ready(pod) and pod.node in wanted}
        left = (node for node in wanted if node not in dead and node not in done)
        turns = [Turn(wanted[node], by_node.get(node), (node,)) for node in left]
        turns.sort(key=lambda turn: bool(turn.old))
        super().__init__(release, world, turns, [turn.old for turn in turns if turn.old], list(done.values()))

    def create(self) -> None:
        while self._turns and (len(self._starting) < self._width or not self._turns[0].old):
            self._start_next(old_goes_first=not self._surges)
        self.awaited = self._unending if self._lacks_a_node or (self._turns and self._width <= 0) else []
