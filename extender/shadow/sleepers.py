"""Looks again at pods that were rightly left unschedulable, as a scheduler can fail to wake them."""

from collections.abc import Callable

from extender.model.pod import Pod
from extender.shadow.case import Case, Scene
from extender.shadow.unschedulable import is_left, judge_again

PAUSE = 5.0
"""Between the starts of two rounds."""


class Sleepers:
    """One set of replicas a call, so that thousands of pending pods never hold up the watches."""

    def __init__(self, scene: Scene, may_judge: Callable[[Pod], bool]) -> None:
        self._scene, self._may_judge = scene, may_judge
        self._round: list[list[Pod]] = []
        self._next_round, self._revision = 0.0, scene.view.revision

    def look(self, now: float, wall: float) -> list[Case]:
        view = self._scene.view
        if not self._round and now >= self._next_round and view.revision != self._revision:
            alike: dict[object, list[Pod]] = {}
            for pod in filter(is_left, view.pending()):
                alike.setdefault(pod.likeness, []).append(pod)
            self._round, self._next_round, self._revision = list(alike.values()), now + PAUSE, view.revision
        cases = []
        for seen in self._round.pop() if self._round else ():
            current = view.current(seen.key, seen.uid)
            if current and is_left(current) and self._may_judge(current):
                if (case := judge_again(current, self._scene, now, wall)) is None:
                    break
                cases.append(case)
        return cases
