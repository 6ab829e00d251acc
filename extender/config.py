"""The configuration file's contents."""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from typing import Annotated, ClassVar, Literal

from msgspec import Meta, field
from msgspec.structs import astuple

from extender.model.flavor import RawFlavorSpec
from extender.model.kinds import FINISHED_PODS, FLAVORS, KINDS, AnyKind
from extender.model.node import HOSTNAME
from extender.model.profile import ARGUMENTS, STOCK_PROFILE, Profile, RawArguments, parse_profile
from extender.model.shape import Shape
from extender.model.toleration import RawTaint, RawToleration
from extender.util.codec import read_shape
from extender.util.errors import BadInput
from extender.util.text import quoted

MODES = ("alongside", "offload", "full")
FULL_ROUTES = "full"
"""Where the verbs are in full mode, so that a saved configuration of another mode keeps its meaning."""
WEIGHTS = {"offload": 2, "full": 1}
"""An extender's score counts 10 x weight. In full mode the plugins' weights are in the score already."""
REPLACED = {"offload": ["InterPodAffinity"], "full": ["InterPodAffinity", "PodTopologySpread"]}
OWN_SECTIONS = {"InterPodAffinity": "affinity", "PodTopologySpread": "topologySpread"}
"""Where the arguments of the plugins that we can replace are in our configuration."""
PROBE_SCHEDULER = "kube-extender-bench"
"""The scheduler name of the made-up pods that `bench` sends. A server keeps no record of refusing one."""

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


class DefaultConstraint(_Section):
    """It has no selector: that of the pod's Services and owner is used."""

    max_skew: Annotated[int, Meta(ge=1)]
    topology_key: Name
    when_unsatisfiable: Literal["DoNotSchedule", "ScheduleAnyway"]
    min_domains: Annotated[int, Meta(ge=1)] | None = None
    node_affinity_policy: Literal["Honor", "Ignore"] | None = None
    node_taints_policy: Literal["Honor", "Ignore"] | None = None


_SYSTEM_CONSTRAINTS = (
    DefaultConstraint(3, HOSTNAME, "ScheduleAnyway"),
    DefaultConstraint(5, "topology.kubernetes.io/zone", "ScheduleAnyway"),
)


class TopologySpreadSettings(_Section):
    defaulting_type: Literal["System", "List"] = "System"
    default_constraints: list[DefaultConstraint] = field(default_factory=list)

    @property
    def constraints(self) -> Sequence[DefaultConstraint]:
        return _SYSTEM_CONSTRAINTS if self.defaulting_type == "System" else self.default_constraints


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
    room_by_preemption: bool = False

    @property
    def inline(self) -> bool:
        """If not, the flavor is read from the ResourceFlavor of this name."""
        return not (self.node_labels is None and self.node_taints is None and self.tolerations is None)


class PluginArguments(RawArguments, forbid_unknown_fields=True):
    api_version: str | None = None
    kind: str | None = None


class PluginSettings(_Section):
    name: Name
    args: PluginArguments


class ProfileSettings(_Section, dict=True, gc=True):
    """As in the scheduler's configuration, less the plugins that have no bearing on us."""

    scheduler_name: Name = "default-scheduler"
    plugin_config: list[PluginSettings] = field(default_factory=list)

    @cached_property
    def profile(self) -> Profile:
        return parse_profile({each.name: each.args for each in self.plugin_config})


class Settings(_Section):
    scheduler_names: list[Name] = field(default_factory=lambda: ["default-scheduler"])
    affinity: AffinitySettings = field(default_factory=AffinitySettings)
    topology_spread: TopologySpreadSettings = field(default_factory=TopologySpreadSettings)
    preemption: PreemptionSettings = field(default_factory=PreemptionSettings)
    runtime_classes: RuntimeClassSettings = field(default_factory=RuntimeClassSettings)
    flavors: list[FlavorSettings] = field(default_factory=list)
    profiles: list[ProfileSettings] = field(default_factory=list)
    batching: bool = True
    writes_per_second: Annotated[int, Meta(ge=1, le=1_000_000)] = 2000
    """Limits bindings, and the Events of batches."""

    full_mode: ClassVar[bool] = False
    """The scheduler's PodTopologySpread plugin is off too. The route says so, not the file."""

    def profile_of(self, scheduler: str) -> Profile:
        for each in self.profiles:
            if each.scheduler_name == scheduler:
                return each.profile
        return STOCK_PROFILE

    def in_full_mode(self) -> "Settings":
        return _FullModeSettings(*astuple(self))


class _FullModeSettings(Settings):
    full_mode: ClassVar[bool] = True


def parse_settings(document: object) -> Settings:
    if isinstance(document, dict):
        # A section whose lines are all commented out reads as null.
        known = Settings.__struct_encode_fields__
        document = {key: value for key, value in document.items() if value is not None or key not in known}
    settings = read_shape(document, Settings)
    _refuse_repeats("flavors", [flavor.name for flavor in settings.flavors])
    _refuse_repeats("profiles", [profile.scheduler_name for profile in settings.profiles])
    for index, profile in enumerate(settings.profiles):
        _check_profile(profile, f"profiles[{index}].pluginConfig")
    spread = settings.topology_spread
    if spread.default_constraints and spread.defaulting_type != "List":
        raise BadInput("topologySpread.defaultConstraints: needs defaultingType: List")
    if len({(c.topology_key, c.when_unsatisfiable) for c in spread.constraints}) < len(spread.constraints):
        raise BadInput(
            "topologySpread.defaultConstraints: two have the same topologyKey and whenUnsatisfiable"
        )
    return settings


def _refuse_repeats(path: str, names: list[str]) -> None:
    for name, times in Counter(names).items():
        if times > 1:
            raise BadInput(f"{path}: {quoted(name)} is listed twice")


def _check_profile(profile: ProfileSettings, path: str) -> Profile:
    _refuse_repeats(path, [plugin.name for plugin in profile.plugin_config])
    for plugin in profile.plugin_config:
        if plugin.name in OWN_SECTIONS:
            raise BadInput(f"{path}: the arguments of {plugin.name} go under `{OWN_SECTIONS[plugin.name]}`")
        if plugin.name not in ARGUMENTS:
            raise BadInput(f"{path}: {quoted(plugin.name)} is not one of {', '.join(ARGUMENTS)}")
        if strays := [name for name in plugin.args.given() if name not in ARGUMENTS[plugin.name]]:
            raise BadInput(f"{path}: {plugin.name} takes no {strays[0]}")
    try:
        return profile.profile
    except BadInput as error:
        raise BadInput(f"{path}: {error}") from error


def kinds_needed(settings: Settings) -> list[AnyKind]:
    reads_flavors = not all(flavor.inline for flavor in settings.flavors)
    kinds = [kind for kind in KINDS if kind is not FLAVORS or reads_flavors]
    return [*kinds, FINISHED_PODS] if settings.flavors else kinds
