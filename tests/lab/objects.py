"""Builders of Kubernetes manifests as plain dicts. Arguments in camelCase pass in as they are."""

import copy

HOSTNAME = "kubernetes.io/hostname"
ZONE = "topology.kubernetes.io/zone"
IMAGE = "registry.k8s.io/pause:3.10"


def present(**fields):
    return {key: value for key, value in fields.items() if value is not None}


def manifest(api_version, kind, name, *, namespace=None, labels=None, annotations=None, **body):
    metadata = present(name=name, namespace=namespace, labels=labels, annotations=annotations)
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **present(**body)}


def node(name, labels=None, *, zone=None, cpu="4", memory="16Gi", pods=110, resources=None, **spec):
    """`spec`: taints, unschedulable."""
    room = {"cpu": str(cpu), "memory": memory, "pods": str(pods), **(resources or {})}
    labels = present(**{HOSTNAME: name, ZONE: zone, **(labels or {})})
    status = {"capacity": room, "allocatable": dict(room)}
    return manifest("v1", "Node", name, labels=labels, spec=spec, status=status)


def pod(
    name, labels=None, *, namespace="default", node=None, annotations=None, uid=None, status=None, **spec
):
    """`spec` is as for `pod_spec`. `uid` and `status` are for pods that no API server will fill in."""
    spec = pod_spec(**spec) | present(nodeName=node)
    metadata = {"namespace": namespace, "labels": labels, "annotations": annotations}
    built = manifest("v1", "Pod", name, **metadata, spec=spec, status=status)
    built["metadata"] |= present(uid=uid)
    return built


def pod_spec(*, cpu=None, memory=None, near=(), apart=(), gates=(), claims=(), **spec):
    """`near` and `apart` list affinity and anti-affinity terms, each a `term` or a `preferred` one."""
    container = {"name": "main", "image": IMAGE}
    if requests := present(cpu=cpu and str(cpu), memory=memory):
        container["resources"] = {"requests": requests}
    rules = present(podAffinity=_rule(near), podAntiAffinity=_rule(apart)) | spec.pop("affinity", {})
    return present(
        containers=[container],
        terminationGracePeriodSeconds=0,  # no kubelet will confirm a deletion
        affinity=rules or None,
        schedulingGates=[{"name": gate} for gate in gates] or None,
        volumes=[{"name": claim, "persistentVolumeClaim": {"claimName": claim}} for claim in claims] or None,
    ) | present(**spec)


def requesting(resources, **fields):
    """For `containers=`. `fields`: ports."""
    return [{"name": "main", "image": IMAGE, "resources": {"limits": resources}, **fields}]


def _rule(terms):
    rule = present(
        requiredDuringSchedulingIgnoredDuringExecution=[t for t in terms if "weight" not in t] or None,
        preferredDuringSchedulingIgnoredDuringExecution=[t for t in terms if "weight" in t] or None,
    )
    return rule or None


def expression(key, operator, *values):
    return present(key=key, operator=operator, values=list(values) or None)


def selector(labels=None, *expressions):
    return present(matchLabels=labels or None, matchExpressions=list(expressions) or None)


def term(labels, topology=HOSTNAME, *, expressions=(), **fields):
    """`labels` of `{}` select every pod, and None gives a null selector. `fields`: matchLabelKeys, ..."""
    chosen = None if labels is None and not expressions else selector(labels, *expressions)
    return present(labelSelector=chosen, topologyKey=topology, **fields)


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
    return present(key=key, value=value, effect=effect)


def unreachable(made):
    """The node, as its controller leaves it once it stops answering."""
    taints = [taint("node.kubernetes.io/unreachable", effect=each) for each in ("NoSchedule", "NoExecute")]
    return made | {"spec": made["spec"] | {"taints": taints}}


def toleration(key, value=None, effect=None, **fields):
    operator = "Exists" if value is None else "Equal"
    return present(key=key, operator=operator, value=value, effect=effect, **fields)


def namespace(name, labels=None):
    return manifest("v1", "Namespace", name, labels=labels)


def priority_class(name, value, **fields):
    """`fields`: preemptionPolicy, globalDefault, annotations."""
    return manifest("scheduling.k8s.io/v1", "PriorityClass", name, value=value, **fields)


def runtime_class(name, *, overhead=None, **scheduling):
    """`scheduling`: nodeSelector, tolerations."""
    fields = {
        "handler": "runc",
        "scheduling": scheduling or None,
        "overhead": overhead and {"podFixed": overhead},
    }
    return manifest("node.k8s.io/v1", "RuntimeClass", name, **fields)


