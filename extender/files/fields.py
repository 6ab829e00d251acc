"""Finds scheduling fields that are misspelt or misplaced. Like the API server, we read them as absent."""

from collections.abc import Iterator
from difflib import get_close_matches

from msgspec import inspect

from extender.files.unquoted import type_of
from extender.model import claim, container, selector, spec, term, toleration
from extender.util.text import quoted

SIMILAR = 0.8

_POD_SPEC, _CONTAINER = "the pod's spec", "a container"
_HOMES = {
    **dict.fromkeys(
        (
            *("affinity", "nodeSelector", "nodeName", "tolerations", "topologySpreadConstraints"),
            *("priorityClassName", "runtimeClassName", "schedulerName", "schedulingGates", "hostNetwork"),
            *("initContainers", "volumes"),
        ),
        _POD_SPEC,
    ),
    **dict.fromkeys(("nodeAffinity", "podAffinity", "podAntiAffinity"), "affinity"),
    **dict.fromkeys(("requests", "limits"), "resources"),
    **dict.fromkeys(("maxSurge", "maxUnavailable"), "rollingUpdate"),
    **dict.fromkeys(("replicas", "parallelism", "volumeClaimTemplates"), "the workload's spec"),
    "resources": _CONTAINER,
    "hostPort": "a container's ports",
    "rollingUpdate": "strategy",
    "strategy": "a Deployment's spec",
    "updateStrategy": "the spec of a DaemonSet or StatefulSet",
}
_COMPLETE: dict[type, tuple[str, ...]] = {
    **dict.fromkeys(
        (spec.RawAffinity, spec.RawNodeAffinity, spec.RawPodAffinity, spec.RawNodePreference), ()
    ),
    **dict.fromkeys((term.RawTerm, term.RawWeightedTerm, term.RawSpread, toleration.RawToleration), ()),
    **dict.fromkeys(
        (selector.RawSelector, selector.RawRequirement, selector.RawNodeSelector, selector.RawNodeTerm), ()
    ),
    container.RawResources: ("claims",),
    claim.RawRequests: ("limits",),
}
"""The shapes in which any other field is a mistake, each with the fields that it does not declare."""
_ONLY_IN = {"strategy": ("Deployment",), "updateStrategy": ("DaemonSet", "StatefulSet")}


def stray_fields(document: object, shape: type, kind: str) -> list[str]:
    return list(_walk(document, type_of(shape), "", kind))


def _walk(value: object, wanted: inspect.Type, path: str, kind: str) -> Iterator[str]:
    for option in wanted.types if isinstance(wanted, inspect.UnionType) else (wanted,):
        if isinstance(value, list) and isinstance(option, inspect.ListType):
            for index, item in enumerate(value):
                yield from _walk(item, option.item_type, f"{path}[{index}]", kind)
        elif isinstance(value, dict) and isinstance(option, inspect.StructType):
            fields = {
                f.encode_name: f.type for f in option.fields if kind in _ONLY_IN.get(f.encode_name, (kind,))
            }
            for name, item in value.items():
                if name in fields:
                    if name != "status":
                        yield from _walk(item, fields[name], f"{path}.{name}", kind)
                elif advice := _advice(name, list(fields), _COMPLETE.get(option.cls)):
                    yield f"{path.lstrip('.') or 'the top level'}: {quoted(name)} is ignored; {advice}"


def _advice(name: str, fields: list[str], undeclared: tuple[str, ...] | None) -> str:
    """`undeclared` is None unless the shape is complete."""
    if name in (undeclared or ()):
        return ""
    if name in _HOMES:
        return f"it belongs in {_HOMES[name]}"
    if meant := _most_like(name, fields if undeclared is not None else [f for f in fields if f in _HOMES]):
        return f"did you mean {meant}?"
    if meant := _most_like(name, list(_HOMES)):
        return f"did you mean {meant}, in {_HOMES[meant]}?"
    return "" if undeclared is None else f"the fields here are {', '.join(fields)}"


def _most_like(name: str, known: list[str]) -> str | None:
    by_letters = {each.lower(): each for each in known}
    letters = name[:80].lower().replace("_", "").replace("-", "")
    return next(map(by_letters.get, get_close_matches(letters, by_letters, 1, SIMILAR)), None)
