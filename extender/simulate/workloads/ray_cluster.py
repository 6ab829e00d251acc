"""RayClusters: a head, and groups of workers."""

from msgspec.structs import replace

from extender.model.container import RawContainer, RawResources
from extender.model.quantity import RawQuantities
from extender.model.shape import Shape
from extender.simulate.workloads.parts import Member, RawCustom, part_of
from extender.simulate.workloads.shapes import RawTemplate
from extender.simulate.workloads.workload import Workload, within_limit

KIND, GROUP = "RayCluster", "ray.io"
_AUTOSCALER: RawQuantities = {"cpu": "500m", "memory": "512Mi"}


class RawHead(Shape):
    template: RawTemplate


class RawWorkers(RawHead):
    group_name: str
    replicas: int | None = None
    min_replicas: int | None = None
    max_replicas: int | None = None
    num_of_hosts: int = 1
    suspend: bool | None = None


class RawAutoscalerOptions(Shape):
    resources: RawResources | None = None


class RawRayClusterSpec(Shape):
    head_group_spec: RawHead
    worker_group_specs: list[RawWorkers] | None = None
    enable_in_tree_autoscaling: bool | None = None
    autoscaler_options: RawAutoscalerOptions | None = None
    suspend: bool | None = None


class RawRayCluster(RawCustom):
    spec: RawRayClusterSpec


def workloads(raw: RawRayCluster) -> list[Workload]:
    name, spec = raw.metadata.own_name(), raw.spec

    def part(group: str, role: str, template: RawTemplate, count: int) -> Workload:
        labels = {"ray.io/cluster": name, "ray.io/group": group, "ray.io/node-type": role}
        members = (Member(f"{name}-{group}-new-{index + 1}", {}) for index in range(count))
        return part_of(raw, group, template, labels, members)

    if spec.suspend:
        return []
    workers = (
        part(each.group_name, "worker", each.template, _count(each)) for each in spec.worker_group_specs or ()
    )
    return [part("headgroup", "head", _head(spec), 1), *workers]


def _head(spec: RawRayClusterSpec) -> RawTemplate:
    template = spec.head_group_spec.template
    if not spec.enable_in_tree_autoscaling:
        return template
    resources = (spec.autoscaler_options or RawAutoscalerOptions()).resources
    sidecar = RawContainer("autoscaler", resources=resources or RawResources(_AUTOSCALER, _AUTOSCALER))
    return replace(
        template, spec=replace(template.spec, containers=[*(template.spec.containers or ()), sidecar])
    )


def _count(group: RawWorkers) -> int:
    wanted = max(group.replicas or 0, group.min_replicas or 0)
    wanted = wanted if group.max_replicas is None else min(wanted, group.max_replicas)
    return (
        0 if group.suspend else within_limit(wanted * group.num_of_hosts, f"replicas of {group.group_name}")
    )
