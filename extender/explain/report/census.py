"""The cluster's pods by workload."""

import re

from extender.cluster.view import View
from extender.config import Settings
from extender.model.kinds import CRON_JOBS, PODS
from extender.model.pod import Pod
from extender.model.shape import ObjectName
from extender.model.term import PodSelector
from extender.scheduling.rule import Cycle
from extender.scheduling.spreading import constraints_of

_RUN_OF_A_CRON_JOB = re.compile(r"-\d{8,}$")


class Census:
    def __init__(self, view: View, settings: Settings) -> None:
        self._view, self._settings = view, settings
        self.pods: dict[ObjectName, list[Pod]] = {}
        self._names: dict[tuple[str, str, int], ObjectName] = {}
        for pod in view.table(PODS).values():
            self.pods.setdefault(self.workload_of(pod), []).append(pod)
        self._selected: dict[PodSelector, set[ObjectName]] = {}
        self.entangled = set[ObjectName]()
        """Those whose required rules count another workload's pods, and those others."""
        for name, pods in self.pods.items():
            for pod in {pod.spec: pod for pod in pods}.values():
                if others := self.counted_by(pod) - {name}:
                    self.entangled |= {name, *others}

    def counted_by(self, pod: Pod) -> set[ObjectName]:
        """The workloads whose pods count in its required rules."""
        selectors = [term.selector for term in (*pod.spec.affinity, *pod.spec.anti_affinity)]
        selectors += [
            each.selector for each in constraints_of(Cycle(pod, self._view, self._settings), hard=True)
        ]
        for selector in (each for each in selectors if each not in self._selected):
            self._selected[selector] = set(map(self.workload_of, self._view.matches.matching((selector,))))
        return set[ObjectName]().union(*map(self._selected.__getitem__, selectors))

    def workload_of(self, pod: Pod) -> ObjectName:
        """Each run of a CronJob has another name, so its pods count as the CronJob's."""
        if not pod.owner:
            return pod.workload
        if (name := self._names.get(key := (pod.namespace, pod.owner, id(pod.labels)))) is None:
            name = pod.workload
            stem, runs = _RUN_OF_A_CRON_JOB.subn("", name.key) if name.kind == "Job" else ("", 0)
            self._names[key] = name = ObjectName(CRON_JOBS.name, stem) if runs else name
        return name

    def replicas(self, name: ObjectName) -> list[Pod]:
        """Those that have a node, and are not ending."""
        return [
            pod for pod in self.pods.get(name, ()) if pod.node in self._view.nodes and not pod.terminating
        ]
