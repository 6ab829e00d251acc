"""The result of `rebalance`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from extender.cluster.ledger import Ledger, RecountingLedger
from extender.cluster.overlay import Overlay
from extender.explain import dependence
from extender.explain.answer import Answer, CommandResult
from extender.explain.rebalance.holds import unsettled
from extender.explain.rebalance.moves import Move, carry_out
from extender.explain.rebalance.repairs import Repairs, Unrepaired
from extender.explain.rebalance.room import NoRoom, RoomMaker
from extender.explain.rebalance.roster import Roster
from extender.explain.scope import Scope
from extender.model.kinds import BUDGETS, QUOTAS
from extender.model.pod import Pod
from extender.model.shape import ObjectName
from extender.simulate.world import StartingPoint

AT_THE_LIMIT = "no more moves are allowed"


@dataclass(frozen=True)
class Wish:
    scope: Scope
    wanting: Pod | None = None
    """Make room for this pod, and repair nothing."""
    most_moves: float = float("inf")


@dataclass
class Plan(CommandResult):
    moves: list[Move]
    unrepaired: list[Unrepaired]
    wanting: Pod | None
    applied: bool = False
    unsettled: list[ObjectName] = field(default_factory=list)
    """Workloads that might be repaired once their pods are ready."""
    warnings: list[str] = field(default_factory=list)


def plan(wish: Wish, start: StartingPoint, on_progress: Callable[[float], object]) -> Plan:
    view, ledger = Overlay(start.view), RecountingLedger(start.view, start.view)
    repairs = Repairs(Roster(view, start.settings), wish.scope)
    if wish.wanting:
        moves, unrepaired = room_for(wish.wanting, wish.most_moves, repairs, ledger, start.now)
    else:
        moves, names = [], repairs.broken
        while names and len(moves) < wish.most_moves:
            count = len(moves)
            for done, name in enumerate(names):
                while len(moves) < wish.most_moves and (move := repairs.next_move(name, ledger, start.now)):
                    carry_out(move, view)
                    repairs.moved.add(move.landed.uid)
                    moves.append(move)
                on_progress(done / len(names) if not count else 1)
            names = names if len(moves) > count else []  # a move may have freed what another needed
        unrepaired = list(repairs.unrepaired(ledger, start.now, AT_THE_LIMIT))
    result = Plan(Answer.of(not unrepaired), moves, unrepaired, wish.wanting)
    result.unsettled = [
        name for name in _workloads(unrepaired) if unsettled(name, repairs.roster) and not wish.wanting
    ]
    if view.unread:
        unlike = {each.pod.likeness: each.pod for each in moves}.values()
        result.depends_on = dependence.to_audit(view).union(
            *(dependence.to_place(p, (), view) for p in unlike)
        )
        result.depends_on.update((BUDGETS, QUOTAS) if moves else ())
    return result


def room_for(
    pod: Pod, most: float, repairs: Repairs, ledger: Ledger, now: float
) -> tuple[list[Move], list[Unrepaired]]:
    try:
        moves = RoomMaker(pod, repairs, ledger, now).moves()
    except NoRoom as cause:
        return [], [still_pending(pod, str(cause))]
    # Half of the room is no use.
    return (
        (moves, [])
        if len(moves) <= most
        else ([], [still_pending(pod, f"it takes {len(moves)} moves, and {AT_THE_LIMIT}")])
    )


def still_pending(pod: Pod, cause: str) -> Unrepaired:
    return Unrepaired(pod, f"{pod.key} has no node", cause)


def _workloads(unrepaired: Sequence[Unrepaired]) -> list[ObjectName]:
    return sorted({each.pod.workload for each in unrepaired})
