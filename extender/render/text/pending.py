"""`explain --pending` as text. `simulate` shows groups of pods in the same way."""

from collections.abc import Iterator, Sequence

from extender.explain.causes import Causes, Group, obstacle
from extender.explain.pending import PendingResult
from extender.render.text.lines import BAD, CAUTION, GOOD, MAX_NAMES, Line
from extender.render.text.pools import outlook_lines
from extender.render.text.verdict import reason_lines
from extender.util.text import counted, listed

GROUPS_WITH_REASONS = 8


def pending_text(result: PendingResult) -> Iterator[Line]:
    yield _headline(result.groups, result.namespace)
    yield from group_lines(result.groups, result.causes)
    if others := result.elsewhere:
        yield Line()
        yield Line(f"Other namespaces have {counted(others, 'pending pod')}; -A shows all.", CAUTION)


def group_lines(groups: Sequence[Group], causes: Causes) -> Iterator[Line]:
    for index, group in enumerate(groups):
        first, keys = group.attempts[0], group.keys
        yield Line()
        if len(keys) == 1:
            yield Line(f"{keys[0]} {group.cause}", bold=True)
        else:
            yield Line(f"Each of {counted(len(keys), 'pod')} {group.cause}", bold=True)
            yield Line(f"  {listed(keys, MAX_NAMES)}")
        if index < GROUPS_WITH_REASONS and not (group.fits or obstacle(first)):
            if len(keys) > 1:
                yield Line(f"  For {keys[0]}:")
            yield from (Line(f"  {line.text}") for line in reason_lines(causes.full_verdict(first)))
        for line in outlook_lines(group.outlook, group.said):
            yield Line(f"  {line.text}", bold=line.bold)


def _headline(groups: Sequence[Group], namespace: str | None) -> Line:
    where = f" in {namespace}" if namespace else ""
    if not groups:
        return Line(f"No pod is pending{where}.", GOOD, bold=True)
    pods = sum(len(group.attempts) for group in groups)
    stuck = [group.attempts for group in groups if not group.fits]
    gated = sum(len(attempts) for attempts in stuck if obstacle(attempts[0]))
    nowhere = sum(map(len, stuck)) - gated
    text = f"{counted(pods, 'pending pod')}{where}, for {counted(len(groups), 'cause')}."
    if nowhere:
        text += f" There is no node for {nowhere:,}."
    if gated:
        text += f" There is no flavor for {gated:,}."
    return Line(text, BAD if stuck else CAUTION, bold=True)
