"""Decides, a pod or a group at a time, who gets which flavor: for the controller and `explain`."""

from collections.abc import Iterator, Sequence

from extender.cluster.view import View
from extender.config import Settings
from extender.model.membership import Membership
from extender.model.pod import Pod
from extender.scheduling.flavors.backlog import Backlog
from extender.scheduling.flavors.choice import FlavorChoice, awaits_flavor
from extender.scheduling.flavors.chooser import Chosen, FlavorChooser
from extender.scheduling.flavors.groups import founders, problem_of
from extender.scheduling.flavors.listener import BacklogListener
from extender.scheduling.flavors.overtaking import Claimant
from extender.scheduling.flavors.queue import WaitingLine
from extender.scheduling.flavors.releases import FlavorDecision
from extender.scheduling.flavors.rounds import Event, State
from extender.util.steps import Steps


class FlavorPlanner:
    def __init__(self, view: View, settings: Settings) -> None:
        self.backlog = backlog = Backlog(view, settings)
        self.listener, self.rounds = BacklogListener(backlog, view, settings), backlog.rounds
        self._queue, self._room, self._groups = backlog.queue, backlog.room, self.listener.groups
        self._overtaking, self._releases = backlog.overtaking, backlog.releases
        self._chooser = FlavorChooser(backlog.room, settings)

    def set_flavors_readable(self, readable: bool) -> None:
        if readable != self._chooser.flavors_readable:
            self.rounds.step(Event.RULES_CHANGED)
        self._chooser.flavors_readable = readable

    def plan(self, now: float) -> Iterator[FlavorDecision | None]:
        """In short steps, between which the view may change, until every pod is released or parked."""
        self._room.now = now
        self._room.end_trial()  # the last caller may have stopped in the middle of one
        while self.backlog.has_work:
            while self._releases.due:
                yield self._if_still_right(self._releases.due.popleft())
            if self.rounds.due:
                self.rounds.begin()
            yield from self.backlog.requeue_displaced()
            if pod := self._queue.first():
                yield from self._serve(pod) if awaits_flavor(pod) else self._find_room(pod)
                self._room.end_trial()
            elif self.backlog.untold:
                yield self.backlog.why_parked(self.backlog.untold.pop())
            yield None

    def _if_still_right(self, earlier: FlavorDecision) -> FlavorDecision | None:
        pod = earlier.pod
        if self.backlog.tracked.get(pod.uid) is not pod:
            return None  # its own event has queued it
        if pod.membership and self._groups.flavor_of(pod.membership) == earlier.choice.flavor:
            return earlier
        self.backlog.track(pod)
        return None

    def _serve(self, pod: Pod) -> Iterator[FlavorDecision | None]:
        line, member = self._queue.line_of(pod), pod.membership
        if member is None:
            chosen = yield from self._chooser.choose([pod], self._overtaking.closed_to(line.ranks[0]))
            if (yield from self._stands(pod, [pod], chosen)):
                yield from self._conclude(line, [pod], chosen)
        elif flavor := self._groups.flavor_of(member):
            yield from self._serve_joiner(pod, member, flavor)
        elif line.key != member.group:  # the flavor that it could not join has gone with its members
            self.backlog.track(pod)
        elif self._releases.under_way(member.group):
            self.backlog.park(line, None)
        else:
            yield from self._serve_group(pod, member, line)

    def _serve_joiner(self, pod: Pod, member: Membership, flavor: str) -> Iterator[FlavorDecision | None]:
        if self._overtaking.open(member.group):
            self.rounds.step(Event.CLUSTER_CHANGED)
        if member.problem:
            chosen = Chosen({}, FlavorChoice(None, {}, problem=problem_of([pod])))
        else:
            chosen = yield from self._chooser.join(pod, flavor)
        if (yield from self._stands(pod, [pod], chosen)) and self._groups.flavor_of(member) == flavor:
            if chosen.refusal:
                self._queue.put(pod, alone=True)  # or it would block the others that join
            yield from self._conclude(self._queue.line_of(pod), [pod], chosen)

    def _serve_group(
        self, pod: Pod, member: Membership, line: WaitingLine
    ) -> Iterator[FlavorDecision | None]:
        group, rank, gated = member.group, line.ranks[0], self._queue.pods_in(line)
        had_closed = self._overtaking.open(group)
        if problem := problem_of(gated):
            if had_closed:
                self.rounds.step(Event.CLUSTER_CHANGED)
            self.backlog.park(line, FlavorChoice(None, {}, problem=problem))
            return
        members = founders(gated, member.size, self._releases.firsts.get(group))
        complete = max(map(self._queue.rank_of, members), key=lambda r: (r.created_at, r.first_version))
        claimant, robbed_of = Claimant(group, rank, complete), None
        chosen = yield from self._chooser.choose(members, self._overtaking.closed_to(rank))
        for narrowed in chosen.crowded:
            if (yield from self._overtaking.took_room_of(claimant, narrowed, self._room.now)):
                robbed_of = narrowed[0].flavor
                break
        if had_closed and not robbed_of:
            self.rounds.step(Event.CLUSTER_CHANGED)
        stands = yield from self._stands(pod, gated, chosen)
        if not stands or len(line.ranks) != len(gated) or self._groups.flavor_of(member):
            return
        if robbed_of:
            self._overtaking.close(robbed_of, claimant)
        if decisions := self._conclude(line, members, chosen):
            first = next(each for each in decisions if each.pod is members[0])
            self._releases.begin(group, first.pod, [each for each in decisions if each is not first])
            yield first

    def _stands(self, first: Pod, pods: Sequence[Pod], chosen: Chosen) -> Steps[bool]:
        """Whether the choice is still valid: the cluster may have changed between the steps of choosing."""
        yield from self.backlog.requeue_displaced()
        nodes = {uid: choice.node for uid, choice in chosen.choices.items() if choice.node}
        if self._queue.first() is not first or self.rounds.state is State.VOID:
            return False
        if not nodes.keys() <= self._room.trial.keys() or any(
            self._queue.get(pod.uid) is not pod for pod in pods
        ):
            return False
        return not (nodes and self.rounds.gives_way(first, nodes.values()))

    def _conclude(self, line: WaitingLine, pods: Sequence[Pod], chosen: Chosen) -> list[FlavorDecision]:
        if chosen.refusal:
            self.backlog.park(line, chosen.refusal)
            return []
        self.backlog.keep_room(pods)
        return [FlavorDecision(self.backlog.tracked[uid], choice) for uid, choice in chosen.choices.items()]

    def _find_room(self, pod: Pod) -> Steps[None]:
        reason = yield from self._room.try_together([pod])
        if self._queue.get(pod.uid) is not pod:
            return
        if reason:
            self.backlog.park(self._queue.line_of(pod), None)
        else:
            self.backlog.keep_room([pod])
