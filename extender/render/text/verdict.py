"""A verdict as text, on one screen however many nodes there are."""

from collections.abc import Iterator

from extender.explain.verdict import Prospect, Verdict
from extender.model.pod import Pod
from extender.render.text.lines import MAX_NAMES, MAX_OTHERS, Line
from extender.scheduling.neighbours import MAX_NAMED
from extender.scheduling.rule import Reason
from extender.scheduling.rules import cordon, taints
from extender.util.text import counted, listed

REASON_LINES = 14
"""For all reasons together, so that the answer for one pod fits a terminal of 24 lines."""
MAX_REASONS = 6
MAX_EXAMPLES = 4


def verdict_lines(verdict: Verdict) -> Iterator[Line]:
    if any(verdict.scores.values()):
        best = [f"{node} ({score})" for node, score in verdict.scores.items()]
        yield Line(f"Best by affinity score, 0 to 10: {listed(best, MAX_NAMES)}")
    elif verdict.scores:
        yield Line(f"Fits: {listed(list(verdict.scores), MAX_NAMES)}")
    if verdict.rejected:
        yield Line()
        yield from reason_lines(verdict)
    if verdict.prospect:
        yield Line()
        yield Line(_prospect(verdict.prospect))


def reason_lines(verdict: Verdict) -> Iterator[Line]:
    groups: dict[str, list[tuple[str, Reason]]] = {}
    for node, reasons in verdict.rejected.items():
        cordoned = any(reason.rule == cordon.NAME for reason in reasons)
        for reason in reasons:
            if cordoned and reason in taints.reasons_for(cordon.CORDON_TAINT):
                continue  # every cordoned node has that taint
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
    """Divides the lines among the reasons: each gets as many as it wants, up to an equal share."""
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
        pods = listed([_blocker(pod) for pod in reason.pods], MAX_OTHERS, exact=len(reason.pods) < MAX_NAMED)
        rest = f"  (and {counted(len(nodes) - room, 'more node')})" if count == room < len(nodes) else ""
        yield Line("  " + "  ".join(filter(None, (node, reason.detail, pods))) + rest)


def _prospect(prospect: Prospect) -> str:
    if (eviction := prospect.eviction) is None:
        return f"It would evict nobody: {prospect.obstacle}."
    victims = listed([victim.key for victim in eviction.victims], MAX_NAMES)
    budgets = f", {eviction.violations} of them against a disruption budget" if eviction.violations else ""
    who = f"It waits {prospect.delay}, and then" if prospect.delay else "It"
    return f"{who} would evict {victims} from {eviction.node}{budgets}."


def _blocker(pod: Pod) -> str:
    return pod.key + (" (terminating)" if pod.terminating else "" if pod.node else " (nominated)")
