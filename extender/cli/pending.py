"""`kube-extender explain --pending`, and groups of pods as `simulate` shows them too."""

import time
from collections.abc import Iterator, Sequence

from extender.cli.explain_json import Json, rejected_json
from extender.cli.progress import counting
from extender.cli.reading import Reading, warn
from extender.cli.terminal import BAD, CAUTION, GOOD, Line, show, show_json
from extender.cli.verdict_text import MAX_NAMES, reason_lines
from extender.config import Settings
from extender.explain import dependence
from extender.explain.causes import Causes, Group, obstacle
from extender.model.kinds import PODS
from extender.simulate.scheduler import Attempt
from extender.util.text import counted, listed

GROUPS_WITH_REASONS = 8


def explain_pending(reading: Reading, namespace: str | None, settings: Settings, output: str) -> int:
    """Returns the exit status."""
    cluster = reading.cluster
    everyone = [pod for pod in cluster.pending() if not pod.terminating]
    pods = [pod for pod in everyone if namespace in (None, pod.namespace)]
    causes = Causes(cluster, settings, len(pods))
    with counting("Judging") as tick:
        groups = causes.of_pending(pods, time.time(), tick)
    unlike = {pod.likeness: pod for pod in pods}.values()
    gaps = reading.warnings({PODS}.union(*(dependence.to_place(pod, (), cluster) for pod in unlike)))
    if output == "json":
        show_json(
            {
                "groups": [_group(group) for group in groups],
                "pods": pods_json(groups, causes),
                "listsEveryNode": causes.lists_every_node,
                "warnings": gaps,
            }
        )
    else:
        show([_headline(groups, namespace), *group_lines(groups, causes)])
        if elsewhere := len(everyone) - len(pods):
            show(
                [
                    Line(),
                    Line(
                        f"Other namespaces have {counted(elsewhere, 'pending pod')}; -A shows all.", CAUTION
                    ),
                ]
            )
    warn(*gaps)
    return 0 if all(group.fits for group in groups) else 1


def group_lines(groups: Sequence[Group], causes: Causes) -> Iterator[Line]:
    for index, group in enumerate(groups):
        first, keys = group.outcomes[0], [outcome.pod.key for outcome in group.outcomes]
        yield Line()
        if len(keys) == 1:
            yield Line(f"{keys[0]} {group.cause}", bold=True)
        else:
            yield Line(f"Each of {counted(len(keys), 'pod')} {group.cause}", bold=True)
            yield Line(f"  {listed(keys, MAX_NAMES)}")
        if index < GROUPS_WITH_REASONS and not (group.fits or obstacle(first)):
            if len(keys) > 1:
                yield Line(f"  For {keys[0]}:")
            yield from (Line(f"  {line.text}") for line in reason_lines(causes.whole(first)))


def pods_json(groups: Sequence[Group], causes: Causes) -> list[Json]:
    def entry(outcome: Attempt, cause: str) -> Json:
        verdict = causes.brief(outcome)
        return {
            "pod": outcome.pod.key,
            "cause": cause,
            "feasible": sorted(verdict.scores),
            "unchecked": verdict.unchecked,
            "rejected": rejected_json(verdict),
        }

    return [entry(outcome, group.cause) for group in groups for outcome in group.outcomes]


def _group(group: Group) -> Json:
    return {"cause": group.cause, "fits": group.fits, "pods": [outcome.pod.key for outcome in group.outcomes]}


def _headline(groups: Sequence[Group], namespace: str | None) -> Line:
    where = f" in {namespace}" if namespace else ""
    if not groups:
        return Line(f"No pod is pending{where}.", GOOD, bold=True)
    pods = sum(len(group.outcomes) for group in groups)
    stuck = [group.outcomes for group in groups if not group.fits]
    gated = sum(len(outcomes) for outcomes in stuck if obstacle(outcomes[0]))
    nowhere = sum(map(len, stuck)) - gated
    text = f"{counted(pods, 'pending pod')}{where}, for {counted(len(groups), 'cause')}."
    if nowhere:
        text += f" There is no node for {nowhere:,}."
    if gated:
        text += f" There is no flavor for {gated:,}."
    return Line(text, BAD if stuck else CAUTION, bold=True)
