"""Plays workloads as their controllers would, supposing that every pod that can start gets ready."""

from abc import ABC, abstractmethod
from collections import Counter, deque
from collections.abc import Sequence
from typing import NamedTuple

from extender.model.pod import TEMPLATE_HASH, Pod
from extender.simulate.pace import Pace
from extender.simulate.release import Release
from extender.simulate.scheduler import Attempt
from extender.simulate.world import World


class _Turn(NamedTuple):
    new: Pod
    old: Pod | None = None
    among: tuple[str, ...] | None = None


class Play(ABC):
    """One workload's controller at work. In a step it creates pods, they are placed, and old pods go."""

    def __init__(self, release: Release, world: World, turns: Sequence[_Turn], old: Sequence[Pod]) -> None:
        """The running pods that are not among the `old` ones go at once."""
        self.release, self.world = release, world
        self.pace = release.workload.pace if release.running else None
        """Set if this is a rollout."""
        self._turns = deque(turns)
        self._old = {pod.uid: pod for pod in old}
        self._starting: list[_Turn] = []
        self._started = self._fruitful_steps = 0
        for pod in release.running:
            if pod.uid not in self._old:
                world.delete(pod)

    @property
    def outcomes(self) -> list[Attempt]:
        """The latest attempt for each of its pods that was created."""
        return [self.world.outcomes[pod.uid] for pod in self.release.pods if pod.uid in self.world.outcomes]

    @property
    def running(self) -> int:
        return sum(map(self.world.runs, self.release.pods))

    @property
    def stuck(self) -> Attempt | None:
        tried = [self.world.outcomes[turn.new.uid] for turn in self._starting] + self.outcomes
        return next((outcome for outcome in tried if not outcome.runs), None)

    @property
    def steps(self) -> int:
        return self._fruitful_steps + bool(self.stuck)

    @property
    def old_left(self) -> list[Pod]:
        return list(filter(self.world.exists, self._old.values()))

    @abstractmethod
    def create(self) -> None: ...

    def retire(self) -> bool:
        """Delete the old pods that new ones have replaced. Returns whether the step made progress."""
        started = [turn for turn in self._starting if self.world.runs(turn.new)]
        self._starting = [turn for turn in self._starting if not self.world.runs(turn.new)]
        self._started += len(started)
        old = len(self._old)
        self._make_way(started)
        fruitful = bool(started) or len(self._old) < old
        self._fruitful_steps += fruitful
        return fruitful

    def judge_the_rest(self) -> None:
        """Try each pod that was never created because an earlier one is stuck."""
        for turn in self._turns:
            if turn.old and not (self.pace and self.pace.surge):
                self.world.delete(turn.old)
            self.world.try_once(turn.new, turn.among, self.release.rejection)

    def _make_way(self, started: list[_Turn]) -> None:
        for turn in started:
            self._delete(turn.old)

    def _start_next(self, *, old_goes_first: bool) -> None:
        turn = self._turns.popleft()
        if old_goes_first:
            self._delete(turn.old)
        self._starting.append(turn)
        self.world.create(turn.new, turn.among, self.release.rejection)

    def _delete(self, pod: Pod | None) -> None:
        if pod and self._old.pop(pod.uid, None):
            self.world.delete(pod)


class _AllAtOnce(Play):
    def __init__(self, release: Release, world: World) -> None:
        super().__init__(release, world, [_Turn(pod) for pod in release.pods], ())

    def create(self) -> None:
        while self._turns:
            self._start_next(old_goes_first=False)


class _StoredPod(Play):
    """A pod that the cluster already has. It skips admission, and is judged as if it had no node."""

    def __init__(self, release: Release, world: World) -> None:
        super().__init__(release, world, (), ())
        world.schedule_again(release.pods[0].on(""))

    def create(self) -> None:
        return


