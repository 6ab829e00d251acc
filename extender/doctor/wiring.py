"""Whether a scheduler's configuration and ours fit together."""

from collections.abc import Iterator

from extender.config import (
    FULL_ROUTES,
    OWN_SECTIONS,
    WEIGHTS,
    AffinitySettings,
    Settings,
    TopologySpreadSettings,
)
from extender.doctor.report import Problem
from extender.doctor.scheduler_file import RawConfiguration, RawExtender, RawProfile
from extender.model.profile import ARGUMENTS, RawArguments, parse_profile
from extender.util.errors import BadInput
from extender.util.text import quoted

LEAST_HTTP_TIMEOUT = 40
"""In seconds. A bind may spend 34 s in admission webhooks."""

_PRINT = "`kube-extender scheduler-config` prints a correct configuration."
_WITHOUT = {
    "filter": "none of our rules is enforced while a node is chosen",
    "preempt": "the scheduler evicts protected pods",
    "bind": "we learn of a placement too late, and a burst can break a rule",
}


def check_wiring(configuration: RawConfiguration, settings: Settings) -> Iterator[Problem]:
    profiles = configuration.profiles or [RawProfile()]
    extender = _ours(configuration.extenders or [])
    if extender is None:
        message = "The scheduler's configuration does not call this extender."
        yield Problem("extender", message, f"Add it. {_PRINT}")
    else:
        yield from _check_extender(extender)
    for profile in profiles:
        yield from _check_plugins(profile, _modes(extender) if extender else {}, settings)
        yield from _check_arguments(profile, settings)
    names = [profile.name for profile in profiles]
    for name in (name for name in names if name not in settings.scheduler_names):
        yield Problem(
            "schedulerNames",
            f"The profile {name} is missing from schedulerNames, so we never wake its pods that we refuse.",
            f"Add {name} to schedulerNames in the extender's configuration, and name that with --config.",
        )
    for name in (name for name in settings.scheduler_names if name not in names):
        yield Problem(
            "schedulerNames",
            f"schedulerNames has {name}, which is not a profile of this scheduler, "
            "so we would patch another scheduler's pods.",
            f"Remove {name} from schedulerNames.",
        )
    if configuration.percentage_of_nodes_to_score == 100 and extender and extender.prioritize_verb:
        yield Problem(
            "sampling", "percentageOfNodesToScore is 100, which costs the whole speed-up.", "Remove it."
        )


def _modes(extender: RawExtender) -> dict[str, str]:
    """For each of our verbs that it calls, the mode that the path asks for."""
    paths = {
        "filter": extender.filter_verb,
        "prioritize": extender.prioritize_verb,
        "preempt": extender.preempt_verb,
        "bind": extender.bind_verb,
    }
    modes = {}
    for verb, path in paths.items():
        *before, last = f"{extender.url_prefix.rstrip('/')}/{path}".split("/")
        if last == verb:
            modes[verb] = "full" if before[-1] == FULL_ROUTES else "offload"
    return modes


def _ours(extenders: list[RawExtender]) -> RawExtender | None:
    """The configured extender that looks most like a sidecar with our verbs."""

    def resemblance(extender: RawExtender) -> tuple[bool, int]:
        return "kube-extender" in extender.url_prefix or ":8888" in extender.url_prefix, len(_modes(extender))

    return max(filter(_modes, extenders), key=resemblance, default=None)


