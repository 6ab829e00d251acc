"""`simulate` as text: the answer, what is in the way, and the smallest change that would remove it."""

from collections.abc import Iterable, Iterator, Sequence

from extender.explain.forecast import Damage, Forecast
from extender.explain.remedies import missing_room
from extender.model.pod import Pod
from extender.model.quantity import UNIT
from extender.render.phrases import (
    amounts,
    chance,
    scale_up,
    suggestion,
    why_blocked,
    why_idle,
    why_waiting,
    workload_fixes,
)
from extender.render.text.lines import BAD, CAUTION, GOOD, MAX_NAMES, MAX_OTHERS, Line
from extender.render.text.pending import group_lines
from extender.render.text.pools import blocker_lines
from extender.simulate.controllers.play import Play
from extender.simulate.rollout import NotReached
from extender.simulate.scenarios import Result
from extender.util.text import counted, listed

MAX_ROWS = 12


def simulate_text(forecast: Forecast) -> list[Line]:
    if not forecast.result.reached_nodes:
        return _of_apply(forecast)
    return _of_drain(forecast) if forecast.subcommand == "drain" else _of_outage(forecast)


def _of_apply(forecast: Forecast) -> list[Line]:
    result, plays = forecast.result, forecast.result.plays
    changing = [each for each in plays if each.outcomes or not each.release.idle]
    pods, running = (
        sum(map(count, changing)) for count in (_to_place, lambda each: each.running - each.kept)
    )
    waiting = next((each for each in plays if each.awaited), None)
    if forecast.refused:
        answer = f"It cannot all be applied: {forecast.refused[0]}"
    elif result.succeeds and pods:
        answer = (
            f"It can be applied: {counted(pods, 'pod')} of {counted(len(changing), 'workload')} can be placed"
        )
    elif result.succeeds:
        answer = "It can be applied: there is no pod to place"
    elif waiting:
        answer = (
            f"It cannot all be applied: {waiting.release.workload.title} stalls, as {why_waiting(waiting)}"
        )
    elif running < pods:
        answer = f"It cannot all be applied: {pods - running:,} of {counted(pods, 'pod')} would not run"
    else:
        answer = f"It can be applied only at a cost: {_losses(result)}"
    if forecast.subcommand != "apply":
        answer += f". So the {forecast.subcommand} was not played"
    rows = map(_progress, sorted(plays, key=lambda each: (each.finishes, bool(each.release.idle))))
    return _lines(answer, [*map(str, forecast.refused[1:]), *rows], forecast)


def _to_place(played: Play) -> int:
    return len(played.release.pods) - played.kept


def _of_drain(forecast: Forecast) -> list[Line]:
    result, (batch, surge, replace) = forecast.result, forecast.upgrade
    how = [f"{batch:,} at a time"] if batch else []
    how += [f"with {counted(surge, 'node')} added first"] * bool(surge)
    what = f"{'Replacing' if replace else 'Draining'} {_nodes(forecast.nodes)}"
    what += f", {' '.join(how)}," * bool(how)
    if result.succeeds:
        rows = [f"{pod.key}  {source} -> {target}" for pod, source, target in result.world.moves if source]
        return _lines(f"{what} finishes, with {counted(len(rows), 'move')}", rows, forecast)
    later = [f"Not drained yet: {_nodes(result.unreached)}."] if result.unreached else []
    fate = "hangs" if result.blocked or result.unending else "is not safe"
    return _lines(f"{what} {fate}: {_losses(result)}", later, forecast)


def _of_outage(forecast: Forecast) -> list[Line]:
    damage, result = forecast.damage, forecast.result
    answer = f"Losing {_nodes(forecast.nodes)} takes replicas from {counted(len(damage), 'workload')}"
    if wiped := sum(each.down == each.replicas for each in damage):
        answer += f", and every replica from {wiped:,}"
    if below := [each.workload.key for each in damage if each.below_budget]:
        answer += f". Below its budget: {listed(below, MAX_OTHERS)}"
    if damage:
        answer += ". All come back" if result.succeeds else f". After that, {_losses(result)}"
    return _lines(answer, map(_damage, damage), forecast)