class _Deployment(Play):
    def __init__(self, release: Release, world: World, pace: Pace) -> None:
        old = [] if pace.recreate else [pod for pod in release.running if not pod.terminating]
        old = _in_order_of_removal(world.in_any_order(old), by_age=not world.is_random)
        super().__init__(release, world, [_Turn(pod) for pod in release.pods], old)
        self._most = len(release.pods) + pace.surge
        self._fewest = len(release.pods) - pace.unavailable

    def create(self) -> None:
        while self._turns and len(self._old) + self._started + len(self._starting) < self._most:
            self._start_next(old_goes_first=False)

    def _make_way(self, started: list[_Turn]) -> None:
        self._old = {pod.uid: pod for pod in self.old_left}  # some may have been preempted
        spare = max(len(self._old) + self._started - self._fewest, 0)
        for pod in list(self._old.values())[:spare]:
            self._delete(pod)


class _StatefulSet(Play):
    """Adds the missing pods in order, and then replaces the others from the last."""

    def __init__(self, release: Release, world: World) -> None:
        namesakes = {pod.key: pod for pod in release.running}
        missing = [_Turn(pod) for pod in release.pods if pod.key not in namesakes]
        replaced = [_Turn(pod, namesakes[pod.key]) for pod in reversed(release.pods) if pod.key in namesakes]
        super().__init__(release, world, missing + replaced, [turn.old for turn in replaced if turn.old])
        source = release.workload.source
        self._parallel = source is not None and source.spec.pod_management_policy == "Parallel"

    def create(self) -> None:
        while self._turns and (not self._starting or (self._parallel and not self._turns[0].old)):
            self._start_next(old_goes_first=True)


class _DaemonSet(Play):
    def __init__(self, release: Release, world: World, pace: Pace) -> None:
        # An old pod that is not ready is deleted at once.
        by_node = {pod.node: pod for pod in release.running if pod.ready and not pod.terminating}
        pairs = zip(release.pods, release.workload.nodes, strict=True)
        turns = sorted(
            (_Turn(pod, by_node.get(node), (node,)) for pod, node in pairs), key=lambda t: bool(t.old)
        )
        super().__init__(release, world, turns, [turn.old for turn in turns if turn.old])
        self._surges, self._width = bool(pace.surge), pace.surge or pace.unavailable

    def create(self) -> None:
        while self._turns and (len(self._starting) < self._width or not self._turns[0].old):
            self._start_next(old_goes_first=not self._surges)


def play(releases: Sequence[Release], world: World) -> list[Play]:
    """Play the workloads together, until none of them makes progress."""
    plays = [_controller_of(release, world) for release in world.in_any_order(releases)]
    for each in plays:  # controllers do not wait for each other, so priority may come too late to count
        while world.gets_ahead() and _step([each], world):
            pass
    while _step(plays, world):
        pass
    return sorted(plays, key=lambda each: releases.index(each.release))


def _step(plays: Sequence[Play], world: World) -> bool:
    """Returns whether any of the workloads made progress."""
    for each in plays:
        each.create()
    world.settle()
    return sum(each.retire() for each in plays) > 0


def _controller_of(release: Release, world: World) -> Play:
    kind, pace = release.workload.kind, release.workload.pace
    if release.workload.stored:
        return _StoredPod(release, world)
    if pace:
        return (_DaemonSet if kind == "DaemonSet" else _Deployment)(release, world, pace)
    return (_StatefulSet if kind == "StatefulSet" else _AllAtOnce)(release, world)


def _in_order_of_removal(pods: list[Pod], *, by_age: bool) -> list[Pod]:
    """Unscheduled, then unready, then by oldest revision, the most crowded node and the newest pod.

    The controller compares ages so roughly that most are ties.
    """
    crowd = Counter(pod.node for pod in pods)
    born: dict[str | None, float] = {}
    for pod in sorted(pods, key=lambda pod: pod.created_at):
        born.setdefault(pod.labels.get(TEMPLATE_HASH), pod.created_at)
    return sorted(
        pods,
        key=lambda p: (
            bool(p.node),
            p.ready,
            born[p.labels.get(TEMPLATE_HASH)],
            -crowd[p.node],
            -p.created_at if by_age else 0,
        ),
    )
