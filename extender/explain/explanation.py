"""The result of `explain` for pods and workloads."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from extender.cluster.view import View
from extender.config import Settings
from extender.explain import dependence
from extender.explain.answer import Answer, CommandResult
from extender.explain.changes import Fix
from extender.explain.fixes import workload_fixes
from extender.explain.lint import idle_terms, unknown_scheduler
from extender.explain.verdict import Verdict, judge
from extender.explain.waiting import why_not_running, why_waiting
from extender.model.pod import Pod
from extender.scheduling.flavors.choice import awaits_flavor
from extender.scheduling.live_class import runtime_of
from extender.simulate.release import Release
from extender.simulate.rollout import Play, play
from extender.simulate.scheduler import Attempt, AttemptListener
from extender.simulate.workloads import Workload
from extender.simulate.world import StartingPoint, World


@dataclass(frozen=True)
class Explanation:
    workload: Workload
    attempts: list[Attempt]
    verdicts: dict[Attempt, Verdict]
    warnings: list[str]
    stuck: Attempt | None
    runs_on: str = ""
    """The node of a pod that is already bound. It is judged as if it had to be scheduled again."""
    cause: str = ""
    """Why a pod does not run, other than that no node fits, as words to put after its name."""
    rollout: Play | None = None
    fixes: list[Fix] = field(default_factory=list)

    @property
    def fits(self) -> bool:
        """Every pod gets to run, and nobody is evicted for it."""
        return all(attempt.runs and not attempt.evicted for attempt in self.attempts)


@dataclass
class ExplainResult(CommandResult):
    explanations: list[Explanation]
    warnings: Sequence[str]
    """About the manifests as a whole."""


def explain_releases(
    releases: Sequence[Release], warnings: Sequence[str], start: StartingPoint, *, thorough: bool
) -> ExplainResult:
    explanations = [explain(release, start, thorough=thorough) for release in releases]
    result = ExplainResult(Answer.of(all(each.fits for each in explanations)), explanations, warnings)
    for release, explanation in zip(releases, explanations, strict=True):
        result.depends_on |= dependence.to_create(release.workload)
        if release.pods:
            result.depends_on |= dependence.to_place(release.pods[0], explanation.attempts, start.view)
    return result


def explain(release: Release, start: StartingPoint, *, thorough: bool) -> Explanation:
    workload, view = release.workload, start.view
    judged = _Verdicts(start.settings, thorough=thorough)
    played = _played(release, start, judged.listener)
    played.judge_the_rest()
    stuck, runs_on, cause = played.stuck, release.pods[0].node if workload.stored else "", ""
    if runs_on:
        cause = why_not_running(release.pods[0], workload.pods[0], view)
    elif workload.stored or (workload.kind == "Pod" and release.pods[0].spec.gates):
        [attempt] = played.outcomes
        cause = why_waiting(release.pods[0], view, fits=bool(judged.verdicts[attempt].scores))
    fixes = workload_fixes(played, judged.verdicts[stuck], start, _played) if stuck else ()
    warnings = warnings_about(release, view, start.settings)
    rollout = played if played.pace else None
    return Explanation(
        workload, played.outcomes, judged.verdicts, warnings, stuck, runs_on, cause, rollout, list(fixes)
    )


def warnings_about(release: Release, view: View, settings: Settings) -> list[str]:
    workload = release.workload
    warnings = list(workload.warnings)
    if workload.kind == "DaemonSet" and not workload.nodes:
        warnings.append("no node suits its node selector, node affinity and tolerations, so it has no pods")
    for pod in release.pods[:1]:
        warnings += idle_terms(workload.pods[0], view)
        if not workload.stored:
            warnings += [_skips_scheduler(pod, view)] if pod.node else unknown_scheduler(pod, view)
        if conflict := runtime_of(pod, view, settings.runtime_classes).conflict:
            warnings.append(f"{conflict}. The pod keeps its own selector")
        if awaits_flavor(pod) and not settings.flavors:
            warnings.append("it waits for a flavor, and none are configured: pass the extender's --config")
    return warnings


def _played(release: Release, start: StartingPoint, listener: AttemptListener | None = None) -> Play:
    [played] = play([release], World(start, listener, pods=len(release.pods)))
    return played


class _Verdicts:
    """Judges every node for pods as they are placed, which costs several times as much as placing them.

    Unless `thorough`, it skips the pods after the first that fit without evicting anyone.
    """

    def __init__(self, settings: Settings, *, thorough: bool) -> None:
        self._settings = settings
        self._thorough = thorough
        self._placed_one = False
        self._last: tuple[object, Verdict] | None = None
        self.verdicts: dict[Attempt, Verdict] = {}

    def listener(self, attempt: Attempt, view: View) -> None:
        if self._thorough or not self._placed_one or not attempt.runs or attempt.plan:
            question = (attempt.pod.likeness, attempt.among, view.revision)
            if self._last is None or self._last[0] != question:
                self._last = question, judge(attempt.pod, view, self._settings, attempt.plan, attempt.among)
            self.verdicts[attempt] = self._last[1]
        self._placed_one |= bool(attempt.node)


def _skips_scheduler(pod: Pod, view: View) -> str:
    if pod.node not in view.nodes:
        return f"nodeName: there is no node {pod.node}"
    return "nodeName: skips the scheduler, and with it pod affinity, spread, cordons and NoSchedule taints"
