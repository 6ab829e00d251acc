"""`explain` as text. The first line gives the answer, and any cause other than the nodes' reasons."""

from collections import Counter
from collections.abc import Iterator

from extender.explain.causes import obstacle
from extender.explain.explanation import ExplainResult, Explanation
from extender.render.phrases import suggestion, why_idle, why_waiting
from extender.render.text.lines import BAD, CAUTION, GOOD, MAX_NAMES, Line
from extender.render.text.pools import outlook_lines
from extender.render.text.verdict import verdict_lines
from extender.scheduling.flavors.choice import FlavorChoice
from extender.scheduling.scheduler_message import found_no_node, unmodelled_reasons
from extender.simulate.scheduler import Attempt
from extender.simulate.workloads.pace import Pace
from extender.util.text import counted, listed


def explain_text(result: ExplainResult) -> Iterator[Line]:
    yield from (Line(f"{each}.", BAD, bold=True) for each in result.refused)
    if not (result.explanations or result.refused):
        yield Line("There is no pod to place.", GOOD, bold=True)
    for index, explanation in enumerate(result.explanations):
        if index or result.refused:
            yield Line()
        yield from _lines(explanation)
    if result.warnings:
        yield Line()
        yield from (Line(f"Warning: {warning}", CAUTION) for warning in result.warnings)


def _lines(explanation: Explanation) -> Iterator[Line]:
    attempts, is_pod = explanation.attempts, explanation.workload.kind == "Pod"
    headline, *more = _of_pod(explanation) if is_pod else [_of_workload(explanation)]
    yield Line(headline, BAD if not explanation.fits else CAUTION if explanation.cause else GOOD, bold=True)
    yield from map(Line, more)
    if attempts:
        judged = next(each for each in attempts if each in explanation.verdicts)
        attempt = explanation.stuck or next((each for each in attempts if each.evicted), judged)
        if not is_pod:
            yield from _progress(explanation, attempt)
        if attempt.flavor:
            yield from _flavor(attempt.flavor)
        if not attempt.rejection:
            yield from verdict_lines(explanation.verdicts[attempt])
        if outlook := list(outlook_lines(explanation.outlook, explanation.said)):
            yield from (Line(), *outlook)
        yield from _caveats(explanation, attempt)
    yield from (Line(f"Warning: {warning}", CAUTION) for warning in explanation.warnings)
    if explanation.fixes:
        yield Line()
        yield from (Line(suggestion(fix)) for fix in explanation.fixes)


def _of_pod(explanation: Explanation) -> list[str]:
    [attempt], key, cause = explanation.attempts, explanation.workload.key, explanation.cause
    fit = _fit(explanation, attempt)
    if explanation.runs_on:
        again = f"Scheduled again, it {fit}."
        return [f"{key} {cause}.", again] if cause else [f"{key} runs on {explanation.runs_on}. {again}"]
    if cause and explanation.verdicts[attempt].scores and not obstacle(attempt):
        return [f"{key} {cause}.", f"Apart from that, it {fit}."]
    return [f"{key} {cause}, and {fit}." if cause else f"{key} {fit}."]


def _of_workload(explanation: Explanation) -> str:
    title, attempts, stuck = explanation.workload.title, explanation.attempts, explanation.stuck
    victims = sum(len(attempt.evicted) for attempt in attempts)
    price = f", by evicting {counted(victims, 'pod')}" if victims else ""
    because = ""
    if stuck and stuck.rejection:
        because = f", because of {stuck.rejection.by}"
    elif stuck and stuck.disk_in_use:
        because = f", because of the ReadWriteOnce claim {stuck.disk_in_use.claim}"
    played = explanation.played
    if played.awaited:
        return f"{title} stalls, as {why_waiting(played)}."
    if played.release.idle:
        more = f"{sum(each.runs for each in attempts):,} of {counted(len(attempts), 'more replica')}"
        added = f" {more} can be placed{price}{because}."
        return f"{title}: {why_idle(played)}.{added * bool(attempts)}"
    if rollout := explanation.rollout:
        if stuck:
            fate = "stalls" if stuck.disk_in_use else "deadlocks"
            return f"{title}: the rollout {fate} at step {rollout.steps}{because}."
        return f"{title}: the rollout finishes in {counted(rollout.steps, 'step')}{price}."
    running = sum(attempt.runs for attempt in attempts)
    return f"{title}: {running:,} of {counted(len(attempts), 'replica')} can be placed{price}{because}."


def _fit(explanation: Explanation, attempt: Attempt) -> str:
    if other := obstacle(attempt):
        return other
    verdict = explanation.verdicts[attempt]
    if attempt.among:
        return f"{'fits' if verdict.scores else 'does not fit'} its node, {attempt.among[0]}"
    nodes = counted(len(verdict.scores) + len(verdict.rejected), "node")
    return f"fits {len(verdict.scores):,} of {nodes}" if verdict.scores else f"fits none of {nodes}"


def _progress(explanation: Explanation, shown: Attempt) -> Iterator[Line]:
    nodes = Counter(attempt.node for attempt in explanation.attempts if attempt.node and attempt.runs)
    if (rollout := explanation.rollout) and rollout.pace:
        new = f"{nodes.total():,} of {counted(len(explanation.played.release.pods), 'new pod')} placed"
        old = f"{counted(len(rollout.old_left), 'old pod')} left"
        yield Line(f"With {_strategy(rollout.pace)}: {new}, {old}.")
    if nodes:
        names = [node if count == 1 else f"{node} ({count} pods)" for node, count in sorted(nodes.items())]
        yield Line(f"Placed on: {listed(names, MAX_NAMES)}")
    if flavors := Counter(o.flavor.flavor for o in explanation.attempts if o.flavor and o.flavor.flavor):
        yield Line(f"Flavors: {', '.join(f'{name} ({count})' for name, count in flavors.items())}")
    yield Line(f"{shown.pod.key} {_fit(explanation, shown)}.")


def _strategy(pace: Pace) -> str:
    return "Recreate" if pace.recreate else f"maxSurge {pace.surge} and maxUnavailable {pace.unavailable}"


def _flavor(choice: FlavorChoice) -> Iterator[Line]:
    if choice.flavor:
        how = "" if choice.node else ", which is autoscaled and has no room now"
        how = ", where preemption can make room" if choice.preempts else how
        how = ", which its group has" if choice.joins else how
        yield Line(f"It would get the flavor {choice.flavor}{how}.")
    yield from (Line(f"  not {name}: {reason}") for name, reason in choice.passed_over.items())


def _caveats(explanation: Explanation, attempt: Attempt) -> Iterator[Line]:
    pod, unchecked = attempt.pod, explanation.verdicts[attempt].unchecked
    if pod.spec.gates and not explanation.cause:
        yield Line(f"It is not scheduled while it has gates: {listed(pod.spec.gates, MAX_NAMES)}", CAUTION)
    if found_no_node(said := pod.scheduling_failure) and (explanation.cause or unmodelled_reasons(said)):
        yield Line(f"Its scheduler last said: {said}", CAUTION)
    if unchecked:
        yield Line(f"Not checked: {', '.join(unchecked)}. They may rule out more nodes.", CAUTION)
