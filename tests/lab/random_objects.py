"""Seeded random clusters and pods, drawn from few values so that rules often meet."""

import random

from tests.lab import objects
from tests.lab.objects import HOSTNAME, IMAGE, ZONE, expression

NAMESPACES = ["shop", "ops", "lab"]
POD_LABELS = {"app": ["web", "db", "cache"], "rev": ["1", "2"], "tier": ["front", "back", ""]}
NODE_LABELS = {
    ZONE: ["a", "b", "c", ""],
    "rack": ["r", "s"],
    "pool": ["a", "b"],
    "gen": ["1", "5", "03", "x"],
}
NAMESPACE_LABELS = {"env": ["prod", "test"], "team": ["a", "b"]}
PRIORITIES = {"low": -5, "high": 100}
RUNTIMES = ["gvisor", "wasm"]

_TAINT_KEYS = ["spot", "gpu", "node.kubernetes.io/not-ready", "node.kubernetes.io/unschedulable"]
_EFFECTS = ["NoSchedule", "NoExecute", "PreferNoSchedule"]
_QUANTITIES = {
    "cpu": ["0", "100m", "0.25", "500m", "1", "1500m", "2", "1e-4"],
    "memory": ["0", "256Mi", "1G", "1.5Gi", "1500000Ki", "2e9", "100m"],
    "ephemeral-storage": ["1Gi", "4Gi"],
}
_GPU = "example.com/gpu"


