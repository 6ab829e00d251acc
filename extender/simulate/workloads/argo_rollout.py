"""Argo Rollouts. One is played as a Deployment whose strategy needs as much room."""

from dataclasses import replace
from typing import Any

from msgspec import field

from extender.model.node import HOSTNAME
from extender.model.pod import ROLLOUT_HASH
from extender.model.selector import RawSelector
from extender.model.shape import Shape
from extender.model.spec import REQUIRED
from extender.model.term import RawTerm
from extender.simulate.workloads.built_in import workload_from
from extender.simulate.workloads.parts import RawCustom, with_terms
from extender.simulate.workloads.shapes import (
    RawRollingUpdate,
    RawStrategy,
    RawTemplate,
    RawWorkload,
    RawWorkloadSpec,
)
from extender.simulate.workloads.workload import Workload
from extender.util.errors import BadInput

KIND, GROUP = "Rollout", "argoproj.io"
_BESIDE_ALL_OLD_PODS = RawRollingUpdate("100%", 0)


class RawMethod(RawRollingUpdate):
    """A canary's or a blue-green strategy's fields."""

    anti_affinity: dict[str, Any] | None = None
    traffic_routing: dict[str, Any] | None = None
    dynamic_stable_scale: bool | None = None
    steps: list[dict[str, Any]] | None = None


class RawMethods(Shape):
    canary: RawMethod | None = None
    blue_green: RawMethod | None = None


class RawReference(Shape):
    kind: str
    name: str


class RawRolloutSpec(Shape):
    template: RawTemplate | None = None
    workload_ref: RawReference | None = None
    selector: RawSelector | None = None
    replicas: int | None = None
    paused: bool | None = None
    strategy: RawMethods = field(default_factory=RawMethods)


class RawRollout(RawCustom):
    spec: RawRolloutSpec


def workloads(raw: RawRollout, referenced: RawWorkloadSpec | None = None) -> list[Workload]:
    """`referenced` is the spec of the workload that its `workloadRef` names."""
    spec, methods = raw.spec, raw.spec.strategy
    template = referenced.template if referenced else spec.template
    if template is None:
        raise BadInput("spec.template: is required")
    selector = spec.selector or (referenced.selector if referenced else None)
    method = methods.blue_green or methods.canary or RawMethod()
    if REQUIRED in (method.anti_affinity or ()):
        template = with_terms(
            template, apart=[RawTerm(HOSTNAME, selector, mismatch_label_keys=[ROLLOUT_HASH])]
        )
    routed = method.traffic_routing is not None
    keeps_old_pods = methods.blue_green is not None or (routed and not method.dynamic_stable_scale)
    strategy = RawStrategy("RollingUpdate", _BESIDE_ALL_OLD_PODS if keeps_old_pods else method)
    as_deployment = RawWorkloadSpec(template, selector, spec.replicas, strategy, paused=spec.paused)
    workload = workload_from(KIND, RawWorkload(raw.metadata, as_deployment), revision_label=ROLLOUT_HASH)
    doubts = ["its experiments make pods that we do not judge"] * any(
        "experiment" in s for s in method.steps or ()
    )
    if routed and not keeps_old_pods:
        doubts.append("with dynamicStableScale, how many pods run at once depends on its steps")
    pace = workload.pace and replace(workload.pace, keeps_old_pods=keeps_old_pods)
    return [replace(workload, pace=pace, doubts=doubts)]
