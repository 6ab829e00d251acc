"""JobSets: several Jobs from each of their templates."""

from dataclasses import replace

from extender.model.shape import Shape
from extender.simulate.workloads.built_in import pods_of_job
from extender.simulate.workloads.parts import Member, RawCustom, part_of, with_own_domain
from extender.simulate.workloads.shapes import RawJobTemplate
from extender.simulate.workloads.workload import Workload, within_limit

KIND, GROUP = "JobSet", "jobset.x-k8s.io"
_PREFIX = "jobset.sigs.k8s.io/"
_EXCLUSIVE = "alpha.jobset.sigs.k8s.io/exclusive-topology"


class RawDependency(Shape):
    status: str | None = None


class RawReplicatedJob(Shape):
    name: str
    template: RawJobTemplate
    replicas: int = 1
    depends_on: list[RawDependency] | None = None


class RawJobSetSpec(Shape):
    replicated_jobs: list[RawReplicatedJob]
    suspend: bool | None = None


class RawJobSet(RawCustom):
    spec: RawJobSetSpec


def workloads(raw: RawJobSet) -> list[Workload]:
    jobs = [] if raw.spec.suspend else raw.spec.replicated_jobs
    in_turns = any(each.status == "Complete" for job in jobs for each in job.depends_on or ())
    doubts = ["some of its Jobs end before others start, and we play them all at once"] * in_turns
    return [replace(_part(raw, job), doubts_if_stuck=doubts) for job in jobs]


def _part(raw: RawJobSet, job: RawReplicatedJob) -> Workload:
    name, size = raw.metadata.own_name(), pods_of_job(job.template.spec)
    jobs = range(within_limit(job.replicas, f"replicas of {job.name}"))
    within_limit(len(jobs) * size, f"replicas times parallelism of {job.name}")

    def member(index: int, pod: int) -> Member:
        own = f"{name}-{job.name}-{index}"
        labels = dict.fromkeys((_PREFIX + "job-key", "job-name", "batch.kubernetes.io/job-name"), own)
        return Member(f"{own}-{pod}-new", labels | {_PREFIX + "job-index": str(index)})

    annotations = {**(raw.metadata.annotations or {}), **(job.template.metadata.annotations or {})}
    template = with_own_domain(job.template.spec.template, annotations.get(_EXCLUSIVE), _PREFIX + "job-key")
    labels = {_PREFIX + "jobset-name": name, _PREFIX + "replicatedjob-name": job.name}
    return part_of(raw, job.name, template, labels, (member(i, pod) for i in jobs for pod in range(size)))
