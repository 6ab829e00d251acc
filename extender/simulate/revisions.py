"""Which of a workload's running pods come from the template that it has now."""

from collections.abc import Sequence
from contextlib import suppress

from extender.cluster.view import View
from extender.model.image import with_tag
from extender.model.pod import REVISION_HASH, Pod
from extender.model.quantity import parse_integer
from extender.simulate.admission.defaults import admit
from extender.simulate.workloads.live import live_record, live_sample
from extender.simulate.workloads.pace import stateful_pace
from extender.simulate.workloads.shapes import RawWorkload
from extender.simulate.workloads.workload import Workload
from extender.util.errors import BadInput


def up_to_date(live: Workload, running: Sequence[Pod], view: View) -> list[Pod]:
    """Only a StatefulSet names its revision. For the others it is the newest with the right images."""
    record, pods = live_record(live.subject, view), [pod for pod in running if not pod.terminating]
    if not (record and pods and live.source):
        return []
    if record.revision:
        return [pod for pod in pods if pod.labels.get(REVISION_HASH, record.revision) == record.revision]
    images = {each.image for each in live.source.spec.template.spec.containers or ()}
    newest = max(pods, key=lambda pod: (_has(images, pod), pod.created_at, pod.key))
    if not record.has_current_pods and (live.source.spec.paused or not _has(images, newest)):
        return []
    label = live.revision_label or REVISION_HASH
    return [pod for pod in pods if pod.labels.get(label) == newest.labels.get(label)]


def is_held_back(pod: Pod, source: RawWorkload, view: View) -> bool:
    """By a StatefulSet's partition."""
    first = source.spec.ordinals.start if source.spec.ordinals else 0
    partition, _ = stateful_pace(source, 0, view.topology.release)
    return pod.owner_kind == "StatefulSet" and _ordinal(pod) - first < partition


def successor_of(pod: Pod, view: View) -> Pod | None:
    """The pod that a StatefulSet makes in place of one from an earlier template. None if it is alike."""
    record = live_record(pod.workload, view)
    if record is None or record.revision in ("", pod.labels.get(REVISION_HASH)):
        return None
    live = live_sample(pod.workload, view, _ordinal(pod))
    if live and live.source and not is_held_back(pod, live.source, view):
        with suppress(BadInput):
            return admit(live.pods[0], view)
    return None


def _ordinal(pod: Pod) -> int:
    return parse_integer(pod.name.rpartition("-")[2]) or 0


def _has(images: set[str | None], pod: Pod) -> bool:
    return all(with_tag(each) in pod.spec.images for each in images if each)
