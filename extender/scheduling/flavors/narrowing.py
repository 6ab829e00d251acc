"""Which changes to a stored pod's placement the API server allows.

Whether each new value is well formed is the API server's business.
"""

from collections.abc import Iterator

from msgspec.structs import replace

from extender.model.selector import NodeTerm
from extender.model.spec import Spec


class NotNarrowing(ValueError):
    """A change that the API server would refuse. The message says why."""


def narrowing_problem(before: Spec, after: Spec) -> str | None:
    """Why the node selector, required node affinity, tolerations and gates may not change like this."""
    return next(_problems(before, after), None)


def check_narrowing(before: Spec, after: Spec) -> None:
    """Raises NotNarrowing unless a patch of the node selector, tolerations and gates may make this change."""
    if problem := narrowing_problem(before, after):
        raise NotNarrowing(problem)
    if after.node_affinity != before.node_affinity:
        raise NotNarrowing("a patch narrows by node selector, never by node affinity")


def _problems(before: Spec, after: Spec) -> Iterator[str]:
    for gate in sorted(set(after.gates).difference(before.gates)):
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
    old, new = (spec.node_affinity.terms if spec.node_affinity else () for spec in (before, after))
    if old:
        yield from _affinity_problems(old, new)


def _affinity_problems(before: tuple[NodeTerm, ...], after: tuple[NodeTerm, ...]) -> Iterator[str]:
    if len(before) != len(after):
        yield f"required node affinity must keep its {len(before)} term(s), not have {len(after)}"
        return
    for index, (old, new) in enumerate(zip(before, after, strict=True)):
        if not (old.expressions or old.fields) and new != old:
            yield f"node affinity term {index} is empty, so matches no node, and must stay empty"
        kept = new.expressions[: len(old.expressions)], new.fields[: len(old.fields)]
        if kept != (old.expressions, old.fields):
            yield f"node affinity term {index} may only have requirements appended"
