"""How far a rollout may go above and below the wanted number of pods."""

from dataclasses import dataclass

from extender.model.node import MinorVersion
from extender.model.quantity import Share, parse_share
from extender.simulate.workloads.shapes import RawRollingUpdate, RawStrategy, RawUpdateStrategy, RawWorkload
from extender.util.errors import BadInput

_A_QUARTER = Share(25, percent=True)


@dataclass(frozen=True)
class Pace:
    surge: int
    unavailable: int
    recreate: bool = False
    keeps_old_pods: bool = False
    """Until all the new ones are ready."""


def deployment_pace(strategy: RawStrategy, replicas: int) -> Pace:
    if strategy.type == "Recreate":
        return Pace(0, replicas, recreate=True)
    surge, unavailable = _shares(strategy.rolling_update, "spec.strategy", _A_QUARTER, _A_QUARTER)
    above, below = surge.rounded_up(replicas), unavailable.rounded_down(replicas)
    return Pace(above, min(below if above or below else 1, replicas))


def daemon_pace(strategy: RawUpdateStrategy, nodes: int) -> Pace:
    if strategy.type == "OnDelete":
        return Pace(0, nodes)
    surge, unavailable = _shares(strategy.rolling_update, "spec.updateStrategy", Share(0), Share(1))
    if surge.number and unavailable.number:
        raise BadInput("spec.updateStrategy.rollingUpdate: with maxSurge, maxUnavailable must be set to 0")
    return Pace(surge.rounded_up(nodes), unavailable.rounded_up(nodes))


def stateful_pace(raw: RawWorkload | None, replicas: int, release: MinorVersion) -> tuple[int, int]:
    """Its partition, and how many pods it replaces at a time."""
    strategy = raw.spec.update_strategy if raw else None
    rolling = (strategy and strategy.rolling_update) or RawRollingUpdate()
    share = parse_share(rolling.max_unavailable, "spec.updateStrategy.rollingUpdate.maxUnavailable")
    at_a_time = share.rounded_down(replicas) if share and release >= (1, 37) else 1
    return max(rolling.partition or 0, 0), max(at_a_time, 1)


def _shares(raw: RawRollingUpdate | None, path: str, surge: Share, unavailable: Share) -> tuple[Share, Share]:
    """`surge` and `unavailable` are the defaults."""
    raw, path = raw or RawRollingUpdate(), f"{path}.rollingUpdate"
    surge = parse_share(raw.max_surge, f"{path}.maxSurge") or surge
    unavailable = parse_share(raw.max_unavailable, f"{path}.maxUnavailable") or unavailable
    if not (surge.number or unavailable.number):
        raise BadInput(f"{path}: maxSurge and maxUnavailable may not both be 0")
    return surge, unavailable
