"""What the custom kinds with several pod templates share. Each template becomes one `Workload`."""

from collections.abc import Iterable
from typing import NamedTuple

from msgspec.structs import replace

from extender.model.labels import Labels
from extender.model.pod import RawPod
from extender.model.selector import IN, RawRequirement, RawSelector, Requirement, Selector
from extender.model.shape import RawMetadata, RawOwner, Shape
from extender.model.spec import RawAffinity, RawPodAffinity, RawSpec
from extender.model.term import RawTerm
from extender.simulate.workloads.shapes import RawManifestMetadata, RawTemplate
from extender.simulate.workloads.workload import Workload


class RawCustom(Shape):
    api_version: str
    kind: str
    metadata: RawManifestMetadata


class Member(NamedTuple):
    name: str
    labels: Labels
    """Those that differ between the pods of a part."""


def part_of(
    whole: RawCustom, part: str, template: RawTemplate, labels: Labels, members: Iterable[Member]
) -> Workload:
    """`labels` are on every pod of this part, and on no other."""
    namespace, name = whole.metadata.namespace or "", whole.metadata.own_name()
    owners = [RawOwner(whole.api_version, whole.kind, name, controller=True)]
    common = RawMetadata(
        namespace=namespace, annotations=template.metadata.annotations, owner_references=owners
    )
    shared = {**(template.metadata.labels or {}), **labels}
    pods = [
        RawPod(replace(common, name=each.name, labels={**shared, **each.labels}), template.spec)
        for each in members
    ]
    selector = Selector.of(Requirement(key, IN, (value,)) for key, value in labels.items())
    return Workload(whole.kind, namespace, name, pods, selector, part=part)


def with_terms(
    template: RawTemplate, near: Iterable[RawTerm] = (), apart: Iterable[RawTerm] = ()
) -> RawTemplate:
    def extended(side: RawPodAffinity | None, terms: Iterable[RawTerm]) -> RawPodAffinity:
        side = side or RawPodAffinity()
        return replace(side, required=[*(side.required or ()), *terms])

    own = template.spec.affinity or RawAffinity()
    both = RawAffinity(
        own.node_affinity, extended(own.pod_affinity, near), extended(own.pod_anti_affinity, apart)
    )
    spec: RawSpec = replace(template.spec, affinity=both)
    return replace(template, spec=spec)


def with_own_domain(template: RawTemplate, topology: str | None, label: str) -> RawTemplate:
    """Pods with one value of the label share a domain, which those with another value stay out of."""
    if not topology:
        return template
    labelled = RawSelector(match_expressions=[RawRequirement(label, "Exists")])
    near = RawTerm(topology, RawSelector(), match_label_keys=[label])
    return with_terms(template, [near], [RawTerm(topology, labelled, mismatch_label_keys=[label])])
