"""Decides, a pod or a group at a time and in order, who gets which flavor: for the controller and `explain`.

Outside a trial, a pod is queued, or assumed on a node, or neither; never both. It is assumed from the moment
of the decision, so the order of the patches does not matter. Everything here is rebuilt from the pods after a
restart. A change only leaves a note, at a cost that does not depend on how many pods wait; `plan` does
the work.
"""

from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial
from itertools import chain

from extender.cluster.view import View
from extender.config import Settings
from extender.model.kinds import FLAVORS, KINDS, NODES, PODS, AnyKind, Record
from extender.model.membership import Membership
from extender.model.node import Node
from extender.model.pod import Pod
from extender.scheduling.flavors.choice import FlavorChoice, awaits_flavor, was_released
from extender.scheduling.flavors.chooser import Chosen, FlavorChooser
from extender.scheduling.flavors.groups import GroupFlavors, founders, problem_of
from extender.scheduling.flavors.overtaking import Claimant, Overtaking
from extender.scheduling.flavors.queue import GateQueue, Line
from extender.scheduling.flavors.releases import Decision, Releases
from extender.scheduling.flavors.room import Room
from extender.scheduling.placement import triggers_of
from extender.scheduling.preemption.plan import READS
from extender.scheduling.triggers import Arrival, Departure, Edit, Trigger
from extender.util.steps import Steps

_NOT_TRIED_YET = ("", "Scheduling is blocked due to non-empty scheduling gates")


