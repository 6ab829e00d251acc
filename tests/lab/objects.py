"""Builders of Kubernetes manifests as plain dicts. Arguments in camelCase pass in as they are."""

HOSTNAME = "kubernetes.io/hostname"
ZONE = "topology.kubernetes.io/zone"
IMAGE = "registry.k8s.io/pause:3.10"


def _present(**fields):
    return {key: value for key, value in fields.items() if value is not None}


def _object(api_version, kind, name, *, namespace=None, labels=None, annotations=None, **body):
    metadata = _present(name=name, namespace=namespace, labels=labels, annotations=annotations)
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **_present(**body)}


def node(name, labels=None, *, zone=None, cpu="4", memory="16Gi", pods=110, resources=None, **spec):
    """`spec`: taints, unschedulable."""
    room = {"cpu": str(cpu), "memory": memory, "pods": str(pods), **(resources or {})}
    labels = _present(**{HOSTNAME: name, ZONE: zone, **(labels or {})})
    status = {"capacity": room, "allocatable": dict(room)}
    return _object("v1", "Node", name, labels=labels, spec=spec, status=status)


def pod(
    name, labels=None, *, namespace="default", node=None, annotations=None, uid=None, status=None, **spec
):
    """`spec` is as for `pod_spec`. `uid` and `status` are for pods that no API server will fill in."""
    spec = pod_spec(**spec) | _present(nodeName=node)
    metadata = {"namespace": namespace, "labels": labels, "annotations": annotations}
    built = _object("v1", "Pod", name, **metadata, spec=spec, status=status)
    built["metadata"] |= _present(uid=uid)
    return built


def pod_spec(*, cpu=None, memory=None, near=(), apart=(), gates=(), claims=(), **spec):
    """`near` and `apart` list affinity and anti-affinity terms, each a `term` or a `preferred` one."""
    container = {"name": "main", "image": IMAGE}
    if requests := _present(cpu=cpu and str(cpu), memory=memory):
        container["resources"] = {"requests": requests}
    rules = _present(podAffinity=_rule(near), podAntiAffinity=_rule(apart)) | spec.pop("affinity", {})
    return _present(
        containers=[container],
        terminationGracePeriodSeconds=0,  # no kubelet will confirm a deletion
        affinity=rules or None,
        schedulingGates=[{"name": gate} for gate in gates] or None,
        volumes=[{"name": claim, "persistentVolumeClaim": {"claimName": claim}} for claim in claims] or None,
    ) | _present(**spec)


def _rule(terms):
    rule = _present(
        requiredDuringSchedulingIgnoredDuringExecution=[t for t in terms if "weight" not in t] or None,
        preferredDuringSchedulingIgnoredDuringExecution=[t for t in terms if "weight" in t] or None,
    )
    return rule or None


def expression(key, operator, *values):
    return _present(key=key, operator=operator, values=list(values) or None)


def selector(labels=None, *expressions):
    return _present(matchLabels=labels or None, matchExpressions=list(expressions) or None)


def term(labels, topology=HOSTNAME, *, expressions=(), **fields):
    """`labels` of `{}` select every pod, and None gives a null selector. `fields`: matchLabelKeys, ..."""
    chosen = None if labels is None and not expressions else selector(labels, *expressions)
    return _present(labelSelector=chosen, topologyKey=topology, **fields)


def preferred(affinity_term, weight=100):
    return {"weight": weight, "podAffinityTerm": affinity_term}


def node_affinity(*terms):
    """For `affinity=`. Each term is a list of `expression`s."""
    required = {"nodeSelectorTerms": [{"matchExpressions": list(each)} for each in terms]}
    return {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": required}}


def preferred_nodes(*expressions, weight=100):
    """For `affinity=`."""
    wish = {"weight": weight, "preference": {"matchExpressions": list(expressions)}}
    return {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [wish]}}


def taint(key, value=None, effect="NoSchedule"):
    return _present(key=key, value=value, effect=effect)


def toleration(key, value=None, effect=None, **fields):
    operator = "Exists" if value is None else "Equal"
    return _present(key=key, operator=operator, value=value, effect=effect, **fields)


def namespace(name, labels=None):
    return _object("v1", "Namespace", name, labels=labels)


def priority_class(name, value, **fields):
    """`fields`: preemptionPolicy, globalDefault, annotations."""
    return _object("scheduling.k8s.io/v1", "PriorityClass", name, value=value, **fields)


def runtime_class(name, *, overhead=None, **scheduling):
    """`scheduling`: nodeSelector, tolerations."""
    fields = {
        "handler": "runc",
        "scheduling": scheduling or None,
        "overhead": overhead and {"podFixed": overhead},
    }
    return _object("node.k8s.io/v1", "RuntimeClass", name, **fields)


def disruption_budget(name, labels, *, namespace="default", status=None, **spec):
    """`spec`: minAvailable or maxUnavailable."""
    spec["selector"] = selector(labels)
    return _object("policy/v1", "PodDisruptionBudget", name, namespace=namespace, spec=spec, status=status)


def deployment(name, replicas, labels=None, *, namespace="default", surge=None, unavailable=None, **spec):
    """Its pods are labelled `app: name` unless `labels` are given; `spec` is as for `pod_spec`."""
    labels = labels or {"app": name}
    rolling = _present(maxSurge=surge, maxUnavailable=unavailable)
    body = _present(
        replicas=replicas,
        selector=selector(labels),
        strategy={"type": "RollingUpdate", "rollingUpdate": rolling} if rolling else None,
        template={"metadata": {"labels": dict(labels)}, "spec": pod_spec(**spec)},
    )
    return _object("apps/v1", "Deployment", name, namespace=namespace, spec=body)
