"""The result of `explain` for pods and workloads."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from extender.cluster.view import View
from extender.config import Settings
from extender.explain import dependence, doubts
from extender.explain.answer import Answer, CommandResult
from extender.explain.chance import weigh
from extender.explain.changes import Fix
from extender.explain.fixes import workload_fixes
from extender.explain.outlooks import outlooks_on, said_of
from extender.explain.release_notes import warnings_about
from extender.explain.verdict import Verdict, judge
from extender.explain.waiting import why_not_running, why_waiting
from extender.model.autoscaler_reports import AutoscalerEvent
from extender.simulate.admission.rejection import Refused
from extender.simulate.applying import Bundle
from extender.simulate.controllers.play import Play
from extender.simulate.pools.growth import Outlook
from extender.simulate.pools.survey import last_words, unread_pools
from extender.simulate.release import Release
from extender.simulate.rollout import play
from extender.simulate.scenarios import Result
from extender.simulate.scheduler import Attempt, AttemptListener
from extender.simulate.workloads.workload import Workload
from extender.simulate.world import StartingPoint, World


@dataclass(frozen=True)
class Explanation:
    played: Play
    attempts: list[Attempt]
    verdicts: dict[Attempt, Verdict]
    warnings: list[str]
    runs_on: str = ""
    """The node of a pod that is already bound. It is judged as if it had to be scheduled again."""
    cause: str = ""
    """Why a pod does not run, other than that no node fits, as words to put after its name."""
    fixes: list[Fix] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)
    """Why it may turn out otherwise than `fits` says."""
    outlook: Outlook = field(default_factory=Outlook)
    """For the pod that is stuck."""
    said: AutoscalerEvent | None = None

    @property
    def workload(self) -> Workload:
        return self.played.release.workload

    @property
    def stuck(self) -> Attempt | None:
        return self.played.stuck

    @property
    def rollout(self) -> Play | None:
        return self.played if self.played.pace else None

    @property
    def fits(self) -> bool:
        """Every pod gets to run, and nobody is evicted for it."""
        return not self.played.awaited and all(each.runs and not each.evicted for each in self.attempts)


@dataclass
class ExplainResult(CommandResult):
    explanations: list[Explanation]
    refused: list[Refused]
    warnings: list[str]
    """About the manifests as a whole."""


def explain_releases(bundle: Bundle, start: StartingPoint, *, thorough: bool) -> ExplainResult:
    # A hook that runs twice is judged once.
    releases = [
        each for each in bundle.releases if not (each.workload.stage.is_hook and _runs_later(each, bundle))
    ]
    found = [explain(release, start, thorough=thorough, unjudged=bundle.unjudged) for release in releases]
    fails = bundle.refused or any(not (each.fits or each.doubts) for each in found)
    result = ExplainResult(Answer.of(not fails), found, bundle.refused, [*bundle.notes])
    result.doubt([*(cause for each in found for cause in each.doubts), *bundle.doubts])
    if any(each.stuck and each.stuck.lacks_a_node for each in found):
        result.mentions = unread_pools(start.view)
    result.warnings += bundle.doubts if fails else ()
    for release, explanation in zip(releases, found, strict=True):
        result.depends_on |= dependence.to_create(release.workload)
        if release.pods:
            result.depends_on |= dependence.to_place(release.pods[0], explanation.attempts, start.view)
    return result


def explain(
    release: Release, start: StartingPoint, *, thorough: bool, unjudged: Sequence[str] = ()
) -> Explanation:
    workload, view = release.workload, start.view
    judged = _Verdicts(release, start.settings, thorough=thorough)
    played = _played(release, start, judged.listener)
    unsure = _doubts(played, start, unjudged)
    nowhere = [played.stuck] if played.stuck and not (workload.stored and release.pods[0].node) else []
    outlook = next(iter(outlooks_on(played.world.view, nowhere, start).values()), Outlook())
    said = (
        said_of(release.pods[0], last_words(view)) if workload.stored and not release.pods[0].node else None
    )
    played.judge_the_rest()
    stuck, runs_on, cause = played.stuck, release.pods[0].node if workload.stored else "", ""
    if runs_on:
        cause = why_not_running(release.pods[0], workload.pods[0], view)
    elif workload.stored or (workload.kind == "Pod" and release.pods[0].spec.gates):
        [attempt] = played.outcomes
        cause = why_waiting(release.pods[0], view, fits=bool(judged.verdicts[attempt].scores))
    fixes = (
        ()
        if played.finishes
        else workload_fixes(played, judged.verdicts[stuck] if stuck else None, start, _played)
    )
    warnings = warnings_about(release, view, start.settings)
    return Explanation(
        played, played.outcomes, judged.verdicts, warnings, runs_on, cause, list(fixes), unsure, outlook, said
    )


def _runs_later(release: Release, bundle: Bundle) -> bool:
    own = release.workload
    return any(
        each.workload.title == own.title and each.workload.stage > own.stage for each in bundle.releases
    )


def _doubts(played: Play, start: StartingPoint, unjudged: Sequence[str]) -> list[str]:
    release, view, attempts = played.release, played.world.view, played.outcomes
    if played.awaited or any(each.evicted for each in attempts):
        return []
    if len(release.pods) > 1 or played.pace:
        odds = weigh(lambda amended: _as_result(_played(release, amended)), start, _as_result(played))
        if odds.doubt:
            return doubts.of_release(release, [odds.doubt])
    if stuck := played.stuck:
        excuse = doubts.about_stuck(stuck, view, start.settings, unjudged)
        return [excuse] if excuse else doubts.of_release(release, release.doubts_if_stuck)
    if release.workload.stored:
        return doubts.about_pending(release.pods, start.view)
    return [*doubts.about_placed(attempts, view), *doubts.of_release(release, release.doubts)]


def _as_result(played: Play) -> Result:
    return Result(played.world, [played])


def _played(release: Release, start: StartingPoint, listener: AttemptListener | None = None) -> Play:
    [played] = play([release], World(start, listener, pods=len(release.pods)))
    return played


class _Verdicts:
    """Judges every node for pods as they are placed, which costs several times as much as placing them.

    Unless `thorough`, it skips the pods after the first that fit without evicting anyone.
    """

    def __init__(self, release: Release, settings: Settings, *, thorough: bool) -> None:
        self._own = {pod.uid for pod in release.pods}
        self._settings = settings
        self._thorough = thorough
        self._placed_one = False
        self._last: tuple[object, Verdict] | None = None
        self.verdicts: dict[Attempt, Verdict] = {}

    def listener(self, attempt: Attempt, view: View) -> None:
        if attempt.pod.uid not in self._own:
            return
        if self._thorough or not self._placed_one or not attempt.runs or attempt.plan:
            question = (attempt.pod.likeness, attempt.among, view.revision)
            if self._last is None or self._last[0] != question:
                self._last = question, judge(attempt.pod, view, self._settings, attempt.plan, attempt.among)
            self.verdicts[attempt] = self._last[1]
        self._placed_one |= bool(attempt.node)
