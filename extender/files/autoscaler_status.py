"""The text in Cluster Autoscaler's status ConfigMap: YAML since its release 1.30, and prose before."""

import re

from extender.files.unquoted import as_shape_wants
from extender.files.yaml_reader import read_yaml
from extender.model.autoscaler_reports import RawGroups, RawHealth, RawNodeGroup, RawScaleUp
from extender.util.codec import read_shape
from extender.util.errors import BadInput

_PROSE = "Cluster-autoscaler status at "
_NAME = re.compile(r"^ *Name: +", re.MULTILINE)


def read_groups(text: str) -> RawGroups:
    if text.startswith(_PROSE):
        whole, *groups = map(_from_prose, _NAME.split(text))
        return RawGroups(whole, groups)
    for document in read_yaml(text.encode(errors="replace")):
        return read_shape(as_shape_wants(document.value, RawGroups), RawGroups)
    raise BadInput("is empty")


def _from_prose(text: str) -> RawNodeGroup:
    states = dict(re.findall(r"(Health|ScaleUp): +(\w+)", text))
    numbers = {name: int(digits) for name, digits in re.findall(r"\b(\w{1,30})=(\d{1,9})", text)}
    target, least, most = (numbers.get(name, 0) for name in ("cloudProviderTarget", "minSize", "maxSize"))
    health = RawHealth(states.get("Health", ""), cloud_provider_target=target, min_size=least, max_size=most)
    health.node_counts.registered.total = numbers.get("registered")
    return RawNodeGroup(text.partition("\n")[0].strip(), health, RawScaleUp(states.get("ScaleUp", "")))
