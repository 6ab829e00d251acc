"""What autoscalers would do, as text."""

from collections.abc import Iterator, Sequence

from extender.model.autoscaler_reports import AutoscalerEvent
from extender.render.text.lines import MAX_NAMES, Line
from extender.simulate.pools.growth import Outlook
from extender.simulate.pools.offers import Grows
from extender.simulate.pools.pool import Blocker
from extender.util.text import counted, listed

MAX_POOLS = MAX_CAUSES = 8
_HEADLINES = {
    Grows.YES: "A node should come.",
    Grows.MAYBE: "We cannot tell whether a node will come.",
    Grows.NO: "No pool will add a node.",
}


def outlook_lines(outlook: Outlook, said: AutoscalerEvent | None) -> Iterator[Line]:
    if outlook.verdicts:
        yield Line(_HEADLINES[outlook.grows], bold=True)
    telling = [each for each in outlook.verdicts if each.grows is outlook.grows]
    yield from (Line(f"  {each.pool} ({each.autoscaler}): {each.cause}") for each in telling[:MAX_POOLS])
    if len(telling) > MAX_POOLS:
        yield Line(f"  and {counted(len(telling) - MAX_POOLS, 'more pool')}; -o json lists all.")
    if said:
        yield Line(f"{said.autoscaler} last said: {said.message}")


def blocker_lines(blockers: Sequence[Blocker]) -> Iterator[Line]:
    by_cause: dict[str, list[str]] = {}
    for each in blockers:
        where = f"{each.pod.key} on {each.node}" if each.pod else each.node
        by_cause.setdefault(f"This stops {each.autoscaler}, though not kubectl: {each.cause}", []).append(
            where
        )
    for cause, places in list(by_cause.items())[:MAX_CAUSES]:
        yield from (Line(), Line(cause, bold=True), Line(f"  {listed(places, MAX_NAMES)}"))
    if len(by_cause) > MAX_CAUSES:
        yield Line(f"And {counted(len(by_cause) - MAX_CAUSES, 'more cause')}; -o json lists all.")
