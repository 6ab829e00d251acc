"""Manifests put next to the cluster: all of their objects but the pods, which the controllers then make."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from msgspec import structs

from extender.cluster.overlay import Overlay
from extender.cluster.view import View
from extender.model.claim import RawClaim
from extender.model.device_claim import ClaimTemplate, DeviceClaim
from extender.model.kinds import (
    BUDGETS,
    CONTROLLERS,
    DEVICE_CLAIMS,
    JOBS,
    NODE_POOLS,
    QUOTAS,
    STATEFUL_SETS,
    AnyKind,
    Record,
)
from extender.model.owner import Job, StatefulSet
from extender.model.pod import Pod
from extender.model.shape import ObjectName
from extender.simulate.admission.admin_access import admin_rejection
from extender.simulate.admission.object_counts import Counted, count_excesses
from extender.simulate.admission.rejection import Refused
from extender.simulate.admission.updates import update_rejection
from extender.simulate.claims import add_claims
from extender.simulate.release import Release, at_present_size, release_of, sized_for
from extender.simulate.workloads import argo_rollout
from extender.simulate.workloads.argo_rollout import RawRollout
from extender.simulate.workloads.built_in import workload_from
from extender.simulate.workloads.hooks import Stage
from extender.simulate.workloads.live import live_sample, live_source
from extender.simulate.workloads.workload import Workload
from extender.util.codec import dump_structs
from extender.util.errors import BadInput


@dataclass
class Manifests:
    workloads: list[Workload] = field(default_factory=list)
    referring: list[tuple[RawRollout, Stage]] = field(default_factory=list)
    """Those that take their template from another workload."""
    supporting: list[tuple[AnyKind, Record]] = field(default_factory=list)
    """What the pods may refer to, and would be created with them."""
    claims: list[RawClaim] = field(default_factory=list)
    """Likewise, but their namespace and class may be left to defaults."""
    policies: list[tuple[AnyKind, Any]] = field(default_factory=list)
    """Shapes, as their namespace may be left to the default. They take the place of the cluster's."""
    counted: list[Counted] = field(default_factory=list)
    """The keys of those without a namespace begin with the slash."""
    unjudged: list[str] = field(default_factory=list)
    """`Kind name` of the other objects that seem to make pods."""
    never_run: list[str] = field(default_factory=list)
    """`Kind name` of the hooks that a release does not run."""


@dataclass
class Bundle:
    """What is applied together."""

    releases: list[Release] = field(default_factory=list)
    refused: list[Refused] = field(default_factory=list)
    budgets: list[str] = field(default_factory=list)
    """The keys of those that it brings."""
    unjudged: list[str] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def apply_objects(manifests: Manifests, namespace: str, view: Overlay, *, scales: bool = True) -> Bundle:
    """`namespace` is for the manifests that name none. Unless it `scales`, replica counts stay."""
    bundle = Bundle(unjudged=[*manifests.unjudged])
    bundle.notes = [
        f"{each} is a hook that a release does not run, and is left out" for each in manifests.never_run
    ]
    for kind, record in manifests.supporting:
        if record.key not in view.table(kind):
            view.put(record)
            if kind.essential:  # one volume in a manifest says nothing of the cluster's others
                view.set_read(kind, True)
    before = _put_policies(manifests, namespace, view, bundle)
    given = [*manifests.workloads, *_referring(manifests, namespace, view, bundle)]
    workloads = [sized_for(workload, namespace, view) for workload in given]
    workloads = workloads if scales else [at_present_size(each, view) for each in workloads]
    bundle.refused += add_claims(manifests.claims, workloads, namespace, view)
    for workload in workloads:
        live = None if workload.stage.is_hook else live_sample(workload.subject, view)
        if rejection := live and update_rejection(workload, live):
            bundle.refused.append(Refused(workload.subject, rejection))
        bundle.releases.append(release_of(workload, view, live))
    _count(manifests, namespace, view, bundle, before)
    refused = {each.subject for each in bundle.refused}
    bundle.releases = [each for each in bundle.releases if each.workload.subject not in refused]
    _doubt_install_hooks(bundle.releases)
    for release in bundle.releases:
        _put_controller(release, view)
    bundle.doubts += [f"{each} seems to make pods, and we cannot judge its kind" for each in bundle.unjudged]
    return bundle


