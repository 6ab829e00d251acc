"""In-tree volume plugins, and the CSI drivers that have taken their places."""

from msgspec.structs import replace

from extender.model.labels import Labels
from extender.model.selector import IN, NodeSelector, NodeTerm, Requirement

ZONE, REGION = "topology.kubernetes.io/zone", "topology.kubernetes.io/region"
BETA_ZONE, BETA_REGION = "failure-domain.beta.kubernetes.io/zone", "failure-domain.beta.kubernetes.io/region"

EBS, GCE, AZURE = "kubernetes.io/aws-ebs", "kubernetes.io/gce-pd", "kubernetes.io/azure-disk"
CINDER, PORTWORX = "kubernetes.io/cinder", "kubernetes.io/portworx-volume"
MIGRATED_DRIVERS = {
    EBS: "ebs.csi.aws.com",
    GCE: "pd.csi.storage.gke.io",
    AZURE: "disk.csi.azure.com",
    CINDER: "cinder.csi.openstack.org",
    PORTWORX: "pxd.portworx.com",
}
"""Those whose volumes count towards the driver's attach limit. vSphere's do not."""

_DRIVERS_ZONE_KEYS = {
    EBS: "topology.ebs.csi.aws.com/zone",
    GCE: "topology.gke.io/zone",
    CINDER: "topology.cinder.csi.openstack.org/zone",
}


def migrated_affinity(plugin: str, affinity: NodeSelector | None, labels: Labels) -> NodeSelector | None:
    """What the scheduler compares a migrated node with, in place of a volume's affinity. None if the same."""
    if plugin not in _DRIVERS_ZONE_KEYS:
        return None
    terms = affinity.terms if affinity else ()
    keys = {each.key for term in terms for each in term.expressions}
    zone = next((key for where in (keys, labels) for key in (ZONE, BETA_ZONE) if key in where), None)
    if zone is None:
        return None
    renamed = {zone: _DRIVERS_ZONE_KEYS[plugin]} | ({BETA_REGION: REGION} if zone == BETA_ZONE else {})
    added = () if zone in keys else (Requirement(zone, IN, tuple(labels[zone].split("__"))),)
    return NodeSelector(
        tuple(
            replace(
                term,
                expressions=tuple(
                    replace(r, key=renamed.get(r.key, r.key)) for r in term.expressions + added
                ),
            )
            for term in terms or (NodeTerm((), ()),)
        )
    )
