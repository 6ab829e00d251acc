"""The result of `simulate`."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Literal, NamedTuple

from extender.explain import dependence
from extender.explain.answer import Answer, CommandResult
from extender.explain.causes import Causes, Group
from extender.explain.chance import Odds, Scenario, weigh
from extender.explain.changes import Fix
from extender.explain.explanation import warnings_about
from extender.explain.fixes import workload_fixes
from extender.explain.remedies import Remedy, remedy
from extender.model.kinds import BUDGETS, PODS, QUOTAS
from extender.model.labels import FLAVOR
from extender.model.pod import Pod
from extender.model.shape import ObjectName
from extender.scheduling.placement import unchecked
from extender.simulate import scenarios
from extender.simulate.release import Release
from extender.simulate.rollout import Play
from extender.simulate.scenarios import Result
from extender.simulate.workloads import Workload
from extender.simulate.world import StartingPoint
from extender.util.text import listed

Subcommand = Literal["apply", "drain", "outage"]

MAX_NAMES = 3
MOST_FIXED = 5
"""Fixes are sought for only this many workloads, since each try plays the whole input again."""


class Damage(NamedTuple):
    workload: ObjectName
    replicas: int
    down: int
    """How many replicas were on the nodes that are lost."""
    stranded: int
    """How many of the replicas that are down do not come back."""


@dataclass
class Forecast(CommandResult):
    subcommand: Subcommand
    nodes: Sequence[str]
    odds: Odds
    causes: Causes
    stuck: list[Group]
    remedy: Remedy | None
    warnings: list[str]
    batch: int | None = None
    fixes: list[tuple[Workload, Fix]] = field(default_factory=list)
    damage: list[Damage] = field(default_factory=list)

    @property
    def result(self) -> Result:
        return self.odds.result


def forecast_apply(given: Sequence[Release], warnings: Sequence[str], start: StartingPoint) -> Forecast:
    """If a workload is given twice, the last one is applied. `warnings` are about the manifests."""
    latest = {release.workload.title: release for release in given}
    suspended = [title for title, each in latest.items() if _is_suspended(each.workload)]
    releases = [each for title, each in latest.items() if title not in suspended]
    forecast = _forecast("apply", (), partial(scenarios.apply, releases), start)

    def replay(index: int, changed: Release, amended: StartingPoint) -> Play:
        return scenarios.apply([*releases[:index], changed, *releases[index + 1 :]], amended).plays[index]

    stuck = [
        (index, played, played.stuck) for index, played in enumerate(forecast.result.plays) if played.stuck
    ]
    for index, played, attempt in stuck[:MOST_FIXED]:
        fixes = workload_fixes(played, forecast.causes.full_verdict(attempt), start, partial(replay, index))
        forecast.fixes += [(played.release.workload, fix) for fix in fixes]
    for release in releases:
        own = warnings_about(release, start.view, start.settings)
        if gates := [gate for pod in release.pods[:1] for gate in pod.spec.gates if gate != FLAVOR]:
            own.append(f"its pods are not scheduled while they have gates: {listed(gates, MAX_NAMES)}")
        forecast.warnings += [f"{release.workload.title}: {warning}" for warning in own]
        forecast.depends_on |= dependence.to_create(release.workload)
    forecast.warnings += [*warnings, *(f"{title} is suspended, and is left out" for title in suspended)]
    return forecast


def forecast_drain(names: Sequence[str], batch: int | None, start: StartingPoint) -> Forecast:
    forecast = _forecast("drain", names, partial(scenarios.drain, names, batch), start)
    forecast.batch = batch
    forecast.depends_on |= {BUDGETS, QUOTAS}
    result, drained = forecast.result, set(names)
    back = [move.pod for move in result.world.moves if move.target in drained and not batch]
    stuck = {attempt.pod.uid for attempt in result.world.unplaced}
    forecast.warnings += [
        *_about(back, "tolerate the cordon, and come back to a drained node"),
        *_about(
            [pod for pod in result.waited if pod.uid not in stuck], "are down until a drained node is back"
        ),
    ]
    return forecast


def forecast_outage(names: Sequence[str], start: StartingPoint) -> Forecast:
    forecast, base = _forecast("outage", names, partial(scenarios.outage, names), start), start.view
    forecast.depends_on.add(QUOTAS)
    world, hit = forecast.result.world, [pod for pod in scenarios.movable(names, base) if not pod.terminating]
    down = Counter(pod.workload for pod in hit)
    stranded = Counter(pod.workload for pod in hit if not world.runs(pod))
    replicas = Counter(pod.workload for pod in base.table(PODS).values() if pod.node and not pod.terminating)
    forecast.damage = sorted(
        (Damage(name, replicas[name], count, stranded[name]) for name, count in down.items()),
        key=lambda each: (not each.stranded, each.down < each.replicas, -each.down, each.workload),
    )
    return forecast


def _is_suspended(workload: Workload) -> bool:
    return bool(workload.source and workload.source.spec.suspend)


def _forecast(
    subcommand: Subcommand, nodes: Sequence[str], scenario: Scenario, start: StartingPoint
) -> Forecast:
    odds = weigh(scenario, start)
    result, world = odds.result, odds.result.world
    stuck = [*world.unplaced, *world.stalled]
    causes = Causes(world.view, start.settings, len(stuck))
    gone = set(nodes if subcommand == "outage" else ())
    found = remedy(result, scenario, start, gone) if result.obstacles else None
    answer, groups, warnings = Answer.of(result.succeeds), causes.of_stuck(stuck), [*_caveats(result, start)]
    kinds = dependence.to_play(result, start.view) if start.view.unread else set()
    return Forecast(answer, subcommand, nodes, odds, causes, groups, found, warnings, depends_on=kinds)


def _caveats(result: Result, start: StartingPoint) -> Iterator[str]:
    world = result.world
    yield from _about([victim for victim, _ in world.preempted], "are preempted to make room")
    restarted = [move.pod for move in world.moves if move.source and move.pod.owner_kind == "Job"]
    yield from _about(restarted, "start their Job's work again, which counts towards its backoffLimit")
    doubts: dict[str, list[Pod]] = {}
    for attempt in world.outcomes.values():
        if attempt.node:
            for name in unchecked(attempt.pod, start.view):
                doubts.setdefault(name, []).append(attempt.pod)
    for name, pods in doubts.items():
        yield from _about(pods, f"may not fit after all, as their {name} are not checked")


def _about(pods: Sequence[Pod], what: str) -> list[str]:
    keys = list(dict.fromkeys(pod.key for pod in pods))
    return [f"These pods {what}: {listed(keys, MAX_NAMES)}"] if keys else []
