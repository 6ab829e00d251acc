"""`kube-extender audit`"""

import sys
from collections.abc import Iterator

import click

from extender.cli.options import Source, config_option, output_option, source_options
from extender.cli.reading import read_cluster, warn
from extender.cli.terminal import BAD, CAUTION, GOOD, Line, show, show_json
from extender.config import Settings
from extender.explain import dependence
from extender.explain.audit import Violation, audit
from extender.explain.drift import Drift, drift
from extender.scheduling.neighbours import MAX_NAMED
from extender.scheduling.rules.pod_affinity import ANTI_AFFINITY
from extender.util.text import counted, listed

MAX_OTHERS = 3


@click.command("audit")
@click.option("--fail-on-drift", is_flag=True, help="Exit 1 for drift too.")
@output_option
@source_options
@config_option
def command(fail_on_drift: bool, output: str, source: Source, settings: Settings) -> None:
    """List running pods whose required rules no longer hold.

    Checks pod affinity, pod anti-affinity and RuntimeClass node selectors. Exits 1 if any is broken.
    Also reports drift: spread, node selectors and affinity, and budgets that can never allow an eviction.
    """
    reading = read_cluster(source, settings)
    cluster = reading.cluster
    violations, drifted = audit(cluster, settings), drift(cluster, settings)
    checked = sum(pod.node in cluster.nodes and not pod.terminating for pod in cluster.pods.values())
    gaps = reading.warnings(dependence.to_audit(cluster) if cluster.unread else set())
    if output == "json":
        show_json(
            {
                "checked": checked,
                "violations": list(map(_json, violations)),
                "drift": list(map(_drift_json, drifted)),
                "warnings": gaps,
            }
        )
    else:
        show(_lines(violations, drifted, checked))
    warn(*gaps)
    sys.exit(1 if violations or (drifted and fail_on_drift) else 0)


def _drift_json(each: Drift) -> dict[str, object]:
    kind, _, name = each.subject.partition(" ")
    return {
        "kind": kind,
        "name": name,
        "rule": each.rule,
        "message": each.message,
        "pods": [pod.key for pod in each.pods],
    }


def _json(violation: Violation) -> dict[str, object]:
    return {
        "pod": violation.pod.key,
        "node": violation.pod.node,
        "rule": violation.rule,
        "message": violation.message,
        "pods": [other.key for other in violation.others],
    }


def _lines(violations: list[Violation], drifted: list[Drift], checked: int) -> Iterator[Line]:
    pods, drifts = counted(checked, "running pod"), f"There is drift in {counted(len(drifted), 'place')}"
    if violations:
        broken = len({violation.pod for violation in violations})
        yield Line(f"A required rule no longer holds for {broken:,} of {pods}.", BAD, bold=True)
        yield from (Line(), *_violations(violations))
        yield from (Line(), Line(f"{drifts}:", CAUTION, bold=True)) if drifted else ()
    elif drifted:
        yield from (Line(f"{drifts}, though pod affinity holds for {pods}.", CAUTION, bold=True), Line())
    else:
        yield Line(f"Every required rule holds for {pods}.", GOOD, bold=True)
    yield from (Line(f"{each.subject} {each.message}") for each in drifted)


def _violations(violations: list[Violation]) -> Iterator[Line]:
    for pod, rule, message, others in violations:
        yield Line(f"{pod.key} on {pod.node} {message}")
        if others:
            names = [f"{other.key} on {other.node}" for other in others]
            where = "too near" if rule == ANTI_AFFINITY else "elsewhere"
            yield Line(f"  {where}: {listed(names, MAX_OTHERS, exact=len(others) < MAX_NAMED)}")
