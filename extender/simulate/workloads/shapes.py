"""The declared shapes of manifests that make pods."""

from typing import Literal

from msgspec import field
from msgspec.structs import replace

from extender.model.claim import RawClaim
from extender.model.pod import RawPod
from extender.model.selector import RawSelector
from extender.model.shape import RawMetadata, Shape
from extender.model.spec import RawSpec


class RawManifestMetadata(RawMetadata):
    generate_name: str | None = None

    def own_name(self) -> str:
        return f"{self.generate_name}new" if self.generate_name and not self.name else self.required_name()


class RawPodManifest(RawPod):
    metadata: RawManifestMetadata


class RawTemplate(Shape):
    spec: RawSpec
    metadata: RawMetadata = field(default_factory=RawMetadata)


class RawRollingUpdate(Shape):
    max_surge: int | str | None = None
    max_unavailable: int | str | None = None
    partition: int | None = None


class RawStrategy(Shape):
    type: Literal["RollingUpdate", "Recreate"] | None = None
    rolling_update: RawRollingUpdate | None = None


class RawUpdateStrategy(Shape):
    type: Literal["RollingUpdate", "OnDelete"] | None = None
    rolling_update: RawRollingUpdate | None = None


class RawOrdinals(Shape):
    start: int = 0


class RawExitCodes(Shape):
    operator: str = "In"
    values: list[int] | None = None


class RawPattern(Shape):
    type: str = ""
    status: str = "True"


class RawFailureRule(Shape):
    action: str
    on_exit_codes: RawExitCodes | None = None
    on_pod_conditions: list[RawPattern] | None = None


class RawFailurePolicy(Shape):
    rules: list[RawFailureRule] | None = None


class RawJobLimits(Shape, kw_only=True):
    backoff_limit: int | None = None
    backoff_limit_per_index: int | None = None
    pod_failure_policy: RawFailurePolicy | None = None
    pod_replacement_policy: str | None = None


class RawWorkloadSpec(RawJobLimits):
    template: RawTemplate
    selector: RawSelector | None = None
    replicas: int | None = None
    strategy: RawStrategy | None = None
    update_strategy: RawUpdateStrategy | None = None
    ordinals: RawOrdinals | None = None
    pod_management_policy: str | None = None
    volume_claim_templates: list[RawClaim] | None = None
    parallelism: int | None = None
    completions: int | None = None
    completion_mode: str | None = None
    suspend: bool | None = None
    paused: bool | None = None

    @property
    def waits_for_deletions(self) -> bool:
        return self.update_strategy is not None and self.update_strategy.type == "OnDelete"


class RawWorkload(Shape):
    metadata: RawManifestMetadata
    spec: RawWorkloadSpec

    def as_workload(self) -> "RawWorkload":
        return self


class RawJobTemplate(Shape):
    spec: RawWorkloadSpec
    metadata: RawMetadata = field(default_factory=RawMetadata)


class RawCronJobSpec(Shape):
    job_template: RawJobTemplate
    suspend: bool | None = None


class RawCronJob(Shape):
    metadata: RawManifestMetadata
    spec: RawCronJobSpec

    def as_workload(self) -> RawWorkload:
        job = self.spec.job_template.spec
        return RawWorkload(self.metadata, replace(job, suspend=self.spec.suspend or job.suspend))


class RawReplicationControllerSpec(Shape):
    template: RawTemplate
    selector: dict[str, str] | None = None
    replicas: int | None = None


class RawReplicationController(Shape):
    metadata: RawManifestMetadata
    spec: RawReplicationControllerSpec

    def as_workload(self) -> RawWorkload:
        spec = self.spec
        selector = RawSelector(spec.selector or spec.template.metadata.labels)
        return RawWorkload(self.metadata, RawWorkloadSpec(spec.template, selector, spec.replicas))