class Dice(random.Random):
    """`affinity` and `fit` scale how often each family of rules appears."""

    def __init__(self, seed, *, affinity=1.0, fit=1.0):
        super().__init__(seed)
        self.affinity, self.fit = affinity, fit
        self.node_names = [f"n{index}" for index in range(self.randint(3, 9))]

    def chance(self, probability):
        return self.random() < probability

    def some(self, make, most):
        return [make() for _ in range(self.randint(1, most))]

    def labels(self, choices, probability=0.75):
        return {key: self.choice(values) for key, values in choices.items() if self.chance(probability)}

    def surroundings(self):
        """Everything but pods."""
        default = self.choice([None, None, *PRIORITIES])
        return [
            *(objects.namespace(name, self.labels(NAMESPACE_LABELS)) for name in NAMESPACES),
            *(
                objects.priority_class(n, value, globalDefault=n == default)
                for n, value in PRIORITIES.items()
            ),
            *map(self.runtime_class, RUNTIMES),
            *map(self.node, self.node_names),
        ]

    def services(self):
        """They give a pod with no spread constraints the default ones."""
        return [
            objects.service(f"s{index}", self.labels(POD_LABELS, 0.4), namespace=self.choice(NAMESPACES))
            for index in range(10)
        ]

    def runtime_class(self, name):
        scheduling = self.labels({"nodeSelector": [{"pool": "a"}, {"pool": "b"}]}, 0.5)
        if self.chance(0.6):
            scheduling["tolerations"] = list(
                {t.get("key"): t for t in self.some(self.toleration, 2)}.values()
            )
        overhead = {"cpu": "250m", "memory": "300Mi"} if self.chance(0.5) else None
        return objects.runtime_class(name, overhead=overhead, **scheduling)

    def node(self, name):
        spec = {}
        if self.chance(0.3 * self.fit):
            keys = self.sample(_TAINT_KEYS[:3], self.randint(1, 2))
            spec["taints"] = [objects.taint(k, self.choice([None, "a"]), self.choice(_EFFECTS)) for k in keys]
        if self.chance(0.12 * self.fit):
            spec["unschedulable"] = True
        room = {"ephemeral-storage": "10Gi", **self.labels({_GPU: ["0", "1", "2"]}, 0.6)}
        size = {"cpu": self.choice(["2", "3500m", "8"]), "memory": self.choice(["4Gi", "8G", "16Gi"])}
        pods = self.choice([3, 110, 110]) if self.fit else 110
        return objects.node(name, self.labels(NODE_LABELS, 0.85), pods=pods, resources=room, **size, **spec)

    def pod(self, name, *, node=None, incoming=False):
        spec = self._affinity_rules(incoming) | self._fit_rules()
        if self.chance(0.4):
            spec["priorityClassName"] = self.choice(list(PRIORITIES))
        return objects.pod(
            name, self.labels(POD_LABELS), namespace=self.choice(NAMESPACES), node=node, **spec
        )

    def requirement(self, choices, operators=("In", "In", "NotIn", "Exists", "DoesNotExist")):
        key, operator = self.choice(list(choices)), self.choice(operators)
        if operator in ("Gt", "Lt"):
            return expression("gen", operator, self.choice(["0", "1", "5"]))
        values = self.sample(choices[key], self.randint(1, 2)) if operator.endswith("In") else ()
        return expression(key, operator, *values)

    def selector(self, choices):
        expressions = self.some(lambda: self.requirement(choices), 2) if self.chance(0.4) else ()
        return objects.selector(self.labels(choices, 0.25), *expressions)

    def term(self, incoming=False):
        term = {"topologyKey": self.choice([HOSTNAME, HOSTNAME, ZONE, ZONE, "rack", "absent"])}
        if self.chance(0.95):
            term["labelSelector"] = self.selector(POD_LABELS)
        if self.chance(0.25):
            term["namespaces"] = self.sample(NAMESPACES, self.randint(1, 2))
        if self.chance(0.45):
            picks = term["namespaceSelector"] = self.selector(NAMESPACE_LABELS)
            if incoming and "matchExpressions" in picks:
                # Stock matches every namespace if all are NotIn or DoesNotExist (kubernetes#141526).
                picks["matchExpressions"].append(expression("kubernetes.io/metadata.name", "Exists"))
        for field in ("matchLabelKeys", "mismatchLabelKeys"):
            if self.chance(0.15):
                term[field] = self.some(lambda: self.choice([*POD_LABELS, "absent"]), 2)
        return term

    def toleration(self):
        effect = self.choice([None, *_EFFECTS])
        if self.chance(0.15):
            return objects.toleration(None, effect=effect)
        seconds = self.choice([None, 60, 600]) if effect == "NoExecute" else None
        key, value = self.choice(_TAINT_KEYS), self.choice([None, None, "a", ""])
        return objects.toleration(key, value, effect, tolerationSeconds=seconds)

    def requests(self):
        return self.labels(_QUANTITIES, 0.5)

    def _affinity_rules(self, incoming):
        rules = {"near": [], "apart": []}
        for side, often in (("near", 0.2), ("apart", 0.35 if incoming else 0.15)):
            if self.chance(often * self.affinity):
                rules[side] += self.some(lambda: self.term(incoming), 2)
            if self.chance(0.4 * self.affinity):
                rules[side] += self.some(
                    lambda: objects.preferred(self.term(incoming), self.randint(1, 100)), 2
                )
        return rules

    def _fit_rules(self):
        options = {
            "containers": (0.8, lambda: [self._container(f"c{i}") for i in range(self.randint(1, 2))]),
            "initContainers": (
                0.3,
                lambda: [self._container(f"i{i}", init=True) for i in range(self.randint(1, 3))],
            ),
            "resources": (0.12, self._pod_resources),
            "hostNetwork": (0.1, lambda: True),
            "tolerations": (0.5, lambda: self.some(self.toleration, 3)),
            "nodeSelector": (0.2, lambda: self.labels(NODE_LABELS, 0.25)),
            "affinity": (0.4, self._node_affinity),
            "topologySpreadConstraints": (0.45, self._spread),
            "runtimeClassName": (0.2, lambda: self.choice(RUNTIMES)),
        }
        spec = {name: make() for name, (often, make) in options.items() if self.chance(often * self.fit)}
        for container in spec.get("containers", []) + spec.get("initContainers", []):
            for port in container.get("ports", ()) if spec.get("hostNetwork") else ():
                port.pop("hostPort", None)
        return spec

    def _container(self, name, init=False):
        resources = {self.choice(["requests", "requests", "limits"]): self.requests()}
        if self.chance(0.1):
            resources.setdefault("limits", {})[_GPU] = "1"
        container = {"name": name, "image": IMAGE, "resources": resources}
        if init and self.chance(0.5):
            container["restartPolicy"] = "Always"
        if self.chance(0.25):
            number = self.choice([80, 443])
            choices = {
                "hostPort": [number],
                "protocol": ["TCP", "UDP"],
                "hostIP": ["0.0.0.0", "10.0.0.1", "10.0.0.2"],
            }
            container["ports"] = [{"containerPort": number, **self.labels(choices, 0.6)}]
        return container

    def _pod_resources(self):
        sizes = {"cpu": ["2", "3"], "memory": ["3Gi", "6Gi"]}
        return {side: self.labels(sizes, 0.6) for side in ("requests", "limits") if self.chance(0.6)}

    def _node_affinity(self):
        operators = ("In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt")

        def term():
            made = {}
            if self.chance(0.8):
                made["matchExpressions"] = self.some(lambda: self.requirement(NODE_LABELS, operators), 2)
            if self.chance(0.25):
                operator, name = self.choice(["In", "NotIn"]), self.choice(self.node_names)
                made["matchFields"] = [expression("metadata.name", operator, name)]
            return made

        required = {"nodeSelectorTerms": self.some(term, 3)}
        wishes = self.some(lambda: {"weight": self.randint(1, 100), "preference": term()}, 3)
        sides = {"requiredDuringSchedulingIgnoredDuringExecution": [required]}
        sides["preferredDuringSchedulingIgnoredDuringExecution"] = [wishes]
        return {"nodeAffinity": self.labels(sides, 0.7)}

    def _spread(self):
        constraints = []
        for key in self.sample([HOSTNAME, ZONE, "rack"], self.choice([1, 1, 2])):
            hard = self.chance(0.65)
            policies = dict.fromkeys(("nodeAffinityPolicy", "nodeTaintsPolicy"), ("Honor", "Ignore"))
            constraint = {
                "topologyKey": key,
                "maxSkew": self.choice([1, 1, 1, 2]),
                "whenUnsatisfiable": "DoNotSchedule" if hard else "ScheduleAnyway",
                **self.labels(policies, 0.4),
                **self.labels({"minDomains": [2, 3, 6]}, 0.3 * hard),
                **self.labels({"matchLabelKeys": [["rev"], ["app", "absent"]]}, 0.2),
            }
            if self.chance(0.95):
                wide = objects.selector(None, expression("app", "Exists"))
                constraint["labelSelector"] = wide if self.chance(0.4) else self.selector(POD_LABELS)
            constraints.append(constraint)
        return constraints
