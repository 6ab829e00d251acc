"""Running pods whose required rules no longer hold. Kubernetes checks them only when it schedules."""

from extender.cluster.view import View
from extender.config import Settings
from extender.model.kinds import PODS
from extender.model.pod import Pod
from extender.scheduling.registry import RULES
from extender.scheduling.rule import Audited, Violation


def running_pods(view: View) -> list[Pod]:
    return [pod for pod in view.table(PODS).values() if pod.node in view.nodes and not pod.terminating]


def audit(view: View, settings: Settings, level: Audited = Audited.AS_VIOLATION) -> list[Violation]:
    """By pod. For one pod the rules about other pods, which the registry has last, come first."""
    running, rules = running_pods(view), [rule for rule in reversed(RULES) if rule.audited is level]
    found = (each for rule in rules for each in rule.audit(running, view, settings))
    return sorted(found, key=lambda violation: violation.pod.key)
