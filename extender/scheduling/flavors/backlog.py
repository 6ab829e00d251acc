"""The pods that await a flavor, or a node in the flavor that they were given.

Outside a trial, a pod is queued, or assumed on a node, or neither; never both. It is assumed from the moment
of the decision, so the order of the patches does not matter. Everything here is rebuilt from the pods after a
restart.
"""

from collections.abc import Sequence

from extender.cluster.view import View
from extender.config import Settings
from extender.model.pod import Pod
from extender.scheduling.flavors.choice import FlavorChoice, awaits_flavor
from extender.scheduling.flavors.overtaking import Overtaking
from extender.scheduling.flavors.queue import GateQueue, WaitingLine
from extender.scheduling.flavors.releases import FlavorDecision, Releases
from extender.scheduling.flavors.room import Room
from extender.scheduling.flavors.rounds import Event, Rounds
from extender.scheduling.scheduler_message import was_gated
from extender.util.steps import Steps


class Backlog:
    def __init__(self, view: View, settings: Settings) -> None:
        self.queue = GateQueue(view, settings)
        self.rounds = Rounds(self.queue)
        self.room = Room(view, settings)
        self.overtaking = Overtaking(self.room.view, settings)
        self.releases = Releases()
        self.tracked: dict[str, Pod] = {}
        """By UID, the pending pods that await a flavor or have one."""
        self.untold: set[str] = set()
        """Those that have yet to be told why they wait."""
        self._refused: set[str] = set()
        self._written_off: set[str] = set()

    @property
    def has_work(self) -> bool:
        has_news = self.queue.first() or self.untold or self.rounds.due
        return bool(self.releases.due or (self.queue.gated and has_news))

    def track(self, pod: Pod) -> None:
        self.tracked[pod.uid] = pod
        if awaits_flavor(pod):
            followers = (each.pod for each in self.releases.call_off(pod))
            for each in (pod, *(other for other in followers if self.tracked.get(other.uid) is other)):
                self._free_room(each.uid)
                self.queue.put(each)
                self.untold.add(each.uid)
            if pod.membership:
                self.look_again_at(pod.membership.group)
        elif pod.nominated_node or pod.uid in self._written_off:  # a nomination takes room by itself
            self.withdraw(pod)
        elif pod.uid in self.room.trial or not _assumed_as_is(self.room.assumed.pods.get(pod.uid), pod):
            self._free_room(pod.uid)
            self.queue.put(pod)

    def untrack(self, pod: Pod) -> None:
        del self.tracked[pod.uid]
        self.queue.forget(pod.uid)
        self._free_room(pod.uid)
        self.untold.discard(pod.uid)
        self._written_off.discard(pod.uid)
        if not self.tracked:
            self.room.chooser.verdicts.clear()

    def retry(self, pod: Pod) -> None:
        """Decide again about a pod whose patch failed."""
        self.track(self.tracked[pod.uid])

    def withdraw(self, pod: Pod) -> None:
        """Until it changes or is retried, neither the pod nor the members behind it take or ask for room."""
        for each in (pod, *(follower.pod for follower in self.releases.behind(pod))):
            self.queue.take(each.uid)
            self._free_room(each.uid)

    def review(self) -> None:
        """To be called now and then.

        A pod that the scheduler was refusing at two calls in a row, although we see room for it, is stuck
        on something that we do not model. It stops counting.
        """
        assumed = self.room.assumed.pods.keys() - self.room.trial.keys() - self.room.debits.keys()
        failures = {uid: self.tracked[uid].scheduling_failure for uid in assumed}
        refused = {uid for uid, failure in failures.items() if failure and not was_gated(failure)}
        for uid in refused & self._refused:
            self._written_off.add(uid)
            self._free_room(uid)
        self._refused = refused
        self.room.assumed.disturb_all()
        self.rounds.step(Event.CLUSTER_CHANGED)

    def why_parked(self, uid: str) -> FlavorDecision | None:
        pod = self.queue.get(uid)
        choice = self.queue.line_of(pod).choice if pod else None
        return FlavorDecision(pod, choice) if pod and choice else None

    def keep_room(self, pods: Sequence[Pod]) -> None:
        """Ends the trial, and leaves its pods assumed."""
        if any(map(self.queue.waits_for_arrival, self.room.trial.values())):
            self.rounds.step(Event.CLUSTER_CHANGED)
        self.room.trial.clear()
        for pod in pods:
            self.queue.take(pod.uid)

    def park(self, line: WaitingLine, choice: FlavorChoice | None) -> None:
        self.queue.set_parked(line, True)
        if choice != line.choice:
            line.choice = choice
            self.untold.update(rank.uid for rank in line.ranks)

    def look_again_at(self, group: str) -> None:
        if line := self.queue.lines.get(group):
            self.queue.set_parked(line, False)
        elif self.overtaking.open(group):
            self.rounds.step(Event.CLUSTER_CHANGED)

    def requeue_displaced(self) -> Steps[None]:
        for assumed in self.room.displaced():
            if assumed and assumed.uid in self.room.trial:
                self.room.forget(assumed.uid)
            elif assumed:
                self._free_room(assumed.uid)
                pod = self.tracked[assumed.uid]
                self.queue.put(assumed.on("") if awaits_flavor(pod) else pod)  # its patch is on the way
            yield

    def _free_room(self, uid: str) -> None:
        if pod := self.room.forget(uid):
            self.rounds.room_freed(pod.node)


def _assumed_as_is(assumed: Pod | None, pod: Pod) -> bool:
    return assumed is not None and _demands(assumed) == _demands(pod)


def _demands(pod: Pod) -> object:
    return pod.labels, pod.requests, pod.spec.node_selector, pod.spec.node_affinity, pod.spec.tolerations
