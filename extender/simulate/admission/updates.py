"""Changes to a workload that the API server refuses."""

from extender.model.claim import RawClaim, parse_claim
from extender.simulate.admission.rejection import Rejection
from extender.simulate.workloads.workload import Workload

_BY = "the API server"


def update_rejection(workload: Workload, live: Workload) -> Rejection | None:
    if workload.selector != live.selector:
        return Rejection(_BY, f"its selector is {live.selector}, and cannot be changed")
    new, old = (
        {name: _asked(raw) for name, raw in each.claim_templates.items()} for each in (workload, live)
    )
    if new != old:
        return Rejection(_BY, "its volumeClaimTemplates cannot be changed")
    return None


def _asked(raw: RawClaim) -> object:
    claim = parse_claim(raw)
    return claim.size, claim.storage_class, claim.access_modes