def live_workload(
    subject: ObjectName, view: Overlay, *, restarted: bool, running: Sequence[Pod] | None = None
) -> Bundle:
    """As it is, or its next rollout, as `kubectl rollout restart` would begin it."""
    record = view.table(CONTROLLERS[subject.kind])[subject.key]
    try:
        workload = sized_for(workload_from(subject.kind, live_source(subject, record)), "", view)
    except BadInput as error:
        raise BadInput(f"{subject}: {error}") from error
    bundle = Bundle(refused=add_claims((), [workload], "", view))
    live = live_sample(subject, view)
    workload = replace(workload, fingerprint=live.fingerprint) if live else workload
    bundle.releases.append(release_of(workload, view, live, again=restarted, running=running))
    _count(Manifests(), "", view, bundle, set())
    _put_controller(bundle.releases[0], view)
    return bundle


def _put_controller(release: Release, view: Overlay) -> None:
    """The object that owns its pods, so far as what-ifs ask about it."""
    workload = release.workload
    if made := workload.pod_set():
        known = view.table(STATEFUL_SETS).get(made.key) if isinstance(made, StatefulSet) else None
        view.put(structs.replace(known, replicas=made.replicas) if known else made)
    elif release.pods and release.pods[0].owner_kind == "Job" and workload.source and not release.idle:
        view.put(Job(release.pods[0].workload.key, None, written=dump_structs(workload.source.spec)))


def _put_policies(manifests: Manifests, namespace: str, view: Overlay, bundle: Bundle) -> set[ObjectName]:
    """Returns those that are new."""
    new = set()
    for kind, raw in manifests.policies:
        metadata = structs.replace(raw.metadata, namespace=raw.metadata.namespace or namespace)
        record = kind.parse(structs.replace(raw, metadata=metadata))
        if (live := view.table(kind).get(record.key)) is None:
            new.add(ObjectName(kind.name, record.key))
        elif kind is DEVICE_CLAIMS:  # it cannot be changed
            continue
        elif kind in (QUOTAS, NODE_POOLS):
            record = structs.replace(record, used=live.used)
        elif kind is BUDGETS:
            record = structs.replace(
                record, allowed=live.allowed, healthy=live.healthy, disrupted=live.disrupted
            )
        if isinstance(record, DeviceClaim | ClaimTemplate) and (rejection := admin_rejection(record, view)):
            bundle.refused.append(Refused(ObjectName(kind.name, record.key), rejection))
        view.put(record)
        bundle.budgets += [record.key] * (kind is BUDGETS)
    return new


def _referring(manifests: Manifests, namespace: str, view: View, bundle: Bundle) -> Iterator[Workload]:
    given = {each.placed_in(namespace).subject: each for each in manifests.workloads if manifests.referring}
    for raw, stage in manifests.referring:
        reference = raw.spec.workload_ref
        subject = reference and ObjectName(
            reference.kind, f"{raw.metadata.namespace or namespace}/{reference.name}"
        )
        target = subject and (given.get(subject) or live_sample(subject, view))
        if target and target.source:
            yield from (
                replace(each, stage=stage) for each in argo_rollout.workloads(raw, target.source.spec)
            )
        else:
            bundle.doubts.append(
                f"{raw.kind} {raw.metadata.name} takes its template from {subject}, which we cannot find"
            )


def _count(manifests: Manifests, namespace: str, view: View, bundle: Bundle, new: set[ObjectName]) -> None:
    counted = {}
    for each in manifests.counted:
        subject = (
            each.subject._replace(key=f"{namespace}{each.subject.key}")
            if each.subject.key[0] == "/"
            else each.subject
        )
        counted[subject, each.kind] = each._replace(subject=subject, is_new=subject in new)
    for workload in (each.workload for each in bundle.releases if not (each.idle or each.updated)):
        made = {"StatefulSet": "ControllerRevision", "DaemonSet": "ControllerRevision", "CronJob": "Job"}
        if kind := "ReplicaSet" if workload.revision_label else made.get(workload.kind):
            group = "batch" if kind == JOBS.name else "apps"
            counted[workload.subject, kind] = Counted(workload.subject, kind, group, is_new=True)
    for refused, certain in count_excesses(list(counted.values()), view):
        if certain:
            bundle.refused.append(refused)
        else:
            bundle.doubts.append(f"we do not read which objects exist, and {refused.rejection}")


def _doubt_install_hooks(releases: list[Release]) -> None:
    if any(each.running for each in releases if not each.workload.stage.is_hook):
        for release in (each for each in releases if each.workload.stage.install_only):
            release.doubts_if_stuck.append(
                "it is an install hook, which Helm skips in an upgrade and Argo CD does not"
            )
