"""`simulate` as text: the answer, what is in the way, and the smallest change that would remove it."""

from collections.abc import Iterable, Iterator, Sequence

from extender.explain.answer import Answer
from extender.explain.forecast import Damage, Forecast
from extender.explain.remedies import missing_room
from extender.model.quantity import UNIT, format_amount
from extender.render.phrases import chance, suggestion, why_blocked, workload_fixes
from extender.render.text.lines import BAD, CAUTION, GOOD, MAX_NAMES, Line
from extender.render.text.pending import group_lines
from extender.simulate.rollout import Play
from extender.simulate.scenarios import Blocked
from extender.util.text import counted, listed

MAX_ROWS = 12


def simulate_text(forecast: Forecast) -> list[Line]:
    return {"apply": _of_apply, "drain": _of_drain, "outage": _of_outage}[forecast.subcommand](forecast)


def _of_apply(forecast: Forecast) -> list[Line]:
    plays = forecast.result.plays
    pods, running = sum(len(each.release.pods) for each in plays), sum(each.running for each in plays)
    if forecast.result.succeeds:
        answer = (
            f"It can be applied: {counted(pods, 'pod')} of {counted(len(plays), 'workload')} can be placed"
        )
    elif running < pods:
        answer = f"It cannot all be applied: {pods - running:,} of {counted(pods, 'pod')} would not run"
    else:
        answer = f"It can be applied only at a cost: {_losses(forecast)}"
    return _lines(answer, map(_progress, sorted(plays, key=lambda each: not each.stuck)), forecast)


def _of_drain(forecast: Forecast) -> list[Line]:
    result, moves, batch = forecast.result, forecast.result.world.moves, forecast.batch
    what = f"Draining {_nodes(forecast.nodes)}" + (f", {batch:,} at a time," if batch else "")
    if result.succeeds:
        rows = (f"{pod.key}  {source} -> {target}" for pod, source, target in moves)
        return _lines(f"{what} finishes, with {counted(len(moves), 'move')}", rows, forecast)
    later = [f"Not drained yet: {_nodes(result.unreached)}."] if result.unreached else []
    fate = "hangs" if result.blocked else "is not safe"
    return _lines(f"{what} {fate}: {_losses(forecast)}", later, forecast)


def _of_outage(forecast: Forecast) -> list[Line]:
    damage = forecast.damage
    answer = f"Losing {_nodes(forecast.nodes)} takes replicas from {counted(len(damage), 'workload')}"
    if wiped := sum(each.down == each.replicas for each in damage):
        answer += f", and every replica from {wiped:,}"
    if damage:
        answer += ". All come back" if forecast.result.succeeds else f". After that, {_losses(forecast)}"
    return _lines(answer, map(_damage, damage), forecast)


def _lines(answer: str, rows: Iterable[str], forecast: Forecast) -> list[Line]:
    close = forecast.odds.close
    colour = CAUTION if close else GOOD if forecast.answer is Answer.YES else BAD
    lines = [Line(f"{answer}.{' It is a close call.' * close}", colour, bold=True), *_some(list(rows))]
    lines += [*_blocked(forecast.result.blocked), *group_lines(forecast.stuck, forecast.causes)]
    if lost := [pod.key for pod in forecast.result.world.lost]:
        lines += [Line(), Line(f"Lost, as no controller replaces them: {listed(lost, MAX_NAMES)}", bold=True)]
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


def _losses(forecast: Forecast) -> str:
    result = forecast.result
    losses = {
        "cannot be evicted": len(result.blocked),
        "would find no place": len(result.world.unplaced),
        "could land on a node that cannot attach its disk": len(result.world.stalled),
        "would be lost": len(result.world.lost),
    }
    return ", and ".join(f"{counted(count, 'pod')} {fate}" for fate, count in losses.items() if count)


def _progress(played: Play) -> str:
    workload = played.release.workload
    placed = f"{workload.title}: {played.running:,} of {len(workload.pods):,}"
    if played.pace and played.stuck:
        return f"{placed}; the rollout deadlocks, with {counted(len(played.old_left), 'old pod')} left"
    return placed


def _damage(damage: Damage) -> str:
    loses = "all" if damage.down == damage.replicas else f"{damage.down:,}"
    fate = f"{damage.stranded:,} cannot come back" if damage.stranded else "all come back"
    return f"{damage.workload} loses {loses} of its {counted(damage.replicas, 'replica')}; {fate}"


def _blocked(blocked: Sequence[Blocked]) -> Iterator[Line]:
    by_cause: dict[str, list[str]] = {}
    for each in blocked:
        by_cause.setdefault(why_blocked(each), []).append(f"{each.pod.key} on {each.pod.node}")
    ranked = sorted(by_cause.items(), key=lambda pair: -len(pair[1]))
    for cause, pods in ranked[:MAX_ROWS]:
        yield Line()
        yield Line(cause[0].upper() + cause[1:], bold=True)
        yield Line(f"  {listed(pods, MAX_NAMES)}")
    if len(ranked) > MAX_ROWS:
        yield Line(f"And {counted(len(ranked) - MAX_ROWS, 'more budget')}; -o json lists all.")


def _advice(forecast: Forecast) -> Iterator[str]:
    yield from workload_fixes(forecast)
    if remedy := forecast.remedy:
        yield "This would let it through:" if remedy.enough else "This would help, though it is not enough:"
        yield from (line.text for line in _some(list(map(suggestion, remedy.changes))))
    if missing := missing_room(forecast.result):
        amounts = [
            f"{format_amount(name, amount)} {name}" for name, amount in missing.items() if name != "pods"
        ]
        room = ", ".join([counted(missing["pods"] // UNIT, "pod"), *amounts])
        yield f"Room is missing for {room}. Autoscalers are not modelled: yours may add nodes."
    if forecast.result.world.lost:
        yield "Give the lost pods a controller, or recreate them by hand."