def _check_extender(extender: RawExtender) -> Iterator[Problem]:
    modes = _modes(extender)
    prefix = f"{FULL_ROUTES}/" if FULL_ROUTES in (extender.filter_verb or "") else ""
    if extender.ignorable:
        yield Problem(
            "ignorable",
            "The extender has `ignorable: true`, so whenever it fails, pods are bound and evicted anyway.",
            "Set `ignorable: false`.",
        )
    for verb, harm in _WITHOUT.items():
        if verb not in modes:
            yield Problem(
                f"{verb}Verb",
                f"The extender has no {verb}Verb of ours, so {harm}.",
                f"Set `{verb}Verb: {prefix}{verb}`.",
            )
    if len(set(modes.values())) > 1:
        yield Problem(
            "verbs",
            f"Only some of our verbs are under {FULL_ROUTES}/, so they disagree about topology spread.",
            f"Put all or none there. {_PRINT}",
        )
    if (mode := modes.get("prioritize")) and extender.weight != WEIGHTS[mode]:
        yield Problem(
            "weight",
            f"The extender's weight is {extender.weight or 'missing'}, so scores differ from stock's.",
            f"Set `weight: {WEIGHTS[mode]}`.",
        )
    if (timeout := extender.timeout_seconds) is None or timeout < LEAST_HTTP_TIMEOUT:
        yield Problem(
            "httpTimeout",
            f"The extender's httpTimeout, {quoted(extender.http_timeout)}, is not a duration."
            if timeout is None
            else f"The scheduler waits only {timeout:g} s for the extender, so it gives up on a bind that "
            "slow admission webhooks would still allow.",
            f"Set `httpTimeout: {LEAST_HTTP_TIMEOUT}s`.",
        )
    if not extender.node_cache_capable:
        yield Problem(
            "nodeCacheCapable",
            "The extender is not nodeCacheCapable, so every call carries whole nodes.",
            "Set `nodeCacheCapable: true`.",
        )
    if extender.managed_resources:
        yield Problem(
            "managedResources",
            "The extender has managedResources, so it is not asked about pods that request none of them.",
            "Remove managedResources.",
        )


def _check_plugins(profile: RawProfile, modes: dict[str, str], settings: Settings) -> Iterator[Problem]:
    for plugin, standing_in in (("InterPodAffinity", ("offload", "full")), ("PodTopologySpread", ("full",))):
        where = f"In the profile {profile.name}, {plugin}"
        filters, scores = (modes.get(verb) in standing_in for verb in ("filter", "prioritize"))
        lost = ["its rules are not enforced"] * (not filters and not profile.runs(plugin, "filter"))
        lost += ["its preferences are not scored"] * (not scores and not profile.runs(plugin, "score"))
        if lost:
            yield Problem(
                "pluginOff",
                f"{where} is off and the extender does not replace it: {' and '.join(lost)}.",
                f"Enable it, or use the verbs of `kube-extender scheduler-config --mode {standing_in[0]}`.",
            )
        if scores and profile.runs(plugin, "score"):
            yield Problem(
                "scoredTwice",
                f"{where} is on and prioritizeVerb carries its score too, so it is scored twice.",
                f"Disable {plugin} under plugins.multiPoint, or use the verbs of a mode that keeps it.",
            )
    we_evict = modes and settings.preemption.evict_for_affinity != "never"
    if we_evict and not profile.runs("DefaultPreemption", "postFilter"):
        yield Problem(
            "preemptionOff",
            f"In the profile {profile.name}, DefaultPreemption is off, but the extender would still evict.",
            "Set `preemption.evictForAffinity: never`.",
        )


def _check_arguments(profile: RawProfile, settings: Settings) -> Iterator[Problem]:
    try:
        theirs = parse_profile(
            {name: profile.arguments(name, RawArguments) or RawArguments() for name in ARGUMENTS}
        )
        affinity = profile.arguments("InterPodAffinity", AffinitySettings)
        spread = profile.arguments("PodTopologySpread", TopologySpreadSettings)
    except BadInput as error:
        yield Problem("pluginConfig", f"In the profile {profile.name}, {error}.", "Correct it.")
        return
    if theirs != settings.profile_of(profile.name):
        yield Problem(
            "pluginConfig",
            f"The profile {profile.name} and the extender differ on addedAffinity or on how resources count, "
            "so we may choose a node that the scheduler would not.",
            f"Copy its pluginConfig for {', '.join(ARGUMENTS)} to the extender's `profiles`.",
        )
    for plugin, given, own in (
        ("InterPodAffinity", affinity, settings.affinity),
        ("PodTopologySpread", spread, settings.topology_spread),
    ):
        if given and given != own:
            yield Problem(
                "pluginConfig",
                f"The profile {profile.name} has arguments for {plugin} that the extender does not share.",
                f"Copy them to `{OWN_SECTIONS[plugin]}` in the extender's configuration.",
            )
