"""LeaderWorkerSets: groups of one leader and its workers."""

from dataclasses import replace

from msgspec import field

from extender.model.selector import IN, NOT_IN, Operator, Requirement, Selector
from extender.model.shape import Shape
from extender.simulate.workloads.parts import Member, RawCustom, part_of, with_own_domain
from extender.simulate.workloads.shapes import RawRollingUpdate, RawTemplate
from extender.simulate.workloads.workload import Workload, within_limit

KIND, GROUP = "LeaderWorkerSet", "leaderworkerset.x-k8s.io"
_PREFIX = "leaderworkerset.sigs.k8s.io/"
_WORKER_INDEX = _PREFIX + "worker-index"


class RawTemplates(Shape):
    worker_template: RawTemplate
    leader_template: RawTemplate | None = None
    size: int = 1


class RawRolloutStrategy(Shape):
    rolling_update_configuration: RawRollingUpdate = field(default_factory=RawRollingUpdate)


class RawLeaderWorkerSetSpec(Shape):
    leader_worker_template: RawTemplates
    replicas: int = 1
    rollout_strategy: RawRolloutStrategy = field(default_factory=RawRolloutStrategy)


class RawLeaderWorkerSet(RawCustom):
    spec: RawLeaderWorkerSetSpec


def workloads(raw: RawLeaderWorkerSet) -> list[Workload]:
    name, templates, annotations = (
        raw.metadata.own_name(),
        raw.spec.leader_worker_template,
        raw.metadata.annotations or {},
    )
    groups = range(within_limit(raw.spec.replicas, "spec.replicas"))
    within_limit(len(groups) * templates.size, "spec.replicas times spec.leaderWorkerTemplate.size")

    def member(group: int, worker: int) -> Member:
        own = {_PREFIX + "group-index": str(group), _PREFIX + "group-key": f"{name[:50]}-{group}"}
        return Member(f"{name}-{group}" + f"-{worker}" * bool(worker), own | {_WORKER_INDEX: str(worker)})

    def part(title: str, template: RawTemplate, workers: range) -> Workload:
        template = with_own_domain(
            template, annotations.get(_PREFIX + "exclusive-topology"), _PREFIX + "group-key"
        )
        members = (member(group, worker) for group in groups for worker in workers)
        return part_of(raw, title, template, {_PREFIX + "name": name}, members)

    doubts = []
    if _PREFIX + "subgroup-exclusive-topology" in annotations:
        doubts.append("we do not judge the exclusive topology of its subgroups")
    if str(raw.spec.rollout_strategy.rolling_update_configuration.max_surge or 0) not in ("0", "0%"):
        doubts.append("we do not judge the extra groups of its maxSurge")
    leaders = part("leaders", templates.leader_template or templates.worker_template, range(1))
    workers = part("workers", templates.worker_template, range(1, templates.size))
    return [
        replace(_only(leaders, IN), doubts=doubts),
        *([_only(workers, NOT_IN)] if templates.size > 1 else []),
    ]


def _only(part: Workload, operator: Operator) -> Workload:
    """The leader is worker 0."""
    shared = part.selector.requirements if part.selector else ()
    return replace(part, selector=Selector.of([*shared, Requirement(_WORKER_INDEX, operator, ("0",))]))