class FlavorPlanner:
    """Listens to the view for as long as the view lives."""

    def __init__(self, view: View, settings: Settings) -> None:
        self._view = view
        self._settings = settings
        self._queue = GateQueue(self._triggers_of)
        self._room = Room(view, settings)
        self._assumed = self._room.assumed
        self._chooser = FlavorChooser(self._room, settings)
        self._overtaking = Overtaking(self._room.view, settings)
        self._releases = Releases()
        self._tracked: dict[str, Pod] = {}
        """By UID, the pending pods that await a flavor or have one."""
        self._refused: set[str] = set()
        self._written_off: set[str] = set()
        self._untold: set[str] = set()
        self._freed: set[str] = set()
        """Nodes that may have gained room since the parked pods were last judged."""
        self._rules_changed = False
        self._gave_way = ""
        self._round_due = False
        self._changed = False
        self.on_note: Callable[[], object] = lambda: None
        """Called after each change that concerned us."""
        self._groups = GroupFlavors(view, on_change=self._look_again_at)
        view.subscribe(PODS, self._pod_changed)
        view.subscribe(NODES, self._node_changed)
        for kind in KINDS:
            if kind not in (PODS, NODES):
                view.subscribe(kind, partial(self._edited, kind))
        for pod in chain(*(view.residents(node).values() for node in view.nodes), view.pending()):
            self._pod_changed(None, pod)

    @property
    def waiting(self) -> int:
        return self._queue.gated

    @property
    def has_work(self) -> bool:
        stirred = self._queue.first() or self._untold or self._round_due or self._rules_changed
        return bool(self._releases.due or (self.waiting and stirred))

    @property
    def outdated(self) -> bool:
        """Something happened that may let a parked pod fit."""
        return self._changed and self._queue.any_parked and not self._round_due

    def set_flavors_readable(self, readable: bool) -> None:
        self._rules_changed |= readable != self._chooser.flavors_readable
        self._chooser.flavors_readable = readable

    def reconsider(self) -> None:
        """Have `plan` look at the parked pods again."""
        self._round_due = True

    def retry(self, pod: Pod) -> None:
        """Decide again about a pod whose patch failed."""
        self._track(self._tracked[pod.uid])

    def withdraw(self, pod: Pod) -> None:
        """Until it changes or is retried, neither the pod nor those held behind it take or ask for room."""
        for each in (pod, *(held.pod for held in self._releases.behind(pod))):
            self._queue.take(each.uid)
            self._free_room(each.uid)

    def review(self) -> None:
        """To be called now and then.

        A pod that the scheduler was refusing at two calls in a row, although we see room for it, is stuck
        on something that we do not model. It stops counting.
        """
        assumed = self._assumed.pods.keys() - self._room.trial.keys() - self._room.debits.keys()
        refused = {uid for uid in assumed if self._tracked[uid].scheduling_failure not in _NOT_TRIED_YET}
        for uid in refused & self._refused:
            self._written_off.add(uid)
            self._free_room(uid)
        self._refused = refused
        self._assumed.disturb_all()
        self._changed = True

    def repeat_reasons(self) -> None:
        self._untold.update(self._tracked)

    def plan(self, now: float) -> Iterator[Decision | None]:
        """In short steps, between which the view may change, until every pod is released or parked."""
        self._room.now = now
        self._room.end_trial()  # the last caller may have stopped in the middle of one
        while self.has_work:
            while self._releases.due:
                yield self._if_still_right(self._releases.due.popleft())
            if self._round_due or self._rules_changed:
                self._start_round()
            yield from self._requeue_displaced()
            if pod := self._queue.first():
                yield from self._serve(pod) if awaits_flavor(pod) else self._find_room(pod)
                self._room.end_trial()
            elif self._untold:
                yield self._why_parked(self._untold.pop())
            yield None

    def _if_still_right(self, held: Decision) -> Decision | None:
        pod = held.pod
        if self._tracked.get(pod.uid) is not pod:
            return None  # its own event has queued it
        if pod.membership and self._groups.flavor_of(pod.membership) == held.choice.flavor:
            return held
        self._track(pod)
        return None

    def _why_parked(self, uid: str) -> Decision | None:
        pod = self._queue.get(uid)
        choice = self._queue.line_of(pod).choice if pod else None
        return Decision(pod, choice) if pod and choice else None

    def _start_round(self) -> None:
        self._changed = self._rules_changed = self._round_due = False
        self._freed.clear()
        self._queue.unpark()

    def _serve(self, pod: Pod) -> Iterator[Decision | None]:
        line, member = self._queue.line_of(pod), pod.membership
        if member is None:
            chosen = yield from self._chooser.choose([pod], self._overtaking.closed_to(line.ranks[0]))
            if (yield from self._stands(pod, [pod], chosen)):
                yield from self._conclude(line, [pod], chosen)
        elif flavor := self._groups.flavor_of(member):
            yield from self._serve_joiner(pod, member, flavor)
        elif line.key != member.group:  # the flavor that it could not join has gone with its members
            self._track(pod)
        elif self._releases.under_way(member.group):
            self._park(line, None)
        else:
            yield from self._serve_group(pod, member, line)

    def _serve_joiner(self, pod: Pod, member: Membership, flavor: str) -> Iterator[Decision | None]:
        self._changed |= self._overtaking.open(member.group)
        if member.problem:
            chosen = Chosen({}, FlavorChoice(None, {}, problem=problem_of([pod])))
        else:
            chosen = yield from self._chooser.join(pod, flavor)
        if (yield from self._stands(pod, [pod], chosen)) and self._groups.flavor_of(member) == flavor:
            if chosen.refusal:
                self._queue.put(pod, alone=True)  # or it would hold up the others that join
            yield from self._conclude(self._queue.line_of(pod), [pod], chosen)

    def _serve_group(self, pod: Pod, member: Membership, line: Line) -> Iterator[Decision | None]:
        group, rank, gated = member.group, line.ranks[0], self._queue.pods_in(line)
        had_closed = self._overtaking.open(group)
        if problem := problem_of(gated):
            self._changed |= had_closed
            self._park(line, FlavorChoice(None, {}, problem=problem))
            return
        members = founders(gated, member.size, self._releases.firsts.get(group))
        complete = max(map(self._queue.rank_of, members), key=lambda r: (r.created_at, r.first_version))
        claimant, robbed_of = Claimant(group, rank, complete), None
        chosen = yield from self._chooser.choose(members, self._overtaking.closed_to(rank))
        for narrowed in chosen.crowded:
            if (yield from self._overtaking.took_room_of(claimant, narrowed, self._room.now)):
                robbed_of = narrowed[0].flavor
                break
        self._changed |= had_closed and not robbed_of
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
        """Whether nothing has come between, in the steps that choosing took."""
        yield from self._requeue_displaced()
        nodes = {uid: choice.node for uid, choice in chosen.choices.items() if choice.node}
        if (
            self._queue.first() is not first
            or self._rules_changed
            or not nodes.keys() <= self._room.trial.keys()
        ):
            return False
        if any(self._queue.get(pod.uid) is not pod for pod in pods):
            return False
        if nodes and self._must_give_way(first, nodes.values()):
            self._gave_way = first.uid
            self.reconsider()
            return False
        return True

    def _conclude(self, line: Line, pods: Sequence[Pod], chosen: Chosen) -> list[Decision]:
        if chosen.refusal:
            self._park(line, chosen.refusal)
            return []
        self._keep_room(pods)
        return [Decision(self._tracked[uid], choice) for uid, choice in chosen.choices.items()]

    def _must_give_way(self, pod: Pod, nodes: Collection[str]) -> bool:
        """Whether the room may have come free since a pod ahead of this one was parked.

        A pod gives way only once, since in a busy cluster something has always just come free.
        """
        if not (self._changed and self._queue.first_is_overtaking) or self._gave_way == pod.uid:
            return False
        return not self._freed.isdisjoint(nodes) or Departure in self._queue.line_of(pod).triggers

    def _find_room(self, pod: Pod) -> Steps[None]:
        reason = yield from self._room.try_together([pod])
        if self._queue.get(pod.uid) is not pod:
            return
        if reason:
            self._park(self._queue.line_of(pod), None)
        else:
            self._keep_room([pod])

    def _keep_room(self, pods: Sequence[Pod]) -> None:
        self._changed |= bool(self._room.trial) and Arrival in self._queue.awaited
        self._room.trial.clear()
        for pod in pods:
            self._queue.take(pod.uid)

    def _free_room(self, uid: str) -> None:
        if pod := self._room.forget(uid):
            self._note_freed(pod.node)

    def _note_freed(self, node: str) -> None:
        self._changed = True
        if self._queue.any_parked:
            self._freed.add(node)

    def _park(self, line: Line, choice: FlavorChoice | None) -> None:
        self._queue.set_parked(line, True)
        if choice != line.choice:
            line.choice = choice
            self._untold.update(rank.uid for rank in line.ranks)

    def _requeue_displaced(self) -> Steps[None]:
        for assumed in self._room.displaced():
            if assumed and assumed.uid in self._room.trial:
                self._room.forget(assumed.uid)
            elif assumed:
                self._free_room(assumed.uid)
                pod = self._tracked[assumed.uid]
                self._queue.put(pod if was_released(pod) else assumed.on(""))  # its patch is on the way
            yield

    def _triggers_of(self, pod: Pod) -> Collection[Trigger]:
        preempts = any(each.room_by_preemption for each in self._settings.flavors)
        return triggers_of(pod, self._view, self._settings) | {Edit(kind) for kind in READS if preempts}

    def _concerns_us(self, pod: Pod) -> bool:
        ours = awaits_flavor(pod) and not pod.node and pod.spec.scheduler in self._settings.scheduler_names
        return ours or was_released(pod)

    def _pod_changed(self, before: Pod | None, after: Pod | None) -> None:
        if (before and before.annotations) or (after and after.annotations):
            self._groups.pod_changed(before, after)
            self._overtaking.pod_changed(before, after)
        concerned = after if after and self._concerns_us(after) else None
        if not (self._tracked or concerned):
            return
        if (before.footprint if before else "") != (after.footprint if after else ""):
            self._footprint_changed(before, after)
        if before and not (
            concerned and awaits_flavor(concerned) and concerned.membership == before.membership
        ):
            self._releases.end(before)
        if concerned:
            self._tracked[concerned.uid] = concerned
            self._track(concerned)
        elif before and self._tracked.pop(before.uid, None):
            self._queue.forget(before.uid)
            self._free_room(before.uid)
            self._untold.discard(before.uid)
            self._written_off.discard(before.uid)
            if not self._tracked:
                self._room.chooser.verdicts.clear()
        if before and before.membership and awaits_flavor(before):
            self._look_again_at(before.membership.group)
        self.on_note()

    def _look_again_at(self, group: str) -> None:
        if line := self._queue.lines.get(group):
            self._queue.set_parked(line, False)
            self.on_note()
        else:
            self._changed |= self._overtaking.open(group)

    def _footprint_changed(self, before: Pod | None, after: Pod | None) -> None:
        if before and (left := before.node or before.nominated_node):
            self._note_freed(left)
        if after and (taken := after.node or after.nominated_node):
            self._assumed.disturb(taken)
            self._changed |= Arrival in self._queue.awaited

    def _node_changed(self, before: Node | None, after: Node | None) -> None:
        if self._tracked and (node := after or before):
            self._assumed.disturb(node.key)
            self._note_freed(node.key)
            self.on_note()

    def _edited(self, kind: AnyKind, before: Record | None, after: Record | None) -> None:
        if not self._tracked:
            return
        record = after or before
        if kind is FLAVORS or record is None:
            self._rules_changed = True
        elif Edit(kind, record.key) in self._queue.awaited:
            self._assumed.disturb_all()
            self._rules_changed = True
        elif Edit(kind) in self._queue.awaited:
            self._changed = True
        self.on_note()

    def _track(self, pod: Pod) -> None:
        if awaits_flavor(pod):
            held = (each.pod for each in self._releases.call_off(pod))
            for each in (pod, *(other for other in held if self._tracked.get(other.uid) is other)):
                self._free_room(each.uid)
                self._queue.put(each)
                self._untold.add(each.uid)
            if pod.membership:
                self._look_again_at(pod.membership.group)
        elif pod.nominated_node or pod.uid in self._written_off:  # a nomination takes room by itself
            self.withdraw(pod)
        elif pod.uid in self._room.trial or not _assumed_as_is(self._assumed.pods.get(pod.uid), pod):
            self._free_room(pod.uid)
            self._queue.put(pod)


def _assumed_as_is(assumed: Pod | None, pod: Pod) -> bool:
    return assumed is not None and _demands(assumed) == _demands(pod)


def _demands(pod: Pod) -> object:
    return pod.labels, pod.requests, pod.spec.node_selector, pod.spec.node_affinity, pod.spec.tolerations
