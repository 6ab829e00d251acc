"""What admission visibly adds: whatever a workload's running pods have, and their template lacks.

We cannot run webhooks. But one that gave the last pods a sidecar will give the next ones a sidecar too.
"""

from collections.abc import Collection, Iterator
from typing import Any

from msgspec.structs import replace

from extender.cluster.index.counts import summed
from extender.model.pod import Pod
from extender.model.quantity import Amounts, format_amount
from extender.model.spec import DEFAULT_SCHEDULER, Spec
from extender.scheduling.live_class import missing_tolerations

_WHOLE = {
    "node_affinity": "a node affinity",
    "affinity": "pod affinity",
    "anti_affinity": "pod anti-affinity",
    "spread": "spread constraints",
    "host_ports": "host ports",
}
"""Fields that are taken as they are, if neither the old template nor the new one has any."""


class Additions:
    def __init__(self, expected: Pod, running: Pod, defaulted: Collection[str]) -> None:
        """`expected` is what the live template makes today. LimitRanges fill in the `defaulted` resources."""
        self._expected, self._actual = old, actual = expected.spec, running.spec
        self._sidecar = len(actual.images) > len(old.images)
        # A default that has been lowered since would look like an addition.
        ignored = () if self._sidecar else defaulted
        self._requests = _above(actual.requests, old.requests, ignored)
        self._limits = _above(actual.limits, old.limits, ignored)
        # A flavor's selector and tolerations are chosen again for each pod.
        selector = actual.node_selector.items() - old.node_selector.items()
        self._selector = {} if running.flavor else dict(sorted(selector))
        self._tolerations = () if running.flavor else missing_tolerations(old.tolerations, actual.tolerations)
        own = {"node_affinity"} if running.owner_kind == "DaemonSet" else ()
        self._whole = [f for f in _WHOLE if f not in own and getattr(actual, f) and not getattr(old, f)]

    def described(self) -> Iterator[str]:
        amounts = " and ".join(f"{format_amount(name, more)} {name}" for name, more in self._requests.items())
        if self._sidecar:
            yield f"a sidecar with {amounts}" if amounts else "a sidecar"
        elif amounts:
            yield f"requests for another {amounts}"
        yield from (f"the node selector {key}={value}" for key, value in self._selector.items())
        yield from (f"a toleration of {each.key or 'every taint'}" for each in self._tolerations)
        yield from map(_WHOLE.__getitem__, self._whole)

    def added_to(self, new: Spec) -> Spec:
        old, actual = self._expected, self._actual
        changes: dict[str, Any] = {f: getattr(actual, f) for f in self._whole if not getattr(new, f)}
        if new.scheduler == old.scheduler == DEFAULT_SCHEDULER:
            changes["scheduler"] = actual.scheduler
        return replace(
            new,
            requests=self._raised(new.requests, old.requests, self._requests),
            limits=self._raised(new.limits, old.limits, self._limits),
            unspecified=new.unspecified - (old.unspecified - actual.unspecified),
            node_selector={**self._selector, **new.node_selector},
            tolerations=new.tolerations + self._tolerations,
            **changes,
        )

    def _raised(self, new: Amounts, old: Amounts, more: Amounts) -> Amounts:
        if self._sidecar:
            return summed([new, more])
        # What only filled a gap leaves the new template's own value alone. What overrode one will again.
        set_again = {name: old.get(name, 0) + n for name, n in more.items() if name in old or name not in new}
        return {**new, **{name: max(amount, new.get(name, 0)) for name, amount in set_again.items()}}


def _above(actual: Amounts, expected: Amounts, ignored: Collection[str]) -> Amounts:
    more = ((name, amount - expected.get(name, 0)) for name, amount in actual.items() if name not in ignored)
    return {name: amount for name, amount in more if amount > 0}
