"""The volumes of a pod that affect where it can run."""

from collections.abc import Iterator
from sys import intern

from msgspec import Struct
from msgspec.structs import replace

from extender.model.claim import RawClaim
from extender.model.shape import Shape
from extender.model.volume import Attachment, RawDisks

MAX_IMAGE_NAME = 64


class RawClaimSource(Shape):
    claim_name: str = ""


class RawEphemeral(Shape):
    volume_claim_template: RawClaim | None = None


class RawIscsi(Shape):
    iqn: str | None = None
    read_only: bool | None = None


class RawRbd(Shape):
    monitors: list[str] | None = None
    pool: str | None = None
    image: str | None = None
    read_only: bool | None = None


class RawImageSource(Shape):
    reference: str | None = None


class RawLocal(Shape):
    medium: str | None = None


class RawMount(RawDisks):
    name: str | None = None
    persistent_volume_claim: RawClaimSource | None = None
    ephemeral: RawEphemeral | None = None
    iscsi: RawIscsi | None = None
    rbd: RawRbd | None = None
    image: RawImageSource | None = None
    empty_dir: RawLocal | None = None
    host_path: RawLocal | None = None


class Mounts(Struct, frozen=True, gc=False):
    claims: tuple[str, ...]
    """The keys of its PersistentVolumeClaims."""
    ephemeral: tuple[str, ...]
    """Those of the claims that must belong to the pod."""
    disks: tuple[tuple[str, bool], ...]
    """Inline disks, and whether each is written to. Pods on one node may share one only if none writes."""
    attachments: tuple[Attachment, ...]
    """What its inline disks attach to the node."""
    classes: tuple[str | None, ...] = ()
    """The class that the template of each ephemeral claim asks for. None is the default one."""

    @property
    def count(self) -> int:
        """An upper bound on the volumes that the pod attaches to its node."""
        return len(self.claims) + len(self.attachments)

    def without_ephemeral(self) -> "Mounts":
        return replace(
            self,
            claims=tuple(key for key in self.claims if key not in self.ephemeral),
            ephemeral=(),
            classes=(),
        )


def ephemeral_claim(pod_key: str, mount: RawMount) -> str:
    return f"{pod_key}-{mount.name}"


def on_the_nodes_disk(raw: list[RawMount] | None) -> list[str]:
    sources = ((each.name or "?", each.host_path or each.empty_dir) for each in raw or ())
    return [name for name, local in sources if local and local.medium != "Memory"] if raw else []


def parse_mounts(raw: list[RawMount] | None, pod_key: str) -> Mounts | None:
    if not raw:
        return None
    claims, ephemeral = dict[str, None](), dict[str, str | None]()
    disks, attachments = set[tuple[str, bool]](), list[Attachment]()
    for mount in raw:
        if source := mount.persistent_volume_claim:
            claims[intern(f"{pod_key.partition('/')[0]}/{source.claim_name}")] = None
        elif mount.ephemeral:
            template, key = (
                mount.ephemeral.volume_claim_template or RawClaim(),
                ephemeral_claim(pod_key, mount),
            )
            claims[key], ephemeral[key] = None, template.spec.class_name(template.metadata)
        elif not (mount.empty_dir or mount.host_path or mount == RawMount(name=mount.name)):
            disks.update(_disks(mount))
            attachments += filter(None, [mount.attachment()])
    if not (claims or disks or attachments):
        return None
    return Mounts(
        tuple(claims), tuple(ephemeral), tuple(sorted(disks)), tuple(attachments), tuple(ephemeral.values())
    )


def _disks(mount: RawMount) -> Iterator[tuple[str, bool]]:
    if ebs := mount.aws_elastic_block_store:
        yield f"EBS volume {ebs.volume_id}", True  # not even readers can share one
    if disk := mount.gce_persistent_disk:
        yield f"GCE disk {disk.pd_name}", not disk.read_only
    if target := mount.iscsi:
        yield f"iSCSI target {target.iqn}", not target.read_only
    if rbd := mount.rbd:
        image = f"{rbd.pool or 'rbd'}/{rbd.image}"
        if len(image) > MAX_IMAGE_NAME:  # it is repeated for each monitor
            image = f"{image[:MAX_IMAGE_NAME]}…{hash(image):x}"
        for monitor in rbd.monitors or ():
            yield f"RBD image {image} at {monitor}", not rbd.read_only
