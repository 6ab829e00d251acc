"""Whether two pod templates are the same to the API server, which fills in defaults as it stores one.

A default that we do not know makes a template look changed, so that its rollout is played.
"""

from contextlib import suppress

from extender.model.image import with_tag
from extender.model.quantity import thousandths
from extender.util.codec import digest
from extender.util.errors import BadInput

RESTARTED_AT = "kubectl.kubernetes.io/restartedAt"
"""`kubectl rollout restart` writes it, and applying a manifest leaves it alone."""

_NOT_FROM_MANIFESTS = {
    "annotations": {RESTARTED_AT},
    "labels": {f"{p}{name}" for p in ("", "batch.kubernetes.io/") for name in ("controller-uid", "job-name")},
}
_TEXT_MAPS = ("labels", "annotations", "nodeSelector", "matchLabels", "volumeAttributes")
_AMOUNTS = ("limits", "requests", "overhead")
_MEAN_SOMETHING_EMPTY = ("labelSelector", "namespaceSelector")

_CONTAINER = {"terminationMessagePath": "/dev/termination-log", "terminationMessagePolicy": "File"}
_CONTAINER |= dict.fromkeys(("stdin", "stdinOnce", "tty"), "false")
_PROBE = {"timeoutSeconds": "1", "periodSeconds": "10", "successThreshold": "1", "failureThreshold": "3"}
_DEFAULTS = {
    "spec": {
        "restartPolicy": "Always",
        "terminationGracePeriodSeconds": "30",
        "dnsPolicy": "ClusterFirst",
        "schedulerName": "default-scheduler",
        "volumeMode": "Filesystem",
        **dict.fromkeys(("hostNetwork", "hostPID", "hostIPC"), "false"),
    },
    **dict.fromkeys(("containers", "initContainers"), _CONTAINER),
    **dict.fromkeys(
        ("livenessProbe", "readinessProbe", "startupProbe"), _PROBE | {"initialDelaySeconds": "0"}
    ),
    **dict.fromkeys(("configMap", "secret", "downwardAPI", "projected"), {"defaultMode": "420"}),  # noqa: RUF024
    **dict.fromkeys(("volumeMounts", "persistentVolumeClaim", "nfs"), {"readOnly": "false"}),  # noqa: RUF024
    "ports": {"protocol": "TCP", "hostPort": "0"},
    "httpGet": {"scheme": "HTTP", "path": "/"},
    "fieldRef": {"apiVersion": "v1"},
    "resourceFieldRef": {"divisor": "0"},
    "serviceAccountToken": {"expirationSeconds": "3600"},
}
"""By the name of the field that holds them."""


def fingerprint(template: object) -> bytes:
    return digest(ascii(_canonical(template, "")).encode())


def _canonical(value: object, name: str) -> object:
    """With sorted fields, and every scalar as text, since YAML does not say which are numbers."""
    if isinstance(value, list):
        return [_canonical(item, name) for item in value]
    if not isinstance(value, dict):
        return _scalar(value, name)
    if name in _TEXT_MAPS:
        ignored = _NOT_FROM_MANIFESTS.get(name, ())
        return sorted((key, _scalar(item, "")) for key, item in value.items() if key not in ignored)
    if name in _AMOUNTS:
        return sorted((key, _amount(item)) for key, item in value.items())
    fields = {key: _canonical(item, key) for key, item in value.items() if item is not None}
    if name == "spec":
        fields["serviceAccountName"] = fields.get("serviceAccountName") or fields.get("serviceAccount")
        fields.pop("serviceAccount", None)
    defaults = _DEFAULTS.get(name, {}) | _pull_policy(fields, name)
    return [
        (key, item)
        for key, item in sorted(fields.items())
        if (item or key in _MEAN_SOMETHING_EMPTY) and item != defaults.get(key)
    ]


def _scalar(value: object, name: str) -> str:
    text = "" if value is None else str(value).lower() if isinstance(value, bool) else str(value)
    if name in ("mode", "defaultMode") and text.startswith("0"):
        with suppress(ValueError):
            return str(int(text, 8))
    return _amount(text) if name in ("sizeLimit", "divisor") else text


def _amount(value: object) -> str:
    try:
        return str(thousandths(str(value)))
    except BadInput:
        return str(value)


def _pull_policy(fields: dict[str, object], name: str) -> dict[str, str]:
    image, policy = ("reference", "pullPolicy") if name == "image" else ("image", "imagePullPolicy")
    if not isinstance(reference := fields.get(image), str):
        return {}
    tagged, at, _ = reference.partition("@")
    return {policy: "Always" if (tagged if at else with_tag(tagged)).endswith(":latest") else "IfNotPresent"}
