"""What every workload's controller has in common. Each pod that can start is taken to get ready."""

from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

from extender.model.pod import Pod
from extender.simulate.release import Release
from extender.simulate.scheduler import Attempt
from extender.simulate.world import World


class Turn(NamedTuple):
    new: Pod
    old: Pod | None = None
    among: tuple[str, ...] | None = None


class Play:
    """One workload's controller at work. In a step it creates pods, they are placed, and old pods go.

    This one creates all of its pods at once.
    """

    def __init__(
        self,
        release: Release,
        world: World,
        turns: Sequence[Turn],
        old: Sequence[Pod] = (),
        kept: Sequence[Pod] = (),
    ) -> None:
        """The running pods that are neither `old` nor `kept` go at once."""
        self.release, self.world, self.kept = release, world, len(kept)
        self.pace = release.workload.pace if release.running and not release.idle else None
        """Set if this is a rollout."""
        self.awaited: list[Pod] = []
        """Pods that were there before, and that the controller waits for in vain."""
        self._turns = deque(turns)
        self._old = {pod.uid: pod for pod in old}
        self._starting: list[Turn] = []
        self._started = self._fruitful_steps = 0
        staying = {*self._old, *(pod.uid for pod in kept)}
        for pod in release.running:
            if pod.uid not in staying:
                world.delete(pod)

    @property
    def outcomes(self) -> list[Attempt]:
        """The latest attempt for each of its pods that was created."""
        return [self.world.outcomes[pod.uid] for pod in self.release.pods if pod.uid in self.world.outcomes]

    @property
    def running(self) -> int:
        """With the pods that it leaves alone."""
        return self.kept + sum(map(self.world.runs, self.release.pods))

    @property
    def stuck(self) -> Attempt | None:
        tried = [self.world.outcomes[turn.new.uid] for turn in self._starting] + self.outcomes
        return next((outcome for outcome in tried if not outcome.runs), None)

    @property
    def finishes(self) -> bool:
        return not (self.stuck or self.awaited)

    @property
    def steps(self) -> int:
        return self._fruitful_steps + (not self.finishes)

    @property
    def old_left(self) -> list[Pod]:
        return list(filter(self.world.exists, self._old.values()))

    def create(self) -> None:
        while self._turns:
            self._start_next()

    def retire(self) -> bool:
        """Delete the old pods that new ones have replaced. Returns whether another step could do more."""
        started = [turn for turn in self._starting if self.world.runs(turn.new)]
        self._starting = [turn for turn in self._starting if not self.world.runs(turn.new)]
        self._started += len(started)
        old = len(self._old)
        self._make_way(started)
        fruitful = bool(started) or len(self._old) < old
        self._fruitful_steps += fruitful
        return fruitful or any(map(self.world.is_ready, self.awaited))

    def judge_the_rest(self) -> None:
        """Try each pod that was never created because an earlier one is stuck."""
        for turn in () if self.awaited else self._never_started():
            if turn.old and not (self.pace and self.pace.surge):
                self.world.delete(turn.old)
            self.world.try_once(turn.new, turn.among, self.release.rejection)

    def _never_started(self) -> Sequence[Turn]:
        return self._turns

    def _make_way(self, started: list[Turn]) -> None:
        for turn in started:
            self._delete(turn.old)

    def _start_next(self, *, old_goes_first: bool = False) -> None:
        turn = self._turns.popleft()
        if old_goes_first:
            self._delete(turn.old)
        self._starting.append(turn)
        self.world.create(turn.new, turn.among, self.release.rejection)

    def _delete(self, pod: Pod | None) -> None:
        if pod and self._old.pop(pod.uid, None):
            self.world.delete(pod)
