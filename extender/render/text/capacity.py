"""`capacity` as text."""

from collections.abc import Iterator, Sequence

from extender.explain.capacity.headroom import Headroom, HeadroomResult
from extender.explain.capacity.overview import Overview, Scatter
from extender.explain.capacity.removable import Removal
from extender.explain.capacity.use import Use
from extender.model.quantity import format_amount
from extender.render.phrases import amounts, what_stops, why_it_stays
from extender.render.text.lines import BAD, CAUTION, GOOD, MAX_NAMES, Line
from extender.simulate.pools.offers import Grows
from extender.util.text import counted, listed

BAR_WIDTH, MAX_CAUSES, MAX_REMOVABLE = 20, 12, 20


def headroom_text(result: HeadroomResult) -> Iterator[Line]:
    yield from (Line(f"{each}.", BAD, bold=True) for each in result.refused)
    if not (result.headroom or result.refused):
        yield Line("There is no workload to add replicas to.", bold=True)
    for index, each in enumerate(result.headroom):
        yield from [Line()] * bool(index or result.refused)
        yield from _of_workload(each)
    if result.warnings:
        yield Line()
        yield from (Line(f"Warning: {each}", CAUTION) for each in result.warnings)


def _of_workload(found: Headroom) -> Iterator[Line]:
    count, pools = found.filled.replicas, found.pools
    some = (
        counted(count, "more replica" if found.running else "replica")
        if count
        else f"no {'more ' * bool(found.running)}replica"
    )
    some = f"at least {some}" if count and (found.close or found.at_least) else some
    beside = f", beside the {found.running:,} that it has" * bool(found.running)
    yield Line(
        f"{found.workload.title}: {some} {'fit' if count > 1 else 'fits'}{beside}.",
        GOOD if count else BAD,
        True,
    )
    if stops := what_stops(found.filled):
        yield Line("What stops the next one:")
        yield from (Line(f"  {each}") for each in stops[:MAX_CAUSES])
    if not pools.verdicts:
        return
    may = any(each.grows is Grows.MAYBE for each in pools.verdicts)
    if pools.more:
        yield Line(
            f"The pools could add room for {'at least ' * (pools.at_least or may)}{pools.more:,} more.",
            bold=True,
        )
    else:
        yield Line(
            "We cannot tell whether the pools could add room." if may else "No pool can add room for more.",
            bold=True,
        )
    unwilling = [each for each in pools.verdicts if each.grows is not Grows.YES]
    yield from (Line(f"  {each.pool} ({each.autoscaler}): {each.cause}") for each in unwilling[:MAX_CAUSES])


def overview_text(result: Overview, *, bars: bool) -> Iterator[Line]:
    removal = result.removal
    count, nodes = len(removal.removable), counted(len(removal.why), "node")
    bound = f" No more than {removal.at_most:,} could ever." if removal.at_most > count else ""
    yield Line(
        (
            f"{count:,} of {nodes} could go{' together' * (count > 1)}."
            if count
            else f"We found none of {nodes} that could go."
        )
        + bound,
        GOOD,
        True,
    )
    if count:
        yield Line(f"  {listed(removal.removable, MAX_REMOVABLE)}")
    yield Line()
    yield Line("Requested, of what is allocatable:", bold=True)
    yield from use_lines(result.use, bars=bars)
    if scattered := [each for each in result.scatter if each.fit < each.fit_in_one_piece]:
        yield from (Line(), Line("Free room that is too scattered:", bold=True))
        yield from map(_scatter, scattered)
    going = set(removal.removable)
    yield from _reasons("Why the others stay:", [name for name in removal.why if name not in going], removal)
    yield from _reasons("Why an autoscaler leaves those that could go:", removal.removable, removal)


def use_lines(rows: Sequence[Use], *, bars: bool) -> Iterator[Line]:
    width = max((len(name) for row in rows for name in row.allocatable), default=0)
    for row in rows:
        where = " ".join(filter(None, (row.pool and f"pool {row.pool}", row.zone and f"in zone {row.zone}")))
        yield Line(f"  {counted(row.nodes, 'node')}{' of' * bool(row.pool)} {where}".rstrip())
        for name, total in row.allocatable.items():
            share = row.requested[name] / total
            filled = min(round(share * BAR_WIDTH), BAR_WIDTH)
            bar = f"{'█' * filled}{'░' * (BAR_WIDTH - filled)} " * bars
            numbers = " of ".join(format_amount(name, each) for each in (row.requested[name], total))
            yield Line(f"    {name:<{width}} {bar}{share:>4.0%}  {numbers}")


def _scatter(each: Scatter) -> Line:
    holds = f"It holds {counted(each.fit, f'{each.size} pod')} ({amounts(each.requests)})"
    pool = f"In {each.pool}: " * bool(each.pool)
    return Line(
        f"  {pool}{amounts(each.lost)}. {holds}, and would hold {each.fit_in_one_piece:,} in one piece."
    )


def _reasons(title: str, names: Sequence[str], removal: Removal) -> Iterator[Line]:
    by_cause: dict[str, dict[str, str]] = {}
    for name in names:
        for cause, pod in why_it_stays(removal.why[name]):
            by_cause.setdefault(cause, {}).setdefault(name, f"{name} ({pod.key})" if pod else name)
    if by_cause:
        yield from (Line(), Line(title, bold=True))
    for cause, nodes in sorted(by_cause.items(), key=lambda pair: -len(pair[1]))[:MAX_CAUSES]:
        yield Line(f"  {counted(len(nodes), 'node')}: {cause}")
        yield Line(f"    {listed(list(nodes.values()), MAX_NAMES)}")
    if len(by_cause) > MAX_CAUSES:
        yield Line(f"  And {counted(len(by_cause) - MAX_CAUSES, 'more cause')}; -o json lists all.")
