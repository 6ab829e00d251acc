"""Warnings about rules that are valid and do not do what they seem to."""

from collections.abc import Iterator

from extender.cluster.view import View
from extender.model.kinds import PODS
from extender.model.labels import Labels
from extender.model.pod import Pod, RawPod
from extender.model.spec import DEFAULT_SCHEDULER, PREFERRED, REQUIRED
from extender.model.term import RawSpread, RawTerm
from extender.simulate.admission.defaults import selecting_terms


def idle_terms(raw: RawPod, view: View) -> Iterator[str]:
    for path, term in selecting_terms(raw.spec):
        name = path.removeprefix("spec.").removeprefix("affinity.").removesuffix(".podAffinityTerm")
        name = name.replace(REQUIRED, "required").replace(PREFERRED, "preferred")
        for problem in _problems(term, raw.metadata.labels or {}, view):
            yield f"{name}: {problem}"


def unknown_scheduler(pod: Pod, view: View) -> Iterator[str]:
    name = pod.spec.scheduler
    placed = (other.spec.scheduler for other in view.table(PODS).values() if other.node)
    if name != DEFAULT_SCHEDULER and not pod.node and name not in placed:
        yield f"schedulerName: no running pod names {name}. Unless that scheduler runs, nothing places it"


def _problems(term: RawTerm | RawSpread, labels: Labels, view: View) -> Iterator[str]:
    selector = term.label_selector
    if selector is None:
        yield "has no labelSelector, so it selects no pods"
    elif isinstance(term, RawSpread) and not (
        selector.match_labels or selector.match_expressions or labels.keys() & (term.match_label_keys or ())
    ):
        yield "has an empty labelSelector, so it counts no pods"
    mismatch = term.mismatch_label_keys if isinstance(term, RawTerm) else None
    for field, keys in (("matchLabelKeys", term.match_label_keys), ("mismatchLabelKeys", mismatch)):
        for key in keys or ():
            if key not in labels:
                yield f"the pod has no label {key}, so that entry of {field} is skipped"
    if not view.topology.domains(term.topology_key or ""):
        yield f"no node has the topology key {term.topology_key}"
