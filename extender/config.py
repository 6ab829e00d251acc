"""The configuration file's contents."""

from collections.abc import Sequence
from typing import Annotated, Literal

from msgspec import Meta, field

from extender.model.flavor import RawFlavorSpec
from extender.model.kinds import FLAVORS, KINDS, AnyKind
from extender.model.shape import Shape
from extender.model.toleration import RawTaint, RawToleration
from extender.util.codec import read_shape
from extender.util.errors import BadInput
from extender.util.text import quoted

Name = Annotated[str, Meta(min_length=1)]


class _Section(Shape, forbid_unknown_fields=True):
    pass


class AffinitySettings(_Section):
    hard_pod_affinity_weight: Annotated[int, Meta(ge=0, le=100)] = 1
    ignore_preferred_terms_of_existing_pods: bool = False


class PreemptionSettings(_Section):
    protect_non_preempting: bool = False
    disruption_budgets: Literal["bestEffort", "strict"] = "bestEffort"
    evict_for_affinity: Literal["sameNode", "never"] = "sameNode"


class RuntimeClassSettings(_Section):
    live: bool = True


class TaintSettings(RawTaint, forbid_unknown_fields=True):
    pass


class TolerationSettings(RawToleration, forbid_unknown_fields=True):
    pass


class FlavorSettings(RawFlavorSpec, forbid_unknown_fields=True, kw_only=True):
    name: Name
    node_taints: Sequence[TaintSettings] | None = None
    tolerations: Sequence[TolerationSettings] | None = None
    autoscaled: bool = False

    @property
    def inline(self) -> bool:
        """If not, the flavor is read from the ResourceFlavor of this name."""
        return not (self.node_labels is None and self.node_taints is None and self.tolerations is None)


class Settings(_Section):
    scheduler_names: list[Name] = field(default_factory=lambda: ["default-scheduler"])
    affinity: AffinitySettings = field(default_factory=AffinitySettings)
    preemption: PreemptionSettings = field(default_factory=PreemptionSettings)
    runtime_classes: RuntimeClassSettings = field(default_factory=RuntimeClassSettings)
    flavors: list[FlavorSettings] = field(default_factory=list)


def parse_settings(document: object) -> Settings:
    if isinstance(document, dict):
        # A section whose lines are all commented out reads as null.
        known = Settings.__struct_encode_fields__
        document = {key: value for key, value in document.items() if value is not None or key not in known}
    settings = read_shape(document, Settings)
    names = [flavor.name for flavor in settings.flavors]
    for name in names:
        if names.count(name) > 1:
            raise BadInput(f"flavors: {quoted(name)} is listed twice")
    return settings


def kinds_needed(settings: Settings) -> list[AnyKind]:
    reads_flavors = not all(flavor.inline for flavor in settings.flavors)
    return [kind for kind in KINDS if kind is not FLAVORS or reads_flavors]
