"""Carries out `rebalance`. Each move is judged afresh, and is seen through before its workload's next.

No two replacements look for a node at once, so neither can take the other's place. All that it knows is in
the cluster, so it may be stopped anywhere.
"""

from collections.abc import Awaitable, Callable, Collection

from extender.cluster.ledger import RecountingLedger
from extender.cluster.overlay import Overlay
from extender.explain.answer import Answer
from extender.explain.rebalance.breaches import Surroundings
from extender.explain.rebalance.holds import unsettled
from extender.explain.rebalance.moves import Move
from extender.explain.rebalance.plan import AT_THE_LIMIT, Plan, Wish, room_for, still_pending
from extender.explain.rebalance.repairs import Repairs, Unrepaired
from extender.explain.rebalance.room import is_stand_in
from extender.explain.rebalance.roster import Roster
from extender.kube.errors import ApiError, Conflict, Forbidden, KubeError, NotFound
from extender.kube.events import MAX_MESSAGE
from extender.kube.evictions import Evictions
from extender.model.pod import Pod
from extender.model.shape import ObjectName
from extender.util.clock import Clock
from extender.util.text import printable

POLL_SECONDS, RETRY_SECONDS = 0.1, 1.0
TOO_MANY_REQUESTS = 429
MOVED, STOPPED = "Rebalanced", "RebalanceStopped"


