"""Whether a node will come for the pods that fit nowhere, by our reckoning and by the autoscaler's."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from extender.cluster.overlay import Overlay
from extender.cluster.view import View
from extender.explain.causes import Group
from extender.model.autoscaler_reports import WILL_NOT_GROW, AutoscalerEvent
from extender.model.pod import Pod
from extender.simulate.pools.growth import Growth, Outlook
from extender.simulate.pools.offers import Grows
from extender.simulate.pools.survey import last_words
from extender.simulate.scheduler import Attempt
from extender.simulate.world import StartingPoint


def outlooks_on(view: View, attempts: Sequence[Attempt], start: StartingPoint) -> dict[str, Outlook]:
    """By UID. `view` is the start's, or a what-if on it."""
    growth = Growth(start.pools, start.view, Overlay(view), start.settings)
    outlooks = growth.outlooks(each.pod for each in attempts if each.lacks_a_node and start.pools)
    words = last_words(start.view)
    for pod in (each.pod for each in attempts if each.pod.uid in outlooks):
        if (said := said_of(pod, words)) and said.reason in WILL_NOT_GROW:
            outlooks[pod.uid] = _contradicted(outlooks[pod.uid], said)
    return outlooks


def said_of(pod: Pod, words: Mapping[str, AutoscalerEvent]) -> AutoscalerEvent | None:
    """A StatefulSet's earlier pod had the same name."""
    said = words.get(pod.key)
    return said if said and said.uid in ("", pod.uid) else None


def split_by_outlook(
    groups: Sequence[Group], outlooks: Mapping[str, Outlook], words: Mapping[str, AutoscalerEvent]
) -> list[Group]:
    split: dict[tuple[int, Outlook], Group] = {}
    for index, group in enumerate(groups):
        for attempt in group.attempts:
            outlook = outlooks.get(attempt.pod.uid, Outlook())
            part = split.setdefault((index, outlook), replace(group, attempts=[], outlook=outlook))
            part.attempts.append(attempt)
            part.said = part.said or said_of(attempt.pod, words)
    return list(split.values())


def hope_for(pod: Pod, outlook: Outlook) -> str:
    """As a cause for "cannot tell". Empty if no pool may grow."""
    best = outlook.best
    if best is None or best.grows is Grows.NO:
        return ""
    return f"the pool {best.pool} may add a node for {pod.key}: {best.cause}"


def _contradicted(outlook: Outlook, said: AutoscalerEvent) -> Outlook:
    return Outlook(
        tuple(
            each._replace(
                grows=Grows.MAYBE, cause=f"by our rules {each.cause}, but it has said that it will not"
            )
            if each.grows is Grows.YES and each.autoscaler == said.autoscaler
            else each
            for each in outlook.verdicts
        )
    )
