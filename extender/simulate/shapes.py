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


class RawPodManifest(RawPod):
    metadata: RawManifestMetadata


class RawTemplate(Shape):
    spec: RawSpec
    metadata: RawMetadata = field(default_factory=RawMetadata)


class RawRollingUpdate(Shape):
    max_surge: int | str | None = None
    max_unavailable: int | str | None = None


class RawStrategy(Shape):
    type: Literal["RollingUpdate", "Recreate"] | None = None
    rolling_update: RawRollingUpdate | None = None


class RawUpdateStrategy(Shape):
    type: Literal["RollingUpdate", "OnDelete"] | None = None
    rolling_update: RawRollingUpdate | None = None


class RawOrdinals(Shape):
    start: int = 0


class RawWorkloadSpec(Shape):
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


class RawWorkload(Shape):
    metadata: RawManifestMetadata
    spec: RawWorkloadSpec

    def as_workload(self) -> "RawWorkload":
        return self


class RawJobTemplate(Shape):
    spec: RawWorkloadSpec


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
