"""The bounds that a namespace's LimitRanges put on a new pod or claim."""

from collections.abc import Iterator

from extender.cluster.view import View
from extender.model.claim import Claim
from extender.model.container import RawResources, pod_limits, pod_requests
from extender.model.kinds import LIMIT_RANGES
from extender.model.limit_range import CLAIM, POD, Bounds
from extender.model.pod import RawPod
from extender.model.quantity import UNIT, Amounts, format_amount, parse_amounts
from extender.simulate.admission.defaults import in_namespace, with_default_resources
from extender.simulate.admission.rejection import Rejection


def limit_range_rejection(raw: RawPod, view: View) -> Rejection | None:
    ranges = in_namespace(view, LIMIT_RANGES, raw.metadata.namespace or "default")
    if not ranges:
        return None
    spec = with_default_resources(raw, view)
    totals = [("the pod", pod_requests(spec, {}), pod_limits(spec))]
    containers = [
        (f"container {each.name}", *_amounts(each.resources or RawResources()))
        for each in spec.every_container()
    ]
    problems = (
        Rejection(f"LimitRange {limit_range.key}", f"{whose} {problem}")
        for limit_range in ranges
        for bounds in limit_range.bounds
        if bounds.of != CLAIM
        for whose, requests, limits in (totals if bounds.of == POD else containers)
        for problem in (
            *_out_of_bounds(bounds, requests, limits),
            *(() if bounds.of == POD else _above_default(limit_range.default_limits, requests, limits)),
        )
    )
    return next(problems, None)


def claim_rejection(claim: Claim, view: View) -> Rejection | None:
    for limit_range in in_namespace(view, LIMIT_RANGES, claim.key.partition("/")[0]):
        for bounds in (each for each in limit_range.bounds if each.of == CLAIM):
            least, most = bounds.least.get("storage", 0), bounds.most.get("storage", claim.size)
            if not least <= claim.size <= most:
                side, bound = ("least", least) if claim.size < least else ("most", most)
                problem = f"the claim {claim.key} must ask for at {side} {format_amount('memory', bound)}"
                return Rejection(f"LimitRange {limit_range.key}", problem)
    return None


def _amounts(resources: RawResources) -> tuple[Amounts, Amounts]:
    return parse_amounts(resources.requests, "requests"), parse_amounts(resources.limits, "limits")


def _out_of_bounds(bounds: Bounds, requests: Amounts, limits: Amounts) -> Iterator[str]:
    for name, least in bounds.least.items():
        if requests.get(name, 0) < least:
            yield f"must request at least {format_amount(name, least)} {name}"
    for name, most in bounds.most.items():
        if name not in limits or max(limits[name], requests.get(name, 0)) > most:
            yield f"must be limited to at most {format_amount(name, most)} {name}"
    for name, ratio in bounds.ratio.items():
        if not 0 < limits.get(name, 0) * UNIT <= ratio * requests.get(name, 0):
            yield f"must have a {name} limit of at most {ratio / UNIT:g} times its request"


def _above_default(defaults: Amounts, requests: Amounts, limits: Amounts) -> Iterator[str]:
    for name in defaults:
        if requests.get(name, 0) > limits[name]:
            request, limit = (format_amount(name, each[name]) for each in (requests, limits))
            yield f"requests {request} {name}, above the default limit of {limit}"
