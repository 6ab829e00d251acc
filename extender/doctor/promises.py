"""Settings, annotations and labels that would not do what they say."""

from collections.abc import Collection, Iterator
from difflib import get_close_matches

from extender.cluster.view import View
from extender.config import Settings
from extender.doctor.report import MAX_NAMES, Problem
from extender.doctor.stranded import some
from extender.model.kinds import FLAVORS, NAMESPACES, PODS, PRIORITY_CLASSES
from extender.model.labels import ANNOTATION_PREFIX, FLAVOR
from extender.model.membership import GROUP, GROUP_SIZE
from extender.model.pod import NOMINATION, UNSCHEDULABLE_SINCE, Pod
from extender.model.priority_class import PREEMPT_AFTER
from extender.model.selector import has_labels
from extender.model.spec import DEFAULT_SCHEDULER
from extender.scheduling.flavors.choice import look_up_flavor
from extender.scheduling.registry import RULES, rule_annotations
from extender.util.text import listed, quoted

SCHEDULE = ANNOTATION_PREFIX + "schedule"
_ANNOTATIONS = (*rule_annotations(), FLAVOR, NOMINATION, GROUP_SIZE, UNSCHEDULABLE_SINCE)


def check_other_schedulers(view: View, settings: Settings, ours: Collection[str]) -> Iterator[Problem]:
    pods = view.table(PODS).values()
    others = sorted({DEFAULT_SCHEDULER, *(pod.spec.scheduler for pod in pods)}.difference(ours))
    classes = sorted(key for key, each in view.table(PRIORITY_CLASSES).items() if each.toleration)
    harms = [f"evicts the protected pods of PriorityClass {listed(classes, MAX_NAMES)}"] * bool(classes)
    if settings.preemption.protect_non_preempting:
        harms.append("evicts the pods that protectNonPreempting protects")
    harms += ["ignores strict disruption budgets"] * (settings.preemption.disruption_budgets == "strict")
    patient = {key for key, each in view.table(PRIORITY_CLASSES).items() if each.preempt_after}
    if any(pod.spec.priority_class in patient and pod.spec.scheduler not in ours for pod in pods):
        harms.append(f"ignores {PREEMPT_AFTER}")
    if others and harms:
        yield Problem(
            "otherScheduler",
            f"Another scheduler ({listed(others, MAX_NAMES)}) does not ask us before it preempts, "
            f"so it {' and '.join(harms)}.",
            "Have every scheduler call the extender, as the kubeadm recipe does for the default one. "
            "Or give the other schedulers' pods only PriorityClasses with `preemptionPolicy: Never`.",
        )
    scheduler = settings.scheduler_names[0] if settings.scheduler_names else "NAME"
    for name in rule_annotations():
        if annotated := [p for p in pods if name in p.annotations and p.spec.scheduler not in ours]:
            yield Problem(
                "otherScheduler",
                f"Another scheduler places {some(annotated)} with {name}, and ignores that annotation.",
                f"Give them `schedulerName: {scheduler}`.",
            )


def check_flavors(view: View, settings: Settings) -> Iterator[Problem]:
    for each in settings.flavors:
        flavor = look_up_flavor(each, view)
        if flavor is None and FLAVORS not in view.unread:
            yield Problem(
                "flavor",
                f"The flavor {each.name} has no nodeLabels, and there is no ResourceFlavor of that name.",
                "Create the ResourceFlavor, or give the flavor nodeLabels.",
            )
        nodes = view.nodes.values()
        if flavor and not (each.autoscaled or any(has_labels(n.labels, flavor.node_labels) for n in nodes)):
            labels = ", ".join(map("=".join, flavor.node_labels.items()))
            yield Problem(
                "flavor",
                f"The flavor {each.name} matches no node: none has {labels}.",
                "Correct its nodeLabels, or mark it `autoscaled: true` if its pool scales from zero.",
            )


def check_annotations(view: View) -> Iterator[Problem]:
    faults: dict[tuple[str, str], list[Pod]] = {}
    for pod in (each for each in view.table(PODS).values() if each.annotations):
        for fault in _faults(pod):
            faults.setdefault(fault, []).append(pod)
    for (what, fix), pods in sorted(faults.items()):
        yield Problem("annotation", f"On {some(pods)}, {what}.", fix)
    for key, each in sorted(view.table(PRIORITY_CLASSES).items()):
        if each.warning:
            message = f"On PriorityClass {key}, {each.warning}."
            yield Problem("annotation", message, "Write a whole number in base 10.")


def _faults(pod: Pod) -> Iterator[tuple[str, str]]:
    for rule in RULES:
        yield from rule.annotation_problems(pod)
    if pod.membership and pod.membership.problem:
        yield pod.membership.problem, "Correct it, or the group stays gated."
    if pod.membership and not (pod.flavor or FLAVOR in pod.spec.gates):
        yield f"{GROUP_SIZE} has no effect", f"Add the scheduling gate {FLAVOR}."
    for name in pod.annotations.keys() - _ANNOTATIONS:
        near = get_close_matches(name, _ANNOTATIONS, 1, 0.85)
        fix = "Make it a label." if name == GROUP else f"Write {near[0]}." if near else "Remove it."
        yield f"the annotation {name} is not one that we read", fix


def check_routing(view: View, *, routed: bool | None) -> Iterator[Problem]:
    """`routed`: whether our admission policies are installed, if that is known."""
    asking = []
    for key, namespace in sorted(view.table(NAMESPACES).items()):
        for label in (SCHEDULE, FLAVOR):
            value = namespace.labels.get(label, "false")
            asking += [key] * (value == "true" and key not in asking)
            if value not in ("true", "false"):
                message = f"On namespace {key}, the label {label} is {quoted(value)}, which routes nothing."
                yield Problem("routing", message, 'Write "true", or remove the label.')
    if asking and routed is False:
        yield Problem(
            "routing",
            f"No policy routes the namespaces that are labelled for it: {listed(asking, MAX_NAMES)}.",
            "Set the chart's `routing.enabled`, or remove the labels.",
        )
