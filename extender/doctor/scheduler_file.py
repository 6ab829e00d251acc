"""Reads a KubeSchedulerConfiguration."""

import re
from typing import Any, TypeVar

from msgspec import field

from extender.files.unquoted import as_shape_wants
from extender.files.yaml_reader import read_yaml
from extender.model.shape import Shape
from extender.model.spec import DEFAULT_SCHEDULER
from extender.util.codec import read_shape
from extender.util.errors import BadInput

S = TypeVar("S", bound=Shape)

KIND = "KubeSchedulerConfiguration"
DEFAULT_HTTP_TIMEOUT = 5.0

_UNIT_SECONDS = {"ns": 1e-9, "us": 1e-6, "µs": 1e-6, "ms": 1e-3, "s": 1.0, "m": 60.0, "h": 3600.0}
_DURATION_PART = re.compile(rf"(\d+(?:\.\d*)?|\.\d+)({'|'.join(_UNIT_SECONDS)})")


class RawPlugin(Shape):
    name: str
    args: Any = None


class RawPluginSet(Shape):
    enabled: list[RawPlugin] | None = None
    disabled: list[RawPlugin] | None = None


class RawProfile(Shape):
    scheduler_name: str | None = None
    plugins: dict[str, RawPluginSet | None] | None = None
    plugin_config: list[RawPlugin] | None = None

    @property
    def name(self) -> str:
        return self.scheduler_name or DEFAULT_SCHEDULER

    def runs(self, plugin: str, point: str) -> bool:
        """Whether a default plugin runs at an extension point. The point's list overrides `multiPoint`."""
        for changes in filter(None, ((self.plugins or {}).get(each) for each in (point, "multiPoint"))):
            if any(each.name == plugin for each in changes.enabled or ()):
                return True
            if any(each.name in (plugin, "*") for each in changes.disabled or ()):
                return False
        return True

    def arguments(self, plugin: str, shape: type[S]) -> S | None:
        for each in self.plugin_config or ():
            if each.name == plugin and isinstance(each.args, dict):
                given = {key: value for key, value in each.args.items() if key not in ("apiVersion", "kind")}
                return read_shape(as_shape_wants(given, shape), shape, f"pluginConfig.{plugin}")
        return None


class RawExtender(Shape):
    url_prefix: str = ""
    filter_verb: str | None = None
    prioritize_verb: str | None = None
    preempt_verb: str | None = None
    bind_verb: str | None = None
    weight: int | None = None
    node_cache_capable: bool | None = None
    ignorable: bool | None = None
    managed_resources: list[Any] | None = None
    http_timeout: str | None = None

    @property
    def timeout_seconds(self) -> float | None:
        """None if `httpTimeout` is not a duration as Go writes them, such as `1m30s`."""
        text = self.http_timeout or "0"
        if text != "0" and _DURATION_PART.sub("", text):
            return None
        parts = _DURATION_PART.findall(text)
        return sum(float(number) * _UNIT_SECONDS[unit] for number, unit in parts) or DEFAULT_HTTP_TIMEOUT


class RawElection(Shape):
    leader_elect: bool = True
    resource_name: str = "kube-scheduler"
    resource_namespace: str = "kube-system"


class RawConfiguration(Shape):
    profiles: list[RawProfile] | None = None
    extenders: list[RawExtender] | None = None
    leader_election: RawElection = field(default_factory=RawElection)
    percentage_of_nodes_to_score: int | None = None


def read_configuration(text: bytes) -> RawConfiguration:
    for document, *_ in read_yaml(text, unique_keys=True):
        if isinstance(document, dict) and document.get("kind") == KIND:
            given = {key: value for key, value in document.items() if value is not None}
            return read_shape(as_shape_wants(given, RawConfiguration), RawConfiguration)
    raise BadInput(f"has no object of `kind: {KIND}`")
