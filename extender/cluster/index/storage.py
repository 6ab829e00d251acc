"""Volumes, claims, capacities and attachments, filed the way that the volume rule looks for them."""

from extender.cluster.index.counts import file_under
from extender.model.claim import Claim
from extender.model.kinds import ATTACHMENTS, CAPACITIES, CLAIMS, VOLUMES, AnyKind
from extender.model.storage import Capacity, VolumeAttachment
from extender.model.volume import Volume

INDEXED_STORAGE: tuple[AnyKind, ...] = (VOLUMES, CLAIMS, CAPACITIES, ATTACHMENTS)


class StorageIndex:
    """Lists the keys of records. Its owner must report each change."""

    def __init__(self) -> None:
        self.available: dict[str, set[str]] = {}
        """Volumes by class."""
        self.kept_for: dict[str, tuple[str, ...]] = {}
        """Volumes by claim. There is an entry for every bound claim, so it is spared a set."""
        self.unbound: dict[str, set[str]] = {}
        """Claims by class."""
        self.capacities: dict[str, set[str]] = {}
        """By class."""
        self.attachments: dict[str, set[str]] = {}
        """By node."""

    def copy(self) -> "StorageIndex":
        other = StorageIndex()
        other.kept_for = dict(self.kept_for)
        other.available, other.unbound, other.capacities, other.attachments = (
            {name: set(keys) for name, keys in groups.items()}
            for groups in (self.available, self.unbound, self.capacities, self.attachments)
        )
        return other

    def changed(self, before: object, after: object) -> None:
        for record, sign in ((before, -1), (after, 1)):
            match record:
                case Volume(available=True):
                    file_under(self.available, record.storage_class, record.key, sign)
                case Volume() if record.claim:
                    others = tuple(key for key in self.kept_for.pop(record.claim, ()) if key != record.key)
                    if kept := (*others, record.key) if sign > 0 else others:
                        self.kept_for[record.claim] = kept
                case Claim(bound=False):
                    file_under(self.unbound, record.storage_class or "", record.key, sign)
                case Capacity():
                    file_under(self.capacities, record.storage_class, record.key, sign)
                case VolumeAttachment():
                    file_under(self.attachments, record.node, record.key, sign)
