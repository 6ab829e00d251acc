"""Which changes to a stored pod's placement the API server allows, and the patch that makes one.

Whether each new value is well formed is the API server's business.
"""

from collections.abc import Iterator

from msgspec.structs import replace

from extender.model.labels import Labels
from extender.model.pod import Pod
from extender.model.selector import NodeTerm
from extender.model.spec import Spec
from extender.model.toleration import Toleration


class NotNarrowing(ValueError):
    """A change that the API server would refuse. The message says why."""


def narrowing_problem(before: Spec, after: Spec) -> str | None:
    """Why the node selector, required node affinity, tolerations and gates may not change like this."""
    return next(_problems(before, after), None)


def narrowing_patch(pod: Pod, after: Spec, annotations: Labels | None = None) -> dict[str, object]:
    """A merge patch for this version of the pod only. It names nothing but what changes, so the fields
    that our record leaves out are kept."""
    before = pod.spec
    if problem := narrowing_problem(before, after):
        raise NotNarrowing(problem)
    if after.node_affinity != before.node_affinity:
        raise NotNarrowing("a patch narrows by node selector, never by node affinity")
    spec: dict[str, object] = {}
    if added := {k: v for k, v in after.node_selector.items() if k not in before.node_selector}:
        spec["nodeSelector"] = added
    if after.tolerations != before.tolerations:
        spec["tolerations"] = [_as_written(toleration) for toleration in after.tolerations]
    if after.gates != before.gates:
        spec["schedulingGates"] = [{"name": gate} for gate in after.gates] or None
    metadata: dict[str, object] = {"resourceVersion": pod.version}
    if annotations:
        metadata["annotations"] = dict(annotations)
    return {"metadata": metadata, "spec": spec}


def _problems(before: Spec, after: Spec) -> Iterator[str]:
    for gate in after.gates:
        if gate not in before.gates:
            yield f"scheduling gate {gate} cannot be added"
    if after.tolerations[: len(before.tolerations)] != before.tolerations:
        kept = {replace(toleration, seconds=None) for toleration in after.tolerations}
        for toleration in before.tolerations:
            if replace(toleration, seconds=None) not in kept:
                yield f"the toleration of {toleration.key or 'every key'} can change only its seconds"
    if not before.gates and (
        after.node_selector != before.node_selector or after.node_affinity != before.node_affinity
    ):
        yield "node selector and node affinity cannot change once a pod has no scheduling gate"
    for key, value in before.node_selector.items():
        if after.node_selector.get(key) != value:
            yield f"node selector {key}={value} cannot be changed or removed"
    if before.node_affinity:
        yield from _affinity_problems(before.node_affinity, after.node_affinity or ())


def _affinity_problems(before: tuple[NodeTerm, ...], after: tuple[NodeTerm, ...]) -> Iterator[str]:
    if len(before) != len(after):
        yield f"required node affinity must keep its {len(before)} term(s), not have {len(after)}"
        return
    for index, (old, new) in enumerate(zip(before, after, strict=True)):
        if not (old.expressions or old.fields) and new != old:
            yield f"node affinity term {index} is empty, so matches no node, and must stay empty"
        if NodeTerm(new.expressions[: len(old.expressions)], new.fields[: len(old.fields)]) != old:
            yield f"node affinity term {index} may only have requirements appended"


def _as_written(toleration: Toleration) -> dict[str, object]:
    fields = {
        "key": toleration.key,
        "operator": toleration.operator,
        "value": toleration.value,
        "effect": toleration.effect,
        "tolerationSeconds": toleration.seconds,
    }
    return {name: value for name, value in fields.items() if value not in ("", None)}
