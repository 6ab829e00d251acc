"""Takes out of an object whatever may be secret, and that no answer needs."""

from typing import Any

from extender.model import staying
from extender.model.autoscaler_reports import STATUS_NAME
from extender.model.claim import BIND_COMPLETED, CLASS_ANNOTATION, SELECTED_NODE
from extender.model.labels import ANNOTATION_PREFIX
from extender.model.node import NAMESPACE_NODE_SELECTOR
from extender.model.owner import MIRROR
from extender.model.priority_class import TOLERATION_PREFIX
from extender.model.storage import IS_DEFAULT, MIGRATED_PLUGINS
from extender.simulate.workloads.template import RESTARTED_AT

Json = dict[str, Any]

ABRIDGED = ANNOTATION_PREFIX + "abridged"
"""On a pod template that lost something, so that no manifest is taken to be the same."""

_READ = {BIND_COMPLETED, CLASS_ANNOTATION, SELECTED_NODE, NAMESPACE_NODE_SELECTOR, MIRROR, MIGRATED_PLUGINS}
_READ |= {*IS_DEFAULT, RESTARTED_AT, *staying.ANNOTATIONS}
_READ_PREFIXES = (ANNOTATION_PREFIX, TOLERATION_PREFIX)
_DROPPED = frozenset(
    {
        *("command", "args", "httpHeaders", "managedFields", "message", "data", "networkData"),
        *("volumeAttributes", "options", "mountOptions", "parameters", "attachmentMetadata", "repository"),
    }
)
_USERS_KEYS = frozenset({"labels", "matchLabels", "nodeSelector", "nodeLabels", "disruptedPods"})
_USERS_KEYS |= {"attributes", "capacity", "consumedCapacity", "counters", "requests"}
"""Maps whose keys may be any word."""
_OUR_FILES = ("extender.yaml", "scheduler.yaml")


def redacted(obj: Json) -> Json:
    kind, kept = obj.get("kind"), _without_secrets(obj, "")
    if kind in ("RoleBinding", "ClusterRoleBinding"):  # people's names and addresses
        kept["subjects"] = [each for each in obj.get("subjects") or () if _is_no_person(each)]
    elif kind == "ConfigMap":
        read = ("status",) if obj["metadata"].get("name") == STATUS_NAME else _OUR_FILES
        kept["data"] = {name: text for name, text in (obj.get("data") or {}).items() if name in read}
        kept.pop("binaryData", None)
    elif kind == "Event":
        kept["message"] = obj.get("message")
    elif kind in ("Service", "ReplicationController") and "selector" in (obj.get("spec") or ()):
        kept["spec"]["selector"] = obj["spec"]["selector"]
    return kept


def _without_secrets(fields: Json, name: str) -> Json:
    kept: Json = {}
    for key, value in fields.items():
        if key == "annotations" and isinstance(value, dict):
            kept[key] = {k: v for k, v in value.items() if k in _READ or k.startswith(_READ_PREFIXES)}
        elif (
            value and (key in _DROPPED or (key == "value" and name == "env")) and not _is_needed(key, fields)
        ):
            continue
        elif isinstance(value, dict) and key not in _USERS_KEYS:
            kept[key] = _without_secrets(value, key)
        elif isinstance(value, list):
            kept[key] = [_without_secrets(each, key) if isinstance(each, dict) else each for each in value]
        else:
            kept[key] = value
    if name == "template" and kept != fields:
        metadata = kept.get("metadata") or {}
        kept["metadata"] = metadata | {
            "annotations": (metadata.get("annotations") or {}) | {ABRIDGED: "true"}
        }
    return kept


def _is_needed(key: str, fields: Json) -> bool:
    """The scheduler's last word on a pod, and the flags of our own server, which `doctor` reads."""
    if key == "message":
        return fields.get("type") == "PodScheduled"
    words = (
        [*(fields.get("command") or ()), *(fields.get("args") or ())] if key in ("command", "args") else ()
    )
    is_ours = "serve" in words and any(str(word).startswith("--leader-lease") for word in words)
    return is_ours and fields.get("name") == "extender"


def _is_no_person(subject: Json) -> bool:
    return subject.get("kind") == "ServiceAccount" or str(subject.get("name")).startswith("system:")
