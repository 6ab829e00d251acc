"""The workloads that a cluster already has."""

from dataclasses import replace
from typing import Any

from extender.cluster.view import View
from extender.model.kinds import CONTROLLERS
from extender.model.owner import Controller
from extender.model.shape import ObjectName
from extender.simulate.workloads.built_in import template_in, workload_from
from extender.simulate.workloads.shapes import (
    RawCronJob,
    RawCronJobSpec,
    RawManifestMetadata,
    RawWorkload,
    RawWorkloadSpec,
)
from extender.simulate.workloads.template import fingerprint
from extender.simulate.workloads.workload import Workload
from extender.util.errors import BadInput


def live_record(subject: ObjectName, view: View) -> Controller | None:
    kind = CONTROLLERS.get(subject.kind)
    return view.table(kind).get(subject.key) if kind else None


def live_source(subject: ObjectName, record: Controller) -> RawWorkload:
    namespace, _, name = subject.key.partition("/")
    metadata = RawManifestMetadata(name, namespace)
    if subject.kind == "CronJob":
        return RawCronJob(metadata, record.spec(RawCronJobSpec)).as_workload()
    return RawWorkload(metadata, record.spec(RawWorkloadSpec))


def live_sample(subject: ObjectName, view: View, ordinal: int = 0) -> Workload | None:
    """The live workload with just one of its pods. None if the dump lacks it, or has only a part of it."""
    if (record := live_record(subject, view)) is None:
        return None
    try:
        raw = live_source(subject, record)
        whole = workload_from(subject.kind, raw, only=ordinal)
    except BadInput:
        return None
    template = template_in(subject.kind, record.spec(dict[str, Any]))
    return replace(whole.placed_in(""), fingerprint=fingerprint(template))
