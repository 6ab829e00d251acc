"""The result of `explain --pending`."""

from dataclasses import dataclass
from itertools import takewhile

from extender.explain import dependence, doubts
from extender.explain.answer import Answer, CommandResult
from extender.explain.causes import Causes, Group
from extender.explain.outlooks import outlooks_on, split_by_outlook
from extender.model.kinds import PODS
from extender.scheduling.devices.needs import like_its_siblings
from extender.simulate.pools.survey import last_words, unread_pools
from extender.simulate.world import StartingPoint


@dataclass
class PendingResult(CommandResult):
    groups: list[Group]
    causes: Causes
    namespace: str | None
    elsewhere: int
    """How many pods are pending in other namespaces."""


def explain_pending(namespace: str | None, start: StartingPoint) -> PendingResult:
    everyone = [pod for pod in start.view.pending() if not pod.terminating]
    pods = [like_its_siblings(pod, start.view) for pod in everyone if namespace in (None, pod.namespace)]
    causes = Causes(start.view, start.settings, len(pods))
    groups = causes.of_pending(pods, start.now, start.on_attempt)
    nowhere = [attempt for group in groups if not group.fits for attempt in group.attempts]
    groups = split_by_outlook(groups, outlooks_on(start.view, nowhere, start), last_words(start.view))
    unlike = {pod.likeness: pod for pod in pods}.values()
    kinds = {PODS}.union(*(dependence.to_place(pod, (), start.view) for pod in unlike))
    result = PendingResult(Answer.YES, groups, causes, namespace, len(everyone) - len(pods), depends_on=kinds)
    result.mentions = unread_pools(start.view) if nowhere else set()
    stuck = [group.attempts[0] for group in groups if not group.fits]
    excuses = list(takewhile(bool, (doubts.about_stuck(each, start.view, start.settings) for each in stuck)))
    if len(excuses) < len(stuck):
        result.answer = Answer.NO
    result.doubt(excuses)
    for group in (each for each in groups if each.fits):
        if unsure := doubts.about_pending([attempt.pod for attempt in group.attempts], start.view):
            group.is_sure = False
            result.doubt(unsure)
    return result
