"""Seeded random storage, and pods that use it."""

from extender.model.migration import EBS, MIGRATED_DRIVERS
from tests.lab import objects, volumes
from tests.lab.objects import HOSTNAME, ZONE
from tests.lab.random_objects import Dice
from tests.lab.volumes import DRIVER, NO_PROVISIONER

ZONES = "abc"
SIZES = ["1Gi", "2Gi", "5Gi"]
COUNTED = "counted.example.com"
CLASSES = ["late", "late", "zoned", "counted", "local", "local", "local", "now", "gone", ""]


class VolumeDice(Dice):
    def __init__(self, seed):
        super().__init__(seed)
        self.claim_names = [f"c{index}" for index in range(40)]
        self._spoken_for = set()

    def surroundings(self):
        return [
            objects.priority_class("high", 100),
            *map(self._node, self.node_names),
            *map(self._csi_node, self.node_names[1:]),
            volumes.storage_class("late"),
            volumes.storage_class("zoned", zones=self.sample(ZONES, 2)),
            volumes.storage_class("counted", COUNTED),
            volumes.storage_class("local", NO_PROVISIONER),
            volumes.storage_class("now", volumeBindingMode="Immediate"),
            volumes.counting_driver(COUNTED),
            *(self._capacity(f"room-{index}") for index in range(3)),
            *(self._free_volume(f"free-{index}") for index in range(self.randint(3, 12))),
            *(each for name in self.claim_names for each in self._claim(name)),
        ]

    def pod(self, name, *, node=None, incoming=False):
        # Placed pods' claims are bound, since the scheduler knows nothing of volumes that they would take.
        names = self.claim_names if incoming else self.claim_names[::2]
        made = objects.pod(
            name, node=node, claims=self.sample([*names, "absent"], self.choice([0, 1, 1, 1, 2, 2]))
        )
        mounts = made["spec"].setdefault("volumes", [])
        if self.chance(0.25):
            mounts.append({"name": "inline", **self._inline_disk()})
        if self.chance(0.03):
            spec = volumes.claim("", "late")["spec"]
            mounts.append({"name": "scratch", "ephemeral": {"volumeClaimTemplate": {"spec": spec}}})
        return made

    def _node(self, name):
        zone = self.choice([*ZONES, *ZONES, None])
        return objects.node(
            name, {"topology.ebs.csi.aws.com/zone": zone if self.chance(0.6) else None}, zone=zone
        )

    def _csi_node(self, name):
        driver = self.choice([DRIVER, DRIVER, MIGRATED_DRIVERS[EBS]])
        return volumes.csi_node(name, self.randint(1, 4), driver, migrated=[EBS] * self.chance(0.6))

    def _place(self):
        return self.choice([None, (ZONE, self.choice(ZONES)), (HOSTNAME, self.choice(self.node_names))])

    def _capacity(self, name):
        sizes = self.labels({"capacity": SIZES, "maximumVolumeSize": SIZES}, 0.7)
        return volumes.capacity(
            name, "counted", self.choice([None, *({ZONE: zone} for zone in ZONES)]), **sizes
        )

    def _free_volume(self, name):
        return volumes.volume(
            name,
            self.choice(["local", "local", "local", "zoned"]),
            on=self._place(),
            size=self.choice(SIZES),
            mode=self.choice(["ReadWriteOnce"] * 4 + ["ReadWriteMany"]),
            labels=self.labels({"speed": ["fast", "slow"]}),
            kept_for=self._claim_to_keep_for() if self.chance(0.25) else None,
            **self.labels({"volumeMode": ["Block"]}, 0.1),
        )

    def _claim_to_keep_for(self):
        """Never the same twice: of two volumes kept for a claim, the scheduler takes one at random."""
        name = self.choice(self.claim_names[1::2])
        taken = name in self._spoken_for
        self._spoken_for.add(name)
        return None if taken else name

    def _claim(self, name):
        if name in self.claim_names[::2]:
            keys = [ZONE, "failure-domain.beta.kubernetes.io/zone"]
            zones = self.labels(dict.fromkeys(keys, ("a", "b", "a__c")), 0.15)
            mode = self.choice(["ReadWriteOnce"] * 3 + ["ReadWriteOncePod"])
            attached = [volumes.attachment(name, self.choice(self.node_names))] if self.chance(0.3) else []
            claim, volume = volumes.bound(name, on=self._place(), mode=mode, labels=zones)
            return [claim, volumes.in_tree(volume) if self.chance(0.3) else volume, *attached]
        wishes = self.labels(
            {"selector": [objects.selector({"speed": "fast"})], "volumeMode": ["Block"]}, 0.12
        )
        selected = self.choice(self.node_names) if self.chance(0.1) else None
        return [
            volumes.claim(name, self.choice(CLASSES), size=self.choice(SIZES), selected=selected, **wishes)
        ]

    def _inline_disk(self):
        name, access = self.choice("pq"), {"readOnly": self.chance(0.5)}
        return self.choice(
            [
                {"gcePersistentDisk": {"pdName": name, **access}},
                {
                    "iscsi": {
                        "targetPortal": "127.0.0.1",
                        "iqn": f"iqn.2020-01.example:{name}",
                        "lun": 0,
                        **access,
                    }
                },
                {"rbd": {"monitors": self.sample("mno", 2), "image": name, **access}},
                {"awsElasticBlockStore": {"volumeID": f"vol-{name}", **access}},
            ]
        )
