"""The next rollout of each workload, as `explain KIND/NAME` plays it."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from extender.cluster.index.counts import summed
from extender.cluster.overlay import Overlay
from extender.cluster.view import View
from extender.explain.answer import Answer
from extender.explain.causes import obstacle
from extender.explain.explanation import Explanation, explain_releases
from extender.explain.outlooks import hope_for
from extender.explain.report.census import Census
from extender.explain.report.finding import Check, Finding, Severity
from extender.explain.report.screen import Crowd, Screen
from extender.model.kinds import CRON_JOBS, DAEMON_SETS, DEPLOYMENTS, QUOTAS, STATEFUL_SETS, AnyKind
from extender.model.pod import Pod
from extender.model.shape import ObjectName
from extender.simulate.admission.names import affinity_rejection
from extender.simulate.applying import live_workload
from extender.simulate.pools.offers import Grows
from extender.simulate.release import Inadmissible, release_of
from extender.simulate.workloads.live import live_record, live_sample
from extender.simulate.world import StartingPoint
from extender.util.errors import BadInput
from extender.util.text import counted

_SHORT: dict[AnyKind, str] = {
    DEPLOYMENTS: "deploy",
    STATEFUL_SETS: "sts",
    DAEMON_SETS: "ds",
    CRON_JOBS: "cronjob",
}
_WORDS = {kind.name: word for kind, word in _SHORT.items()}


def with_templates(view: View) -> Iterator[ObjectName]:
    for kind in _SHORT:
        yield from (
            ObjectName(kind.name, key) for key, each in view.table(kind).items() if each.replicas != 0
        )


class Rollouts:
    def __init__(self, start: StartingPoint, census: Census, screen: Screen) -> None:
        self._start, self._view, self._census, self._screen = start, start.view, census, screen
        counting = (
            quota for quota in start.view.table(QUOTAS).values() if any("count/" in n for n in quota.hard)
        )
        self._count_objects = {quota.key.partition("/")[0] for quota in counting}
        self.untried: list[ObjectName] = []
        """The dump has only a part of their templates."""

    def try_next(self, name: ObjectName) -> Finding | None:
        namespace, _, own = name.key.partition("/")
        running = [] if name.kind == CRON_JOBS.name else self._census.pods.get(name, [])
        try:
            verdict = None if self._plainly_finishes(name, running) else self._play(name, running)
        except Inadmissible as error:
            verdict = Severity.MEDIUM, str(error), None
        except BadInput:
            self.untried.append(name)
            return None
        if verdict is None:
            return None
        severity, cause, explanation = verdict
        verb = "run" if name.kind == CRON_JOBS.name else "roll out"
        lead = {Severity.UNKNOWN: f"may not {verb}", Severity.LOW: f"can {verb} only at a cost"}
        command = ["explain", f"{_WORDS[name.kind]}/{own}", "-n", namespace]
        message = f"{lead.get(severity, f'cannot {verb}')}: {cause}"
        return Finding(
            Check.ROLLOUT, name, severity, message, command, fixes=[*explanation.fixes] if explanation else []
        )

    def _plainly_finishes(self, name: ObjectName, running: list[Pod]) -> bool:
        """If all of the new pods fit beside all of the old ones, any strategy works."""
        view, screen, record = self._view, self._screen, live_record(name, self._view)
        if name.kind == DAEMON_SETS.name or name.key.partition("/")[0] in self._count_objects:
            return False
        if not (record and (live := live_sample(name, view))):
            return False
        if running and screen.needs_of_all(name) is None:
            return False
        if live.source and live.source.spec.suspend:
            return True
        release = release_of(live, view, live, again=True, running=running)
        [pod], count = release.pods, max(record.replicas or 1, len(running))
        if (
            release.rejection
            or release.doubts
            or pod.node
            or affinity_rejection(pod.spec, view.topology.release)
        ):
            return False
        if name.kind == CRON_JOBS.name and live.source and (live.source.spec.parallelism or 1) > 1:
            return False
        if live.claim_templates and count == len(running) and _asks_the_same(pod, running):
            all_needs = screen.needs_of_all(name)
        else:
            all_needs = None if live.claim_templates or not (one := screen.needs(pod, name, count)) else [one]
        crowd = Crowd(summed([pod.requests] * count), count * bool(pod.mounts))
        return (
            all_needs is not None
            and screen.quotas.would_admit(pod, count)
            and screen.finds_room(all_needs, crowd)
        )

    def _play(self, name: ObjectName, running: list[Pod]) -> tuple[Severity, str, Explanation | None] | None:
        view = Overlay(self._view)
        bundle = live_workload(name, view, restarted=True, running=running)
        if (source := bundle.releases[0].workload.source) and source.spec.suspend:
            return None
        result = explain_releases(bundle, replace(self._start, view=view), thorough=False)
        [found] = result.explanations
        if result.answer is not Answer.NO:
            return (Severity.UNKNOWN, result.doubts[0], found) if result.doubts else None
        if result.refused:
            return Severity.MEDIUM, str(result.refused[0]), found
        if found.played.awaited:
            return Severity.MEDIUM, f"its controller waits for {found.played.awaited[0].key} in vain", found
        if (stuck := found.stuck) is None:
            victims = sum(len(each.evicted) for each in found.attempts)
            return Severity.LOW, f"it evicts {counted(victims, 'pod')}", found
        if found.outlook.grows is Grows.YES:
            return None
        if hope := hope_for(stuck.pod, found.outlook):
            return Severity.UNKNOWN, hope, found
        reasons = Counter(each.summary for each in found.verdicts[stuck].reasons).most_common(2)
        nowhere = f"fits nowhere: {'; '.join(summary for summary, _ in reasons) or 'there is no node'}"
        return Severity.MEDIUM, f"a new pod {obstacle(stuck) or nowhere}", found


def _asks_the_same(new: Pod, running: list[Pod]) -> bool:
    def asks(pod: Pod) -> object:
        spec = pod.spec
        rules = (
            spec.affinity,
            spec.anti_affinity,
            spec.spread,
            spec.host_ports,
            spec.gates,
            spec.runtime_class,
        )
        return (
            spec.requests,
            spec.node_selector,
            spec.node_affinity,
            rules,
            len(pod.claims),
            len(pod.device_claims),
        )

    return all(
        asks(pod) == asks(new) and set(pod.spec.tolerations) <= set(new.spec.tolerations) for pod in running
    )
