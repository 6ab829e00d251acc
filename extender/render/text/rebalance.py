"""`rebalance` as text."""

from collections.abc import Iterator
from itertools import groupby

from extender.explain.rebalance.plan import Plan
from extender.render.text.lines import BAD, CAUTION, GOOD, Line
from extender.util.text import counted

MAX_ROWS = 100


def rebalance_text(plan: Plan, *, hints: bool = True) -> Iterator[Line]:
    yield Line(f"{_headline(plan)}.", BAD if plan.unrepaired else GOOD, bold=True)
    for _, (first, *others) in groupby(
        [] if plan.applied else plan.moves[:MAX_ROWS], lambda move: move.purpose
    ):
        yield from (Line(), Line(first.reason, bold=True))
        yield from (
            Line(f"  {move.pod.key}  {move.pod.node} -> {move.landed.node}") for move in (first, *others)
        )
    if len(plan.moves) > MAX_ROWS and not plan.applied:
        yield Line(f"  and {counted(len(plan.moves) - MAX_ROWS, 'more move')}; -o json lists all.")
    for each in plan.unrepaired[:MAX_ROWS]:
        yield from (Line(), Line(each.problem, bold=True), Line(f"  Not repaired: {each.cause}"))
    if len(plan.unrepaired) > MAX_ROWS:
        yield Line(f"And {len(plan.unrepaired) - MAX_ROWS:,} more; -o json lists all.")
    yield from (Line(f"Warning: {each}", CAUTION) for each in plan.warnings)
    if hints and plan.doubts and plan.moves:
        yield from (Line(), Line("Nothing was changed, and --apply changes nothing while we cannot tell."))
    elif hints and plan.moves and not plan.applied:
        yield from (Line(), Line("Nothing was changed. --apply carries this out."))


def _headline(plan: Plan) -> str:
    evictions, left = counted(len(plan.moves), "eviction"), len(plan.unrepaired)
    would = "" if plan.applied else "would "
    if plan.wanting and left:
        return f"No room {'was' if plan.applied else 'can be'} made for {plan.wanting.key}"
    if plan.wanting:
        return (
            f"{evictions} {'made' if plan.applied else 'would make'} room for {plan.wanting.key}"
            if plan.moves
            else f"{plan.wanting.key} fits already"
        )
    if not plan.moves:
        return (
            f"No eviction {'helped' if plan.applied else 'would help'} with {counted(left, 'problem')}"
            if left
            else "There is nothing to repair"
        )
    if left:
        return (
            f"After {evictions}, {counted(left, 'problem')} {would}{'remained' if plan.applied else 'remain'}"
        )
    return f"{evictions} {would}{'repaired' if plan.applied else 'repair'} everything"
