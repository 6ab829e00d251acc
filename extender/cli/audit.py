"""`kube-extender audit`"""

import sys
from collections.abc import Iterator

import click

from extender.cli.options import Source, config_option, output_option, source_options
from extender.cli.reading import read_cluster, warn
from extender.cli.terminal import BAD, GOOD, Line, counted, listed, show, show_json
from extender.config import Settings
from extender.explain import dependence
from extender.explain.audit import Violation, audit
from extender.scheduling.neighbours import MAX_NAMED
from extender.scheduling.rules.pod_affinity import ANTI_AFFINITY

MAX_OTHERS = 3


@click.command("audit")
@output_option
@source_options
@config_option
def command(output: str, source: Source, settings: Settings) -> None:
    """List running pods whose required rules no longer hold.

    Checks pod affinity, pod anti-affinity and RuntimeClass node selectors. Exits 1 if any is broken.
    """
    reading = read_cluster(source, settings)
    cluster = reading.cluster
    violations = audit(cluster, settings)
    checked = sum(pod.node in cluster.nodes and not pod.terminating for pod in cluster.pods.values())
    gap = reading.gap(dependence.to_audit(cluster)) if cluster.unread else None
    if output == "json":
        show_json(
            {"checked": checked, "violations": list(map(_json, violations)), "warnings": [gap] if gap else []}
        )
    else:
        show(_lines(violations, checked))
    if gap:
        warn(gap)
    sys.exit(1 if violations else 0)


def _json(violation: Violation) -> dict[str, object]:
    return {
        "pod": violation.pod.key,
        "node": violation.pod.node,
        "rule": violation.rule,
        "message": violation.message,
        "pods": [other.key for other in violation.others],
    }


def _lines(violations: list[Violation], checked: int) -> Iterator[Line]:
    pods = counted(checked, "running pod")
    if not violations:
        yield Line(f"Every required rule holds for {pods}.", GOOD, bold=True)
        return
    broken = len({violation.pod for violation in violations})
    yield Line(f"A required rule no longer holds for {broken:,} of {pods}.", BAD, bold=True)
    yield Line()
    for pod, rule, message, others in violations:
        yield Line(f"{pod.key} on {pod.node} {message}")
        if others:
            names = [f"{other.key} on {other.node}" for other in others]
            where = "too near" if rule == ANTI_AFFINITY else "elsewhere"
            yield Line(f"  {where}: {listed(names, MAX_OTHERS, exact=len(others) < MAX_NAMED)}")
