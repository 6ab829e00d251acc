"""Workloads whose replicas are all on one node, or all in one zone."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from msgspec import structs

from extender.cluster.overlay import Overlay
from extender.explain.changes import Fix, SpreadBy
from extender.explain.report.census import Census
from extender.explain.report.finding import Check, Finding, Severity
from extender.model.kinds import DEPLOYMENTS
from extender.model.node import HOSTNAME
from extender.model.pod import TEMPLATE_HASH
from extender.model.selector import IN, Requirement, Selector
from extender.model.shape import ObjectName
from extender.model.term import PodSelector, Spread
from extender.simulate import scenarios
from extender.simulate.applying import live_workload
from extender.simulate.world import StartingPoint
from extender.util.errors import BadInput

_SERVE_NOBODY = ("Pod", "Job", "CronJob", "DaemonSet", "Node")


def concentrated(census: Census, zone_key: str, start: StartingPoint) -> Iterator[Finding]:
    """`zone_key` is empty if the cluster has only one zone."""
    nodes = start.view.nodes
    for name in census.pods:
        replicas = census.replicas(name)
        if len(replicas) < 2 or name.kind in _SERVE_NOBODY:
            continue
        hosts = {pod.node for pod in replicas}
        zone = nodes[min(hosts)].labels.get(zone_key)
        in_one_zone = zone is not None and all(nodes[each].labels.get(zone_key) == zone for each in hosts)
        lead = f"has all of its {len(replicas):,} replicas"
        if len(hosts) == 1:
            finding = Finding(
                Check.OUTAGE, name, Severity.HIGH, f"{lead} on {min(hosts)}", [*hosts], nodes=[*hosts]
            )
        elif in_one_zone:
            finding = Finding(
                Check.OUTAGE, name, Severity.HIGH, f"{lead} in the zone {zone}", ["-l", f"{zone_key}={zone}"]
            )
        else:
            continue
        finding.command[:0] = ["simulate", "outage"]
        finding.zones = [zone] if zone and in_one_zone else []
        finding.find_fixes = partial(_spreading, name, zone_key if in_one_zone else HOSTNAME, census, start)
        yield finding


def _spreading(name: ObjectName, key: str, census: Census, start: StartingPoint) -> Iterator[Fix]:
    """Plays a Deployment's rollout with a soft constraint, which never keeps a pod pending."""
    if name.kind != DEPLOYMENTS.name or name.key not in start.view.table(DEPLOYMENTS):
        return
    try:
        bundle = live_workload(name, view := Overlay(start.view), restarted=True, running=census.pods[name])
    except BadInput:
        return
    [release] = bundle.releases
    if not (release.pods and release.workload.selector):
        return
    revision = Requirement(TEMPLATE_HASH, IN, (release.pods[0].labels[TEMPLATE_HASH],))
    own = Selector.of([*release.workload.selector.requirements, revision])
    constraint = Spread(PodSelector(own, (release.workload.namespace,), None, True), key, 1, 1, True, False)
    release.change_specs(lambda spec: structs.replace(spec, soft_spread=(*spec.soft_spread, constraint)))
    result = scenarios.apply(bundle, replace(start, view=view, plays=lambda _: False))
    nodes = result.world.view.nodes
    if result.succeeds and len({nodes[move.target].labels.get(key) for move in result.world.moves}) > 1:
        yield SpreadBy(key)
