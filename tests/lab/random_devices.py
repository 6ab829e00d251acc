"""Seeded random devices, and claims for them. None has `distinctAttribute`, which 1.34 does not enforce."""

from tests.lab import objects
from tests.lab.devices import (
    ATTRIBUTES,
    CAPACITY,
    DRIVER,
    asking,
    device,
    device_claim,
    device_class,
    resource_slice,
)
from tests.lab.objects import expression, taint, toleration
from tests.lab.random_objects import Dice

NICS, EXTENDED = "nic.example.com", "example.com/gpu"
SELECTORS = [
    f"{ATTRIBUTES}.model == 'big'",
    f"{ATTRIBUTES}['model'].upperAscii().matches('^S[A-Z]{{4}}$')",
    f"{ATTRIBUTES}.?fast.orValue(false) || {ATTRIBUTES}.bus > 0",
    f"'fast' in {ATTRIBUTES} && !{ATTRIBUTES}.fast",
    "!has(device.attributes['absent.example.com'].x) && !('absent.example.com' in device.attributes)",
    f"cel.bind(own, {ATTRIBUTES}, own.model in ['small', 'tiny'] && own.bus != 2)",
    f"{ATTRIBUTES}.exists(name, name.startsWith('fa'))",
    f"{ATTRIBUTES}.firmware.compareTo(semver('1.10.0-rc.1')) > 0",
    f"{ATTRIBUTES}.firmware == semver('1.9.0') || {ATTRIBUTES}.firmware.minor() == 0",
    f"{CAPACITY}.memory.isGreaterThan(quantity('20G').add(1))",
    f"{CAPACITY}.memory == quantity('16384Mi') && {CAPACITY}.memory.asInteger() > 0",
]
_POLICIES = [
    None,
    {"default": "2G", "validRange": {"min": "1G", "max": "6G", "step": "1G"}},
    {"default": "3G", "validValues": ["1G", "3G", "5G"]},
]


class DeviceDice(Dice):
    def __init__(self, seed):
        super().__init__(seed)
        self.consumable = seed % 2 == 1
        """With that feature, 1.34 checks the capacity of the wrong device in a slice, or panics. So a node
        then has one slice of GPUs, all of one size."""
        self._memory = None

    def surroundings(self):
        nodes = [
            objects.node(
                name, {"rack": self.choice("ab")}, resources={EXTENDED: "1"} if self.chance(0.2) else None
            )
            for name in self.node_names
        ]
        own = f"device.driver == '{DRIVER}'"
        return [
            *nodes,
            device_class("gpu", own, extendedResourceName=EXTENDED),
            device_class("big", own, SELECTORS[0]),
            device_class("nic", f"device.driver == '{NICS}'"),
            *(each for name in self.node_names for each in self._slices_of(name)),
            *([] if self.consumable else [self._fabric()]),
        ]

    def _fabric(self):
        """Devices that several nodes reach."""
        rack = {"nodeSelectorTerms": [{"matchExpressions": [expression("rack", "In", "a")]}]}
        reaches = [{"allNodes": True}, {"nodeSelector": rack}, {"nodeName": self.choice(self.node_names)}]
        if self.chance(0.5):
            return resource_slice(None, [self._gpu("far")], pool="fabric", **self.choice(reaches[:2]))
        devices = [self._gpu(f"far-{index}", **self.choice(reaches)) for index in range(2)]
        return resource_slice(None, devices, pool="fabric", perDeviceNodeSelection=True)

    def claim(self, name, *, small=False):
        if self.consumable and self.chance(0.25):
            size = self.choice([None, *({"speed": each} for each in ("500M", "2500M", "5G", "7G"))])
            return device_claim(name, asking(of="nic", capacity=size))
        if small:
            return device_claim(name, self._request(most=1))
        if self.chance(0.1):
            return device_claim(name, self._request() | {"allocationMode": "All", "count": None})
        requests = self.some(lambda: self.some(self._request, 2) if self.chance(0.3) else self._exact(), 2)
        match = {"matchAttribute": f"{DRIVER}/{self.choice(['bus', 'model', 'fast'])}"}
        match |= self.labels({"requests": [["r0"]]}, 0.3)
        return device_claim(name, *requests, constraints=[match] if self.chance(0.35) else None)

    def _exact(self):
        return self._request() | self.labels({"adminAccess": [True]}, 0.1)

    def _request(self, most=2):
        return asking(
            *self.sample(SELECTORS, self.choice([0, 0, 1, 1])),
            of=self.choice(["gpu", "gpu", "gpu", "big"]),
            count=self.randint(1, most),
            capacity={"memory": "20Gi"} if self.consumable and self.chance(0.15) else None,
            tolerations=[toleration("hot")] if self.chance(0.3) else None,
        )

    def _slices_of(self, node):
        if self.consumable:
            self._memory = self.choice(["16Gi", "40Gi"])
        if self.consumable and self.chance(0.7):
            policy = objects.present(value="10G", requestPolicy=self.choice(_POLICIES))
            nic = device("nic", None, {"speed": policy}, allowMultipleAllocations=True)
            yield resource_slice(node, [nic], driver=NICS)
        # With counters the verdict can depend on the order of the pools, which is random before 1.36.
        if self.consumable and self.chance(0.4):
            sizes = {"whole": "4", "half-0": "2", "half-1": "2", "quarter": "1"}
            parts = [self._gpu(name, draws={"cores": size}) for name, size in sizes.items()]
            yield resource_slice(node, parts, card={"cores": "4"}, generation=2)
        elif self.chance(0.85):
            yield resource_slice(
                node, [self._gpu(f"gpu-{i}") for i in range(self.randint(1, 5))], generation=2
            )
        if self.chance(0.2):
            yield resource_slice(node, [self._gpu("old")], name=f"{node}-outdated")

    def _gpu(self, name, **fields):
        attributes = {
            "model": self.choice(["big", "small"]),
            f"{DRIVER}/bus": self.randint(0, 2),
            "firmware": {"version": self.choice(["1.9.0+b7", "1.10.0-beta", "1.10.0", "2.0.0"])},
            **self.labels({"fast": [True, False]}, 0.6),
        }
        taints = (
            [taint("hot", effect=self.choice(["NoSchedule", "NoExecute"]))] if self.chance(0.12) else None
        )
        return device(
            name,
            attributes,
            {"memory": self._memory or self.choice(["16Gi", "40Gi"])},
            taints=taints,
            **fields,
        )
