"""Only some namespaces may claim devices that are in use."""

from extender.cluster.view import View
from extender.model.device_claim import ClaimTemplate, DeviceClaim
from extender.model.kinds import NAMESPACES
from extender.simulate.admission.rejection import Rejection

LABEL = "resource.kubernetes.io/admin-access"


def admin_rejection(claim: DeviceClaim | ClaimTemplate, view: View) -> Rejection | None:
    namespace = view.table(NAMESPACES).get(claim.key.partition("/")[0])
    asks = any(each.admin for alternatives in claim.spec.requests for each in alternatives)
    if asks and namespace and namespace.labels.get(LABEL) != "true":
        return Rejection("the API server", f"adminAccess needs the label {LABEL}=true on its namespace")
    return None
