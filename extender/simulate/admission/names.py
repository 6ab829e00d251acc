"""The names and labels that the API server takes. Each `check_` raises BadInput."""

import re
from typing import NamedTuple

from extender.model.labels import Labels, is_label_value
from extender.model.node import MinorVersion
from extender.model.shape import RawMetadata
from extender.model.spec import RawSpec, Spec
from extender.simulate.admission.rejection import Rejection
from extender.util.errors import BadInput
from extender.util.text import quoted

LONGEST_STATEFUL_SET = 52
"""Its pods get a label with its name, a dash and a hash of ten characters."""

_WORD = r"[a-z0-9](?:[-a-z0-9]*[a-z0-9])?"


class _Form(NamedTuple):
    pattern: str
    longest: int
    made_of: str

    def fits(self, name: str) -> bool:
        return len(name) <= self.longest and re.fullmatch(self.pattern, name) is not None

    def check(self, name: str | None, path: str) -> None:
        if name and not self.fits(name):
            raise BadInput(f"{path}: {quoted(name)} must be at most {self.longest} {self.made_of}")


_ENDS = "and begin and end with a letter or digit"
_SUBDOMAIN = _Form(rf"{_WORD}(?:\.{_WORD})*", 253, f"lower-case letters, digits, dashes and dots, {_ENDS}")
_LABEL = _Form(_WORD, 63, f"lower-case letters, digits and dashes, {_ENDS}")
_PORT = _Form(r"(?=.*[a-z])[a-z0-9]+(?:-[a-z0-9]+)*", 15, "lower-case letters, digits and single dashes")
_BY_KIND = {
    **dict.fromkeys(("Pod", "Deployment", "DaemonSet", "ReplicaSet", "ReplicationController"), _SUBDOMAIN),
    **dict.fromkeys(
        ("ConfigMap", "Secret", "ServiceAccount", "PersistentVolumeClaim", "Ingress"), _SUBDOMAIN
    ),
    **dict.fromkeys(("StatefulSet", "Namespace", "Service"), _LABEL),
    "Job": _SUBDOMAIN._replace(longest=63),
    "CronJob": _SUBDOMAIN._replace(longest=52),
}


def check_metadata(kind: str, metadata: RawMetadata) -> None:
    """`kind` is empty for a custom resource. Other kinds' names have rules of their own."""
    if form := _BY_KIND.get(kind) if kind else _SUBDOMAIN:
        form.check(metadata.name, "metadata.name")
    _LABEL.check(metadata.namespace, "metadata.namespace")
    _check_labels(metadata.labels, "metadata.labels")


def check_pod(metadata: RawMetadata, spec: RawSpec) -> None:
    _check_labels(metadata.labels, "metadata.labels")
    _check_labels(spec.node_selector, "spec.nodeSelector")
    for index, volume in enumerate(spec.volumes or ()):
        _LABEL.check(volume.name, f"spec.volumes[{index}].name")
    for name, containers in (("initContainers", spec.init_containers), ("containers", spec.containers)):
        for index, container in enumerate(containers or ()):
            _LABEL.check(container.name, f"spec.{name}[{index}].name")
            for number, port in enumerate(container.ports or ()):
                _PORT.check(port.name, f"spec.{name}[{index}].ports[{number}].name")


def affinity_rejection(spec: Spec, release: MinorVersion) -> Rejection | None:
    """Older API servers take such a pod, and the scheduler then skips the term."""
    terms = spec.node_affinity.terms if spec.node_affinity and release >= (1, 33) else ()
    if any(term.invalid for term in terms):
        return Rejection("the API server", "its node affinity has a value that is not a label value")
    return None


def _check_labels(labels: Labels | None, path: str) -> None:
    for key, value in (labels or {}).items():
        prefix, slash, name = key.rpartition("/")
        if not (name and is_label_value(name) and (not slash or _SUBDOMAIN.fits(prefix))):
            raise BadInput(f"{path}: {quoted(key)} is not a label key, such as app or example.com/team")
        if not is_label_value(value):
            form = f"letters, digits, dashes, dots and underscores, {_ENDS}"
            raise BadInput(f"{path}.{key}: {quoted(value)} must be at most 63 {form}")
