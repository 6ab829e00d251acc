"""Which mode suits a cluster, by the break-even in docs/performance.md."""

from typing import NamedTuple

from extender.cluster.view import View
from extender.config import Settings
from extender.model.kinds import OWNERS, PODS
from extender.util.text import counted

BREAK_EVEN_PODS = 15_000
NOTABLE_SHARE = 0.05
"""Of the running pods. A plugin costs little if fewer than this make it count."""


class Advice(NamedTuple):
    mode: str
    reason: str


def recommend(view: View, settings: Settings) -> Advice:
    pods = [pod for pod in view.table(PODS).values() if pod.node]
    size = f"{counted(len(pods), 'running pod')} on {counted(len(view.nodes), 'node')}"
    features = "Install it only for its preemption guarantees and its rules."
    if len(pods) < BREAK_EVEN_PODS:
        return Advice(
            "alongside",
            f"With {size}, stock is faster: we break even at about {BREAK_EVEN_PODS:,} pods. {features}",
        )
    defaults = bool(settings.topology_spread.constraints)
    spread = sum(
        bool(p.spec.spread or p.spec.soft_spread or (defaults and p.owner_kind in OWNERS)) for p in pods
    )
    affinity = sum(bool(p.spec.affinity or p.spec.anti_affinity or p.spec.preferences) for p in pods)
    above = f"With {size} the cluster is past our break-even of about {BREAK_EVEN_PODS:,} pods"
    shares = (
        f"{spread / len(pods):.0%} of them have topology spread, their own or the default, "
        f"and {affinity / len(pods):.0%} have pod affinity or anti-affinity"
    )
    if spread >= NOTABLE_SHARE * len(pods):
        return Advice("full", f"{above}. {shares}, for which stock visits the running pods on every cycle.")
    if affinity >= NOTABLE_SHARE * len(pods):
        return Advice("offload", f"{above}. {shares}, so only the affinity plugin is worth replacing.")
    return Advice("alongside", f"{above}, but {shares}, so stock is faster. {features}")
