"""Finds installations, and checks their Lease and their scheduler's version."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise

from extender.config import Settings
from extender.doctor.report import Problem
from extender.doctor.scheduler_file import RawConfiguration, read_configuration
from extender.doctor.survey import (
    CONFIG_MAPS,
    DEPLOYMENTS,
    LEASES,
    STATIC_PODS,
    Named,
    RawLease,
    RawPodSpec,
    RawProgram,
    Survey,
)
from extender.files.settings import read_settings
from extender.model.node import MinorVersion, release_of
from extender.model.shape import seconds
from extender.model.spec import DEFAULT_SCHEDULER
from extender.util.errors import BadInput

CLOCK_SLACK = 30.0
"""Our clock may differ from that of a Lease's holder."""


@dataclass
class Installation:
    title: str
    namespace: str
    user: str
    lease: str
    """`namespace/name` of the Lease that the extender follows, or empty."""
    scheduler_image: str
    settings: Settings | None = None
    configuration: RawConfiguration | None = None
    faults: list[Problem] = field(default_factory=list)

    @property
    def scheduler_names(self) -> list[str]:
        name = self.lease.partition("/")[2]
        if self.settings:
            return self.settings.scheduler_names
        return [DEFAULT_SCHEDULER if name in ("", "kube-scheduler") else name]


def find_installations(survey: Survey) -> list[Installation]:
    """Finds the chart and the plain manifests by their label, and the kubeadm recipe by its sidecar."""
    deployments, pods = survey.table(DEPLOYMENTS).values(), survey.table(STATIC_PODS).values()
    found = [_installation("Deployment", each, each.spec.template.spec, survey) for each in deployments]
    found += [_installation("Pod", each, each.spec, survey, "system:kube-scheduler") for each in pods]
    return [each for each in found if each]


def _installation(
    kind: str, owner: Named, spec: RawPodSpec, survey: Survey, user: str = ""
) -> Installation | None:
    namespace = owner.metadata.namespace or "default"
    programs = [*(spec.init_containers or ()), *(spec.containers or ())]
    extender = next((each for each in programs if each.name == "extender" and "serve" in _words(each)), None)
    if extender is None:
        return None
    flags = dict(pairwise(part for word in _words(extender) for part in word.split("=", 1)))
    found = Installation(
        f"{kind} {owner.key}",
        namespace,
        user or f"system:serviceaccount:{namespace}:{spec.service_account_name or 'default'}",
        flags.get("--leader-lease", ""),
        next((each.image for each in programs if each.name.endswith("scheduler")), ""),
    )
    for volume in spec.volumes or ():
        files = volume.config_map and survey.table(CONFIG_MAPS).get(f"{namespace}/{volume.config_map.name}")
        if files:
            _read_files(found, files.key, files.data or {})
    return found


def _words(program: RawProgram) -> list[str]:
    return [*(program.command or ()), *(program.args or ())]


def _read_files(found: Installation, key: str, files: dict[str, str]) -> None:
    for name, text in files.items():
        try:
            if name == "extender.yaml":
                found.settings = read_settings(text.encode())
            elif name == "scheduler.yaml":
                found.configuration = read_configuration(text.encode())
        except BadInput as error:
            fix = "Correct the chart's values and run `helm upgrade`. Until then its pods cannot start."
            found.faults.append(Problem("configuration", f"{name} in ConfigMap {key}: {error}", fix))


def is_held(lease: RawLease, now: float) -> bool:
    spec = lease.spec
    ends = (seconds(spec.renew_time) or 0) + (spec.lease_duration_seconds or 0)
    return bool(spec.holder_identity) and now < ends + CLOCK_SLACK


def check_lease(installation: Installation, survey: Survey, now: float) -> Iterator[Problem]:
    lease = survey.table(LEASES).get(installation.lease)
    if installation.lease and not (lease and is_held(lease, now)):
        state = "is held by nobody, or has not been renewed" if lease else "does not exist"
        yield Problem(
            "lease",
            f"The Lease {installation.lease} {state}, so {installation.title} is placing no pods.",
            f"See why its pods are not ready: kubectl describe pods -n {installation.namespace}",
        )
    if installation.lease and installation.configuration:
        election = installation.configuration.leader_election
        name = f"{election.resource_namespace}/{election.resource_name}"
        theirs = name if election.leader_elect else "none"
        if theirs != installation.lease:
            yield Problem(
                "lease",
                f"The extender of {installation.title} follows the Lease {installation.lease}, and its "
                f"scheduler holds {theirs}, so the extender never wakes a pod or gives it a flavor.",
                "Name the same Lease in --leader-lease and in the scheduler's leaderElection.",
            )


def scheduler_release(installation: Installation) -> MinorVersion | None:
    return release_of(installation.scheduler_image.partition("@")[0].rpartition("/")[2].partition(":")[2])


def check_version(installation: Installation, cluster: MinorVersion, *, exact: bool) -> Iterator[Problem]:
    """Unless `exact`, the cluster's release is its kubelets', which may be behind the API server."""
    own = scheduler_release(installation)
    if own and (own < cluster or (exact and own > cluster)):
        older = "It ignores what the newer release added to pods"
        harm = older if own < cluster else "Kubernetes does not support that"
        yield Problem(
            "schedulerVersion",
            f"The scheduler of {installation.title} is version {own[0]}.{own[1]}, and the cluster is "
            f"{cluster[0]}.{cluster[1]}. {harm}.",
            "Run `helm upgrade --reuse-values --set scheduler.image.tag=`, which takes the cluster's "
            "version, or set the image in your manifests.",
        )