class Rebalancer:
    def __init__(
        self,
        roster: Roster,
        wish: Wish,
        *,
        allowed: Collection[ObjectName] | None,
        evictions: Evictions,
        fresh: Callable[[], Awaitable[None]],
        clock: Clock,
        timeout: float,
        tell: Callable[[str], object],
    ) -> None:
        """`allowed` are the workloads of a plan that somebody agreed to. `fresh` waits for the cache."""
        self._roster, self._view, self._wish = roster, roster.view, wish
        self._evictions, self._fresh, self._clock, self._timeout, self._tell = (
            evictions,
            fresh,
            clock,
            timeout,
            tell,
        )
        self._repairs = Repairs(roster, wish.scope)
        self._repairs.allowed = allowed
        self._waiting: dict[ObjectName, float] = {}
        """Since when each workload has kept us waiting."""
        self._refused_since: dict[ObjectName, float] = {}
        self._must_retry = False
        self._last_evicted: dict[ObjectName, Pod] = {}
        self._result = Plan(Answer.YES, [], [], wish.wanting, applied=True)
        self._stand_ins = list[Pod]()
        self._evicted, self._troubles = 0, list[Unrepaired]()

    async def run(self) -> Plan:
        result = self._result
        result.unrepaired = await (
            self._make_room(self._wish.wanting) if self._wish.wanting else self._repair()
        )
        result.unrepaired += self._troubles
        result.answer = Answer.of(not result.unrepaired)
        return result

    async def _repair(self) -> list[Unrepaired]:
        repairs, due = self._repairs, list(self._repairs.broken)
        while due or self._waiting:
            evicted, settled = self._evicted, await self._look_at_the_waiting()
            for name in due:
                if name in self._waiting or self._evicted >= self._wish.most_moves:
                    continue
                await self._fresh()
                if move := repairs.next_move(name, self._ledger(), self._clock.wall()):
                    await self._move(move)
                elif name not in repairs.spared and unsettled(name, self._roster) and repairs.is_broken(name):
                    self._waiting[name] = self._clock.now()
            due = list(repairs.broken) if settled or self._evicted > evicted or self._must_retry else []
            self._must_retry = False
            await self._clock.sleep(0 if due else POLL_SECONDS)
        return list(repairs.unrepaired(self._ledger(), self._clock.wall(), AT_THE_LIMIT))

    async def _make_room(self, wanted: Pod) -> list[Unrepaired]:
        self._stand_ins = [wanted, *(each for each in self._view.pending() if is_stand_in(each, wanted))]
        while True:
            while self._waiting:
                await self._look_at_the_waiting()
                await self._clock.sleep(POLL_SECONDS)
            await self._fresh()
            if (pod := self._still_wanting()) is None:
                return []
            if self._troubles:
                return [still_pending(pod, "a move went wrong")]
            left = self._wish.most_moves - self._evicted
            moves, unrepaired = room_for(pod, left, self._repairs, self._ledger(), self._clock.wall())
            if unrepaired:
                return unrepaired
            if not moves:
                is_bound = await self._until(lambda: self._still_wanting() is None)
                return (
                    []
                    if is_bound
                    else [still_pending(pod, "it fits now, but its scheduler has not placed it")]
                )
            await self._move(moves[0])

    async def _move(self, move: Move) -> None:
        pod, name = move.pod, move.pod.workload
        around, earlier = Surroundings(pod, self._roster), {each.uid for each in self._roster.pods(name)}
        broken = around.broken_now()
        if not await self._evict(pod):
            return
        self._evicted += 1
        self._last_evicted[name] = pod
        self._tell(f"Evicted {pod.key} from {pod.node}, as {move.reason}.")
        await self._record(pod, MOVED, f"Evicted {pod.name} from {pod.node}, as {move.reason}")

        def landed() -> Pod | None:
            old = self._view.current(pod.key, pod.uid)
            new = (p for p in self._roster.running(name) if p.uid not in earlier and p.owner == pod.owner)
            return next(new, None) if old is None or old.terminating else None

        await self._until(landed)
        if (new := landed()) is None:
            self._result.moves.append(move._replace(landed=move.landed.on("")))
            await self._stop(pod, f"the replacement of {pod.key} has no node after {self._timeout:g} s")
            return
        self._repairs.moved.add(new.uid)
        self._result.moves.append(move._replace(landed=new))
        self._waiting[name] = self._clock.now()
        self._tell(f"  {new.key} is on {new.node}.")
        if not self._has_helped(pod, new, around.broken_now() - broken):
            await self._stop(pod, f"{new.key} landed on {new.node}, which did not help")

    def _has_helped(self, old: Pod, new: Pod, more_broken: int) -> bool:
        if self._wish.wanting is None:
            return more_broken < 0
        return new.node != old.node or self._still_wanting() is None

    def _still_wanting(self) -> Pod | None:
        """None once it, or a replica that waited with it, has a node."""
        pods = [self._view.current(each.key, each.uid) for each in self._stand_ins]
        return None if any(each and each.node for each in pods) else pods[0]

    async def _evict(self, pod: Pod) -> bool:
        name = pod.workload
        try:
            await self._evictions.evict(pod)
        except ApiError as error:
            if isinstance(error, Forbidden) and "cannot create resource" in str(error):
                raise
            # A budget's status, or our cache, may be a moment behind.
            is_passing = isinstance(error, Conflict | NotFound) or error.status == TOO_MANY_REQUESTS
            since = self._refused_since.setdefault(name, self._clock.now())
            if is_passing and self._clock.now() - since < self._timeout:
                self._must_retry = True
                await self._clock.sleep(RETRY_SECONDS)
            else:
                await self._stop(pod, str(error))
            return False
        self._refused_since.pop(name, None)
        return True

    async def _look_at_the_waiting(self) -> bool:
        """Returns whether any has settled."""
        waiting = len(self._waiting)
        for name, since in list(self._waiting.items()):
            busy, pod = unsettled(name, self._roster), self._last_evicted.get(name)
            if busy and self._clock.now() - since < self._timeout:
                continue
            del self._waiting[name]
            if busy and pod:
                await self._stop(pod, f"{busy} after {self._timeout:g} s")
            elif busy:
                self._repairs.spared[name] = f"{busy} after {self._timeout:g} s"
        return len(self._waiting) < waiting

    async def _stop(self, pod: Pod, cause: str) -> None:
        self._repairs.spared[pod.workload] = f"we stopped, as {cause}"
        self._troubles.append(Unrepaired(pod, f"We stopped evicting from {pod.workload}", cause))
        self._tell(f"Stopped evicting from {pod.workload}: {cause}.")
        await self._record(pod, STOPPED, f"Stopped evicting: {cause}")

    async def _record(self, pod: Pod, reason: str, message: str) -> None:
        try:
            await self._evictions.record(
                pod, reason, printable(message)[:MAX_MESSAGE], warning=reason == STOPPED
            )
        except KubeError as error:
            self._result.warnings[:] = [f"no Event was left on the workloads: {error}"]

    async def _until(self, condition: Callable[[], object]) -> bool:
        deadline = self._clock.now() + self._timeout
        while not condition() and self._clock.now() < deadline:
            await self._clock.sleep(POLL_SECONDS)
        return bool(condition())

    def _ledger(self) -> RecountingLedger:
        return RecountingLedger(self._view, Overlay(self._view))
