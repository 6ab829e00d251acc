"""An explanation as text: the verdict first, and one screen however many nodes there are."""

from collections import Counter
from collections.abc import Iterator

from extender.cli.terminal import BAD, CAUTION, GOOD, Line, counted, listed
from extender.explain.explanation import Explanation
from extender.explain.verdict import Prospect, Verdict
from extender.model.pod import Pod
from extender.scheduling.flavors.choice import FlavorChoice
from extender.scheduling.neighbours import MAX_NAMED
from extender.scheduling.rule import Reason
from extender.simulate.rollout import Rollout
from extender.simulate.scheduler import Outcome

REASON_LINES = 14
"""Shared between the reasons. With the rest, a pod's answer fits a terminal of 24 lines."""
MAX_REASONS = 6
MAX_EXAMPLES = 4
MAX_NAMES = 5
MAX_BLOCKERS = 3


def as_text(explanation: Explanation) -> Iterator[Line]:
    outcomes = explanation.outcomes
    telling = next((o for o in outcomes if o.node is None), None) or next(
        (o for o in outcomes if o.evicted), None
    )
    yield Line(_headline(explanation), GOOD if explanation.fits else BAD, bold=True)
    if outcomes:
        outcome = telling or outcomes[0]
        if explanation.workload.kind != "Pod":
            yield from _progress(explanation, outcome)
        if outcome.flavor:
            yield from _flavor(outcome.flavor)
        yield from _verdict(explanation.verdicts[outcome])
        yield from _caveats(outcome.pod, explanation.verdicts[outcome])
    yield from (Line(f"Warning: {warning}", CAUTION) for warning in explanation.warnings)
    if explanation.fixes:
        yield Line()
        yield from map(Line, explanation.fixes)


def _blocker(pod: Pod) -> str:
    return pod.key + (" (terminating)" if pod.terminating else "" if pod.node else " (nominated)")


def _headline(explanation: Explanation) -> str:
    workload, outcomes = explanation.workload, explanation.outcomes
    if workload.kind == "Pod":
        fit = _fit(explanation, outcomes[0])
        if explanation.runs_on:
            return f"{workload.key} runs on {explanation.runs_on}. Scheduled again, it {fit}."
        return f"{workload.key} {fit}."
    name, placed = f"{workload.kind} {workload.key}", sum(bool(outcome.node) for outcome in outcomes)
    victims = sum(len(outcome.evicted) for outcome in outcomes)
    price = f", by evicting {counted(victims, 'pod')}" if victims else ""
    if rollout := explanation.rollout:
        if rollout.stuck:
            return f"{name}: the rollout deadlocks at step {rollout.steps}."
        return f"{name}: the rollout finishes in {counted(rollout.steps, 'step')}{price}."
    return f"{name}: {placed:,} of {counted(len(outcomes), 'replica')} can be placed{price}."


def _fit(explanation: Explanation, outcome: Outcome) -> str:
    if outcome.flavor and not outcome.flavor.flavor:
        return "stays gated: no flavor suits it"
    verdict = explanation.verdicts[outcome]
    nodes = counted(len(verdict.scores) + len(verdict.rejected), "node")
    return f"fits {len(verdict.scores):,} of {nodes}" if verdict.scores else f"fits none of {nodes}"


def _progress(explanation: Explanation, shown: Outcome) -> Iterator[Line]:
    nodes = Counter(outcome.node for outcome in explanation.outcomes if outcome.node)
    if rollout := explanation.rollout:
        new = f"{nodes.total():,} of {counted(len(explanation.outcomes), 'new pod')} placed"
        yield Line(f"With {_strategy(rollout)}: {new}, {counted(len(rollout.old_left), 'old pod')} left.")
    if nodes:
        names = [node if count == 1 else f"{node} ({count} pods)" for node, count in sorted(nodes.items())]
        yield Line(f"Placed on: {listed(names, MAX_NAMES)}")
    if flavors := Counter(o.flavor.flavor for o in explanation.outcomes if o.flavor and o.flavor.flavor):
        yield Line(f"Flavors: {', '.join(f'{name} ({count})' for name, count in flavors.items())}")
    yield Line(f"{shown.pod.key} {_fit(explanation, shown)}.")


def _strategy(rollout: Rollout) -> str:
    pace = rollout.pace
    return "Recreate" if pace.recreate else f"maxSurge {pace.surge} and maxUnavailable {pace.unavailable}"


