"""Which mode suits a cluster, by the figures in docs/performance.md."""

from typing import NamedTuple

from extender.cluster.view import View
from extender.model.kinds import PODS
from extender.scheduling.batches.eligibility import is_plain
from extender.util.text import counted

SMALL_CLUSTER_PODS, LARGE_CLUSTER_PODS = 2_000, 50_000
NOTABLE_SHARE = 0.25


class Advice(NamedTuple):
    mode: str
    reason: str


def recommend(view: View) -> Advice:
    pods = [pod for pod in view.table(PODS).values() if pod.node]
    size = f"With {counted(len(pods), 'running pod')} on {counted(len(view.nodes), 'node')}"
    if len(pods) < SMALL_CLUSTER_PODS:
        features = "Install it only for its preemption guarantees and its rules."
        return Advice("alongside", f"{size}, the extender is no faster than stock. {features}")
    # A claim that is bound now was probably unbound when its first pod was scheduled.
    unbatched = sum(bool(pod.claims) or not is_plain(pod) for pod in pods) / len(pods)
    if len(pods) >= LARGE_CLUSTER_PODS and unbatched >= NOTABLE_SHARE:
        return Advice(
            "full",
            f"{size}, the scheduler's own cycles are slow. {unbatched:.0%} of the pods have volumes, devices "
            "or a gang, and batches leave most such pods to those cycles. Full mode makes them quicker.",
        )
    return Advice("alongside", f"{size}, batches place bursts of pods faster than stock.")