def disruption_budget(name, labels, *, namespace="default", status=None, **spec):
    """`spec`: minAvailable or maxUnavailable."""
    spec["selector"] = selector(labels)
    return manifest("policy/v1", "PodDisruptionBudget", name, namespace=namespace, spec=spec, status=status)


def deployment(name, replicas, labels=None, *, namespace="default", surge=None, unavailable=None, **spec):
    """Its pods are labelled `app: name` unless `labels` are given; `spec` is as for `pod_spec`."""
    labels = labels or {"app": name}
    rolling = present(maxSurge=surge, maxUnavailable=unavailable)
    body = present(
        replicas=replicas,
        selector=selector(labels),
        strategy={"type": "RollingUpdate", "rollingUpdate": rolling} if rolling else None,
        template={"metadata": {"labels": dict(labels)}, "spec": pod_spec(**spec)},
    )
    return manifest("apps/v1", "Deployment", name, namespace=namespace, spec=body)


def stateful_set(name, replicas, labels=None, *, templates=(), **spec):
    """As `deployment`. Its pods are all created at once; `templates` are claims."""
    made = deployment(name, replicas, labels, **spec) | {"kind": "StatefulSet"}
    templates = [{"metadata": {"name": each["metadata"]["name"]}, "spec": each["spec"]} for each in templates]
    made["spec"] |= {"podManagementPolicy": "Parallel", "volumeClaimTemplates": templates}
    return made


def spread(labels, topology=ZONE, *, skew=1, hard=True, **fields):
    """For `topologySpreadConstraints=`."""
    when = "DoNotSchedule" if hard else "ScheduleAnyway"
    return {
        "maxSkew": skew,
        "topologyKey": topology,
        "whenUnsatisfiable": when,
        "labelSelector": selector(labels),
        **fields,
    }


def job(name, replicas, labels=None, **spec):
    """As `deployment`."""
    template = deployment(name, replicas, labels, restartPolicy="Never", **spec)["spec"]["template"]
    body = {"parallelism": replicas, "backoffLimit": 1000, "template": template}
    return manifest("batch/v1", "Job", name, namespace="default", spec=body)


def service(name, labels, *, namespace="default"):
    return manifest(
        "v1", "Service", name, namespace=namespace, spec={"clusterIP": "None", "selector": labels}
    )


def daemon_set(name, *, surge=None, unavailable=None, **spec):
    """As `deployment`."""
    made = deployment(name, None, surge=surge, unavailable=unavailable, **spec) | {"kind": "DaemonSet"}
    made["spec"] |= present(updateStrategy=made["spec"].pop("strategy", None))
    return made


def limit_range(name, *limits):
    return manifest("v1", "LimitRange", name, namespace="default", spec={"limits": list(limits)})


def quota(name, hard, *, used=None, **spec):
    """`spec`: scopes, scopeSelector."""
    status = used and {"hard": hard, "used": used}
    return manifest(
        "v1", "ResourceQuota", name, namespace="default", spec={"hard": hard, **spec}, status=status
    )


def running(workload, *nodes, ready=True):
    """The pods of a workload's manifest, one on each of these nodes. None leaves one pending."""
    kind, name, template = workload["kind"], workload["metadata"]["name"], workload["spec"]["template"]
    labels = dict(template["metadata"]["labels"])
    if kind == "Deployment":
        kind, name, labels["pod-template-hash"] = "ReplicaSet", f"{name}-5d8", "5d8"
    owner = {"apiVersion": workload["apiVersion"], "kind": kind, "name": name, "controller": True}
    pods = []
    for index, where in enumerate(nodes):
        conditions = [{"type": "Ready", "status": str(ready)}]
        status = {"phase": "Running", "conditions": conditions} if where else {"phase": "Pending"}
        made = pod(
            f"{name}-{index}",
            labels,
            namespace=workload["metadata"].get("namespace", "default"),
            status=status,
        )
        made["metadata"] |= present(
            ownerReferences=[owner], annotations=template["metadata"].get("annotations")
        )
        pods.append(made | {"spec": template["spec"] | present(nodeName=where)})
    return pods


def revised(workload, cpu=None):
    """With another image, and so another template."""
    made = copy.deepcopy(workload)
    container = made["spec"]["template"]["spec"]["containers"][0]
    container["image"] += ".1"
    if cpu:
        container["resources"] = {"requests": {"cpu": str(cpu)}}
    return made


def size_of(workload):
    """How many pods a Job or a replicated workload asks for."""
    return workload["spec"].get("replicas") or workload["spec"]["parallelism"]