def _flavor(choice: FlavorChoice) -> Iterator[Line]:
    if choice.flavor:
        room = "" if choice.node else ", which is autoscaled and has no room now"
        yield Line(f"It would get the flavor {choice.flavor}{room}.")
    yield from (Line(f"  not {name}: {reason}") for name, reason in choice.passed_over.items())


def _verdict(verdict: Verdict) -> Iterator[Line]:
    if any(verdict.scores.values()):
        best = [f"{node} ({score})" for node, score in verdict.scores.items()]
        yield Line(f"Best by affinity score, 0 to 10: {listed(best, MAX_NAMES)}")
    elif verdict.scores:
        yield Line(f"Fits: {listed(list(verdict.scores), MAX_NAMES)}")
    if verdict.rejected:
        yield Line()
        yield from _reasons(verdict)
    if verdict.prospect:
        yield Line()
        yield Line(_prospect(verdict.prospect))


def _reasons(verdict: Verdict) -> Iterator[Line]:
    groups: dict[str, list[tuple[str, Reason]]] = {}
    for node, reasons in verdict.rejected.items():
        for reason in reasons:
            groups.setdefault(reason.summary, []).append((node, reason))
    # Those that name a pod come first: the scheduler's own message never does.
    ranked = sorted(groups.items(), key=lambda group: (not group[1][0][1].pods, -len(group[1]), group[0]))
    shown, hidden = ranked[:MAX_REASONS], ranked[MAX_REASONS:]
    rooms = _share(REASON_LINES - len(shown), [min(len(nodes), MAX_EXAMPLES) for _, nodes in shown])
    for index, (summary, nodes) in enumerate(shown):
        yield Line(f"{counted(len(nodes), 'node')}: {summary}", bold=True)
        # Replicas repel each other both ways, and one list of them is enough.
        if index + 1 == len(shown) or not _same_blockers(nodes, shown[index + 1][1]):
            # A node with nothing else against it is the one worth fixing.
            yield from _examples(sorted(nodes, key=lambda pair: len(verdict.rejected[pair[0]])), rooms[index])
    if hidden:
        yield Line(f"And {counted(len(hidden), 'more reason')}; -o json lists all.")


def _share(lines: int, wanted: list[int]) -> list[int]:
    """As many as each wants, up to an equal share."""
    share = MAX_EXAMPLES
    while share > 1 and sum(min(each, share) for each in wanted) > lines:
        share -= 1
    return [min(each, share) for each in wanted]


def _same_blockers(one: list[tuple[str, Reason]], other: list[tuple[str, Reason]]) -> bool:
    return len(one) == len(other) and all(
        node == other_node and reason.pods and (reason.detail, reason.pods) == (again.detail, again.pods)
        for (node, reason), (other_node, again) in zip(one, other, strict=True)
    )


def _examples(nodes: list[tuple[str, Reason]], room: int) -> Iterator[Line]:
    if not any(reason.pods or reason.detail for _, reason in nodes):
        yield Line(f"  {listed([node for node, _ in nodes], MAX_NAMES)}")
        return
    for count, (node, reason) in enumerate(nodes[:room], 1):
        pods = listed(
            [_blocker(pod) for pod in reason.pods], MAX_BLOCKERS, exact=len(reason.pods) < MAX_NAMED
        )
        rest = f"  (and {counted(len(nodes) - room, 'more node')})" if count == room < len(nodes) else ""
        yield Line("  " + "  ".join(filter(None, (node, reason.detail, pods))) + rest)


def _prospect(prospect: Prospect) -> str:
    if (eviction := prospect.eviction) is None:
        return f"It would evict nobody: {prospect.obstacle}."
    victims = listed([victim.key for victim in eviction.victims], MAX_NAMES)
    budgets = f", {eviction.violations} of them beyond a disruption budget" if eviction.violations else ""
    return f"It would evict {victims} from {eviction.node}{budgets}."


def _caveats(pod: Pod, verdict: Verdict) -> Iterator[Line]:
    if pod.spec.gates:
        yield Line(f"It is not scheduled while it has gates: {listed(pod.spec.gates, MAX_NAMES)}", CAUTION)
    if verdict.unchecked:
        yield Line(f"Not checked: {', '.join(verdict.unchecked)}. They may rule out more nodes.", CAUTION)
