"""The result of `simulate`."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Literal, NamedTuple

from extender.cluster.ledger import Standing
from extender.explain import dependence, doubts
from extender.explain.answer import Answer, CommandResult
from extender.explain.causes import Causes, Group
from extender.explain.chance import Odds, Scenario, weigh
from extender.explain.changes import Fix
from extender.explain.doubts import MAX_NAMES, named
from extender.explain.fixes import workload_fixes
from extender.explain.outlooks import hope_for, split_by_outlook
from extender.explain.release_notes import blocking_budgets, left_to_others, warnings_about
from extender.explain.remedies import Remedy, remedy, without_room
from extender.model.kinds import BUDGETS, QUOTAS
from extender.model.node import NOT_READY
from extender.model.pod import Pod
from extender.model.shape import ObjectName
from extender.simulate import scenarios
from extender.simulate.admission.rejection import Refused
from extender.simulate.applying import Bundle
from extender.simulate.controllers.play import Play
from extender.simulate.nodes import movable
from extender.simulate.pools.growth import Outlook
from extender.simulate.pools.karpenter import paces
from extender.simulate.pools.pool import Blocker
from extender.simulate.pools.survey import blockers, unread_pools
from extender.simulate.release import Release
from extender.simulate.scenarios import Result, Upgrade
from extender.simulate.workloads.workload import Workload
from extender.simulate.world import StartingPoint
from extender.util.text import listed

Subcommand = Literal["apply", "drain", "outage"]
MOST_FIXED = 5
"""Fixes are sought for only this many workloads, since each try plays the whole input again."""


class Damage(NamedTuple):
    workload: ObjectName
    replicas: int
    down: int
    """How many replicas were on the nodes that are lost."""
    stranded: int
    """How many of the replicas that are down do not come back."""
    below_budget: Standing | None


@dataclass
class Forecast(CommandResult):
    subcommand: Subcommand
    nodes: Sequence[str]
    odds: Odds
    causes: Causes
    stuck: list[Group]
    refused: list[Refused]
    remedy: Remedy | None = None
    warnings: list[str] = field(default_factory=list)
    upgrade: Upgrade = field(default_factory=Upgrade)
    blockers: list[Blocker] = field(default_factory=list)
    """What would stop an autoscaler from draining the nodes."""
    fixes: list[tuple[Workload, Fix]] = field(default_factory=list)
    damage: list[Damage] = field(default_factory=list)
    if_deleted: Result | None = None
    """For an outage that fails with the Nodes still there: what deleting them would leave."""

    @property
    def result(self) -> Result:
        return self.odds.result


def forecast_apply(given: Bundle, start: StartingPoint) -> Forecast:
    bundle = _to_play(given)
    forecast = _forecast("apply", (), bundle, partial(scenarios.apply, bundle), start)
    if not forecast.result.obstacles:
        standings = scenarios.budgets_after(bundle, forecast.result)
        forecast.warnings += blocking_budgets(standings, forecast.result.world.view)
    return forecast


def forecast_drain(names: Sequence[str], upgrade: Upgrade, given: Bundle, start: StartingPoint) -> Forecast:
    bundle = _to_play(given)
    forecast = _forecast("drain", names, bundle, partial(scenarios.drain, names, upgrade, bundle), start)
    forecast.upgrade = upgrade
    forecast.depends_on |= {BUDGETS, QUOTAS}
    result, drained, view = forecast.result, set(names), start.view
    moves = () if upgrade.batch or upgrade.replace else result.world.moves
    back = [move.pod for move in moves if move.source and move.target in drained]
    stuck = {attempt.pod.uid for attempt in result.world.unplaced}
    forecast.warnings += [
        *_about(back, "tolerate the cordon, and come back to a drained node"),
        *_about(
            [pod for pod in result.waited if pod.uid not in stuck], "are down until a drained node is back"
        ),
    ]
    if unready := [n for n in names if view.nodes[n].has_taint(NOT_READY) and movable([n], view)]:
        forecast.doubt([f"pods may never end on a node that is not ready: {listed(unready, MAX_NAMES)}"])
    forecast.blockers = list(blockers(names, view, start.pools, start.now))
    if upgrade != Upgrade():
        forecast.warnings += paces(names, upgrade.batch or len(names), view, start.pools)
    if upgrade.surge or upgrade.replace:
        stopping = (each for each in forecast.blockers if each.stops_upgrades)
        forecast.doubt(
            f"an upgrade by {each.autoscaler} stops at {each.node}: {each.cause}" for each in stopping
        )
    return forecast


def forecast_outage(names: Sequence[str], deleted: bool, given: Bundle, start: StartingPoint) -> Forecast:
    bundle = _to_play(given)
    forecast = _forecast("outage", names, bundle, partial(scenarios.outage, names, deleted, bundle), start)
    forecast.depends_on.add(QUOTAS)
    forecast.damage = sorted(
        _damage(forecast.result),
        key=lambda each: (
            each.down < each.replicas,
            not each.below_budget,
            not each.stranded,
            -each.down,
            each.workload,
        ),
    )
    if forecast.result.reached_nodes and not (deleted or forecast.result.succeeds):
        forecast.if_deleted = scenarios.outage(names, True, bundle, start)
    return forecast


def _damage(result: Result) -> Iterator[Damage]:
    world, hit = result.world, {pod.uid for pod in result.hit}
    down = Counter(pod.workload for pod in result.hit)
    stranded = Counter(pod.workload for pod in result.hit if not world.runs(pod))
    spared = {pod.uid: pod for name in world.view.nodes for pod in world.view.residents(name).values()}
    spared |= {victim.uid: victim for victim, _ in world.preempted}
    others = Counter(pod.workload for uid, pod in spared.items() if not (uid in hit or pod.terminating))
    broken = {
        pod.workload: result.broken_budgets[pod.uid] for pod in result.hit if pod.uid in result.broken_budgets
    }
    return (Damage(name, n + others[name], n, stranded[name], broken.get(name)) for name, n in down.items())


def _to_play(given: Bundle) -> Bundle:
    """If a workload is given twice, the last one is applied."""
    latest = {(each.workload.title, each.workload.stage): each for each in given.releases}.values()
    suspended = [each for each in latest if each.workload.source and each.workload.source.spec.suspend]
    notes = [f"{each.workload.title} is suspended, and is left out" for each in suspended]
    return replace(
        given, releases=[each for each in latest if each not in suspended], notes=given.notes + notes
    )


def _forecast(
    subcommand: Subcommand, nodes: Sequence[str], bundle: Bundle, scenario: Scenario, start: StartingPoint
) -> Forecast:
    odds = weigh(scenario, start)
    result, world = odds.result, odds.result.world
    stuck = [*world.unplaced, *world.stalled]
    causes = Causes(world.view, start.settings, len(stuck))
    answer = Answer.of(result.succeeds and not bundle.refused)
    world.growth.state.look()
    outlooks = world.growth.outlooks(without_room(result) if start.pools else ())
    groups = split_by_outlook(causes.of_stuck(stuck), outlooks, {})
    forecast = Forecast(answer, subcommand, nodes, odds, causes, groups, bundle.refused)
    if result.obstacles:
        forecast.remedy = remedy(result, scenario, start, set(nodes if subcommand == "outage" else ()))
    if start.view.unread:
        forecast.depends_on = dependence.to_play(result, start.view)
    forecast.warnings += _caveats(result)
    for release in bundle.releases:
        forecast.warnings += doubts.of_release(release, warnings_about(release, start.view, start.settings))
        forecast.depends_on |= dependence.to_create(release.workload)
    forecast.warnings += bundle.notes
    if not result.reached_nodes:
        forecast.fixes += _fixes(bundle, forecast, start)
    _weigh_doubts(forecast, bundle, outlooks, start)
    return forecast


def _fixes(bundle: Bundle, forecast: Forecast, start: StartingPoint) -> Iterator[tuple[Workload, Fix]]:
    def replay(index: int, changed: Release, amended: StartingPoint) -> Play:
        releases = [*bundle.releases[:index], changed, *bundle.releases[index + 1 :]]
        return scenarios.apply(replace(bundle, releases=releases), amended).plays[index]

    failing = [(index, played) for index, played in enumerate(forecast.result.plays) if not played.finishes]
    for index, played in failing[:MOST_FIXED]:
        verdict = forecast.causes.full_verdict(played.stuck) if played.stuck else None
        for fix in workload_fixes(played, verdict, start, partial(replay, index)):
            yield played.release.workload, fix


def _weigh_doubts(
    forecast: Forecast, bundle: Bundle, outlooks: Mapping[str, Outlook], start: StartingPoint
) -> None:
    result, world = forecast.result, forecast.result.world
    if not bundle.refused and (chance := forecast.odds.doubt):
        forecast.doubt_the_no([chance])
    elif world.unplaced and not (
        bundle.refused or result.setbacks or world.stalled or result.blocked_for_good
    ):
        excuses = _excuses(result, bundle, outlooks, start)
        if all(excuses):
            forecast.doubt_the_no(excuses)
        elif all(attempt.lacks_a_node for attempt in world.unplaced):
            forecast.no_depends_on = unread_pools(start.view)
    causes = [*bundle.doubts, *doubts.about_placed(world.outcomes.values(), world.view)]
    causes += [f"Job {key} loses a pod and may fail: {why}" for key, why in world.jobs.doubts.items()]
    for played in result.plays:
        pods = [each.pod for each in played.outcomes[:1]]
        waits = (cause for pod in pods for cause in left_to_others(pod, start.view, start.settings))
        causes += doubts.of_release(played.release, [*played.release.doubts, *waits])
    if forecast.answer is Answer.NO:
        forecast.warnings += [each for each in causes if each not in forecast.warnings]
    forecast.doubt(causes)
    forecast.warnings = [each for each in forecast.warnings if each not in forecast.doubts]


def _excuses(
    result: Result, bundle: Bundle, outlooks: Mapping[str, Outlook], start: StartingPoint
) -> list[str]:
    """For each sort of pod without a node, why it may yet get one. Ends at the first that surely does not."""
    releases = {pod.uid: each for each in bundle.releases if each.doubts_if_stuck for pod in each.pods}
    found, hopes = [], dict[object, str]()
    for attempt in {each.pod.likeness: each for each in result.world.unplaced}.values():
        outlook = outlooks.get(attempt.pod.uid, Outlook())
        if hope := hope_for(attempt.pod, outlook):
            found.append(hopes.setdefault((attempt.pod.workload, outlook), hope))
        elif release := releases.get(attempt.pod.uid):
            found += doubts.of_release(release, release.doubts_if_stuck)
        else:
            found.append(doubts.about_stuck(attempt, result.world.view, start.settings, bundle.unjudged))
        if not found[-1]:
            break
    return found


def _caveats(result: Result) -> Iterator[str]:
    world = result.world
    yield from _about([victim for victim, _ in world.preempted], "are preempted to make room")
    restarted = [move.pod for move in world.moves if move.source and move.pod.owner_kind == "Job"]
    yield from _about(restarted, "start their Job's work again")


def _about(pods: Sequence[Pod], what: str) -> list[str]:
    return [f"These pods {what}: {named(pods)}"] if pods else []
