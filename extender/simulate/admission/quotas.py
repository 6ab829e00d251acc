"""What pods use of their namespaces' ResourceQuotas, as they come and go in a what-if."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator

from msgspec.structs import replace

from extender.cluster.view import View
from extender.model.claim import Claim
from extender.model.device_claim import MOST_PER_CLAIM
from extender.model.kinds import CLAIM_TEMPLATES, CLAIMS, LIMIT_RANGES, PODS, QUOTAS
from extender.model.labels import Labels
from extender.model.pod import Pod
from extender.model.quantity import UNIT, format_amount
from extender.model.quota import Quota
from extender.simulate.admission.defaults import in_namespace
from extender.simulate.admission.limit_ranges import claim_rejection
from extender.simulate.admission.rejection import Rejection

_COMPUTE = ("cpu", "memory", "ephemeral-storage")


class Quotas:
    def __init__(self, base: View, view: View) -> None:
        """`view` is the what-if on `base`, and has the claims that it has added."""
        self._base, self._view = base, view
        self._by_namespace: dict[str, list[Quota]] = {}
        for quota in base.table(QUOTAS).values():
            self._by_namespace.setdefault(quota.key.partition("/")[0], []).append(quota)
        self._used: dict[str, Counter[str]] = {}
        self._claims_made: set[str] = set()
        self.peaks: dict[str, Counter[str]] = {}
        """By quota, the most of each resource that was in use after admitting a pod."""

    def admit(self, pod: Pod) -> Rejection | None:
        """Charge the pod and the claims that are made with it, or say why one is refused."""
        claims = [
            each for each in self._claims(pod.claims) if each.with_pod and each.key not in self._claims_made
        ]
        for claim in claims:
            if rejection := claim_rejection(claim, self._base):
                return rejection
        charges = list(self._charges(pod, claims))
        for quota, _ in charges:
            if problem := self._unspecified(quota, pod):
                return Rejection(f"ResourceQuota {quota.key}", problem)
        if not (rejection := self._charge(charges)):
            self._claims_made.update(pod.claims)
        return rejection

    def would_admit(self, pod: Pod, count: int) -> bool:
        """That many more like it. Nothing is charged."""
        if any(self._unspecified(quota, pod) for quota, _ in self._charges(pod, ())):
            return False
        return (room := self.room_for(pod)) is None or room[0] >= count

    def room_for(self, pod: Pod) -> tuple[int, Rejection] | None:
        """How many pods like it would be admitted, and why no more. None if no quota limits them."""
        claims = [each for each in self._claims(pod.claims) if each.with_pod]
        found = []
        for quota, charge in self._charges(pod, claims):
            for name, amount in charge.items():
                more = max((quota.hard[name] - (used := self._usage(quota)[name])) // amount, 0)
                problem = _shortage(quota, name, used + more * amount, amount)
                found.append((more, Rejection(f"ResourceQuota {quota.key}", problem)))
        return min(found, default=None)

    def admit_claim(self, claim: Claim, smaller: Claim | None) -> Rejection | None:
        """`smaller` is the same claim as it was, if it grows."""
        total = _of_claims([replace(smaller, size=claim.size) if smaller else claim])
        more = total - _of_claims([smaller] if smaller else [])
        unscoped = (
            each
            for each in self._by_namespace.get(claim.key.partition("/")[0], ())
            if not each.scopes.requirements
        )
        return self._charge([(quota, _limited_by(quota, more)) for quota in unscoped])

    def release(self, pod: Pod, *, with_claims: bool) -> None:
        """`with_claims`: its ephemeral claims go with it."""
        ephemeral = pod.mounts.ephemeral if pod.mounts else ()
        self._claims_made.difference_update(ephemeral)
        for quota, charge in self._charges(pod, self._claims(ephemeral if with_claims else ())):
            self._usage(quota).subtract(charge)

    def charged(self) -> list[Quota]:
        """The quotas that have changed, with what is in use now."""
        return [replace(self._base.table(QUOTAS)[key], used=dict(used)) for key, used in self._used.items()]

    def _charge(self, charges: list[tuple[Quota, Counter[str]]]) -> Rejection | None:
        for quota, charge in charges:
            if problem := self._exceeded(quota, charge):
                return Rejection(f"ResourceQuota {quota.key}", problem)
        for quota, charge in charges:
            (used := self._usage(quota)).update(charge)
            now = Counter({name: used[name] for name in charge})
            self.peaks[quota.key] = self.peaks.get(quota.key, Counter()) | now
        return None

    def _claims(self, keys: Iterable[str]) -> list[Claim]:
        return list(filter(None, map(self._view.table(CLAIMS).get, keys)))

    def _charges(self, pod: Pod, claims: Collection[Claim]) -> Iterator[tuple[Quota, Counter[str]]]:
        for quota in self._by_namespace.get(pod.namespace, ()):
            if quota.scopes.matches(_scopes(pod)):
                made = (
                    Counter[str]()
                    if quota.scopes.requirements
                    else _of_claims(claims) + self._of_devices(pod)
                )
                yield quota, _limited_by(quota, _of_pod(pod) + made)

    def _of_devices(self, pod: Pod) -> Counter[str]:
        """For the claims from its templates. Each class is charged the most that an alternative may take."""
        total: Counter[str] = Counter()
        for template in filter(
            None, (self._view.table(CLAIM_TEMPLATES).get(c.template) for c in pod.device_claims)
        ):
            total["count/resourceclaims.resource.k8s.io"] += UNIT
            for alternatives in template.spec.requests:
                most: Counter[str] = Counter()
                for each in alternatives:
                    name = f"{each.device_class}.deviceclass.resource.k8s.io/devices"
                    most[name] = max(most[name], (each.count or MOST_PER_CLAIM) * UNIT)
                total.update(most)
        return total

    def _unspecified(self, quota: Quota, pod: Pod) -> str:
        counted = {name if "." in name else f"requests.{name}" for name in quota.hard}
        lacking = counted & pod.spec.unspecified
        # The copy of a running pod has not had the defaults that its real replacement will get.
        for each in in_namespace(self._base, LIMIT_RANGES, pod.namespace) if lacking else ():
            lacking -= {f"requests.{name}" for name in each.default_requests}
            lacking -= {f"limits.{name}" for name in each.default_limits}
        return f"every container must set {', '.join(sorted(lacking))}" if lacking else ""

    def _exceeded(self, quota: Quota, charge: Counter[str]) -> str:
        used = self._usage(quota)
        for name, amount in charge.items():
            if used[name] + amount > quota.hard[name]:
                return _shortage(quota, name, used[name], amount)
        return ""

    def _usage(self, quota: Quota) -> Counter[str]:
        if quota.key not in self._used:
            reported = quota.used.keys() >= quota.hard.keys()
            self._used[quota.key] = Counter({**({} if reported else self._counted(quota)), **quota.used})
        return self._used[quota.key]

    def _counted(self, quota: Quota) -> Counter[str]:
        namespace = quota.key.partition("/")[0]
        total = _of_claims(
            [each for each in in_namespace(self._base, CLAIMS, namespace) if not each.with_pod]
        )
        for pod in in_namespace(self._base, PODS, namespace):
            if quota.scopes.matches(_scopes(pod)):
                total.update(_of_pod(pod) + self._of_devices(pod))
        return total


def format_quota(name: str, amount: int) -> str:
    resource = name.removeprefix("requests.").removeprefix("limits.")
    return format_amount("memory" if resource.endswith("storage") else resource, amount)


def _shortage(quota: Quota, name: str, used: int, amount: int) -> str:
    now, most, more = (format_quota(name, n) for n in (used, quota.hard[name], amount))
    return f"{name} is at {now} of {most}, and it needs {more}"


def _limited_by(quota: Quota, charge: Counter[str]) -> Counter[str]:
    return Counter({name: charge[name] for name in quota.hard if charge[name]})


def _of_pod(pod: Pod) -> Counter[str]:
    requests = {f"requests.{name}": amount for name, amount in pod.requests.items()}
    limits = {f"limits.{name}": amount for name, amount in pod.spec.limits.items() if name in _COMPUTE}
    unprefixed = {name: amount for name, amount in pod.requests.items() if "/" not in name}
    return Counter({**unprefixed, **requests, **limits, "count/pods": UNIT})


def _of_claims(claims: Collection[Claim]) -> Counter[str]:
    total: Counter[str] = Counter()
    for claim in claims:
        total["count/persistentvolumeclaims"] += UNIT
        for prefix in ("", f"{claim.storage_class}.storageclass.storage.k8s.io/"):
            total.update({f"{prefix}persistentvolumeclaims": UNIT, f"{prefix}requests.storage": claim.size})
    return total


def _scopes(pod: Pod) -> Labels:
    spec = pod.spec
    asks = any(name in side for side in (spec.requests, spec.limits) for name in ("cpu", "memory"))
    scopes = {
        "Terminating" if spec.has_deadline else "NotTerminating": "",
        "NotBestEffort" if asks else "BestEffort": "",
    }
    if spec.priority_class:
        scopes["PriorityClass"] = spec.priority_class
    if spec.names_namespaces:
        scopes["CrossNamespacePodAffinity"] = ""
    return scopes