def _lines(answer: str, rows: Iterable[str], forecast: Forecast) -> list[Line]:
    result, world = forecast.result, forecast.result.world
    colour = GOOD if result.succeeds and not forecast.refused else BAD
    if growth := " and ".join(scale_up(world.new_nodes)):
        answer += f", once {growth}" if colour == GOOD else f", even after {growth}"
    lines = [Line(f"{answer}.", colour, bold=True), *_some(list(rows))]
    causes = [
        *((why_blocked(each), each.pod) for each in result.blocked),
        *(
            ("a pod cannot end on an unreachable node, and a drain waits for it", pod)
            for pod in result.unending
        ),
        *((f"Job {job} fails for good: {cause}", pod) for job, pod, cause in world.jobs.failed.values()),
        *((f"not replaced: {each.why.value}", each.pod) for each in world.unreplaced),
    ]
    lines += [*_by_cause(causes), *group_lines(forecast.stuck, forecast.causes)]
    if lost := [pod.key for pod in world.lost]:
        lines += [Line(), Line(f"Lost, as no controller replaces them: {listed(lost, MAX_NAMES)}", bold=True)]
    lines += blocker_lines(forecast.blockers)
    cautions = [*chance(forecast.odds), *(f"Warning: {each}" for each in forecast.warnings)]
    for paragraph, tint in ((list(_advice(forecast)), None), (cautions, CAUTION)):
        lines += [Line(text, tint) for text in ["", *paragraph]] if paragraph else []
    return lines


def _some(rows: list[str]) -> Iterator[Line]:
    yield from (Line(f"  {row}") for row in rows[:MAX_ROWS])
    if len(rows) > MAX_ROWS:
        yield Line(f"  and {len(rows) - MAX_ROWS:,} more; -o json lists all.")


def _nodes(names: Sequence[str]) -> str:
    return ", ".join(names) if len(names) <= 3 else counted(len(names), "node")


def _losses(result: Result) -> str:
    world = result.world
    losses = {
        "cannot be evicted": len(result.blocked),
        "cannot end": len(result.unending),
        "would find no place": len(world.unplaced),
        "could land on a node that cannot attach its disk": sum(not each.node_down for each in world.stalled),
        "would land on an unreachable node": sum(each.node_down for each in world.stalled),
        "would not be replaced": len(world.unreplaced),
        "would be lost": len(world.lost),
    }
    failed = [f"{counted(len(world.jobs.failed), 'Job')} would fail"] * bool(world.jobs.failed)
    return ", and ".join(
        [*(f"{counted(count, 'pod')} {fate}" for fate, count in losses.items() if count), *failed]
    )


def _progress(played: Play) -> str:
    title, placed = played.release.workload.title, f"{played.running:,} of {len(played.release.pods):,}"
    if isinstance(played, NotReached):
        return f"{title}: not reached, as an earlier hook or wave is stuck"
    if played.awaited:
        return f"{title}: {placed}; {why_waiting(played)}"
    if played.release.idle:
        return f"{title}: {why_idle(played)}" + f"; {placed}" * bool(played.outcomes)
    if played.pace and played.stuck:
        return (
            f"{title}: {placed}; the rollout deadlocks, with {counted(len(played.old_left), 'old pod')} left"
        )
    return f"{title}: {placed}"


def _damage(damage: Damage) -> str:
    loses = "all" if damage.down == damage.replicas else f"{damage.down:,}"
    fate = f"{damage.stranded:,} cannot come back" if damage.stranded else "all come back"
    text = f"{damage.workload} loses {loses} of its {counted(damage.replicas, 'replica')}"
    if below := damage.below_budget:
        text += f", which leaves {below.healthy} where the budget {below.budget.key} needs {below.desired}"
    return f"{text}; {fate}"


def _by_cause(causes: Iterable[tuple[str, Pod]]) -> Iterator[Line]:
    by_cause: dict[str, list[str]] = {}
    for cause, pod in causes:
        by_cause.setdefault(cause, []).append(f"{pod.key} on {pod.node}")
    ranked = sorted(by_cause.items(), key=lambda pair: -len(pair[1]))
    for cause, pods in ranked[:MAX_ROWS]:
        yield Line()
        yield Line(cause[0].upper() + cause[1:], bold=True)
        yield Line(f"  {listed(pods, MAX_NAMES)}")
    if len(ranked) > MAX_ROWS:
        yield Line(f"And {counted(len(ranked) - MAX_ROWS, 'more cause')}; -o json lists all.")


def _advice(forecast: Forecast) -> Iterator[str]:
    yield from workload_fixes(forecast)
    if gone := forecast.if_deleted:
        if gone.succeeds:
            yield "If the Nodes are deleted, all come back. --deleted plays that."
        elif _losses(gone) == _losses(forecast.result):
            yield "Deleting the Nodes would change nothing."
        else:
            yield f"If the Nodes are deleted, {_losses(gone)}. --deleted plays that."
    if remedy := forecast.remedy:
        yield "This would let it through:" if remedy.enough else "This would help, though it is not enough:"
        yield from (line.text for line in _some(list(map(suggestion, remedy.changes))))
    if missing := missing_room(forecast.result):
        room = ", ".join(filter(None, (counted(missing["pods"] // UNIT, "pod"), amounts(missing))))
        sees_none = not forecast.result.world.growth.state.pools
        yield f"Room is missing for {room}." + " We see no autoscaler that would add it." * sees_none
    if forecast.result.world.lost:
        yield "Give the lost pods a controller, or recreate them by hand."
