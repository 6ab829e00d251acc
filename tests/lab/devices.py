"""Builders of the objects of dynamic resource allocation."""

from tests.lab.objects import manifest, pod, present

DRIVER, VERSION = "gpu.example.com", "resource.k8s.io/v1"
ATTRIBUTES, CAPACITY = f"device.attributes['{DRIVER}']", f"device.capacity['{DRIVER}']"
_TYPES = {str: "string", int: "int", bool: "bool"}


def device(name, attributes=None, capacity=None, draws=None, **fields):
    """A value is written out as in the API, or plain. `draws` is on the counter set `card`."""

    def typed(values, wrap):
        return values and {
            key: each if isinstance(each, dict) else wrap(each) for key, each in values.items()
        }

    return present(
        name=name,
        attributes=typed(attributes, lambda value: {_TYPES[type(value)]: value}),
        capacity=typed(capacity, lambda value: {"value": value}),
        consumesCounters=draws and [{"counterSet": "card", "counters": _counters(draws)}],
        **fields,
    )


def gpus(count, **attributes):
    return [device(f"gpu-{index}", attributes) for index in range(count)]


def resource_slice(
    node, devices, *, name=None, pool=None, generation=1, of=1, card=None, driver=DRIVER, **spec
):
    """With no `node`, `spec` says which nodes reach it."""
    pool = {"name": pool or node, "generation": generation, "resourceSliceCount": of}
    shared = card and [{"name": "card", "counters": _counters(card)}]
    spec = present(driver=driver, nodeName=node, pool=pool, devices=devices, sharedCounters=shared, **spec)
    return manifest(VERSION, "ResourceSlice", name or f"{pool['name']}-{driver}", spec=spec)


def device_class(name="gpu", *selectors, **spec):
    return manifest(VERSION, "DeviceClass", name, spec=present(selectors=_selectors(selectors), **spec))


def asking(*selectors, of="gpu", capacity=None, **fields):
    """One request, or one alternative. `fields`: count, allocationMode, adminAccess, tolerations."""
    capacity = capacity and {"requests": capacity}
    return present(deviceClassName=of, selectors=_selectors(selectors), capacity=capacity, **fields)


def device_claim(name, *requests, constraints=None, namespace="default"):
    """A request that is a list has alternatives. With none, it asks for one GPU."""

    def named(own, each):
        if isinstance(each, list):
            return {"name": own, "firstAvailable": [{"name": f"a{at}", **one} for at, one in enumerate(each)]}
        return {"name": own, "exactly": each}

    written = [named(f"r{index}", each) for index, each in enumerate(requests or [asking()])]
    spec = {"devices": present(requests=written, constraints=constraints)}
    return manifest(VERSION, "ResourceClaim", name, namespace=namespace, spec=spec)


def claim_template(name="one", *requests, **fields):
    made = device_claim(name, *requests, **fields)
    return made | {"kind": "ResourceClaimTemplate", "spec": {"spec": made["spec"]}}


def from_template(name="one"):
    """For a pod's spec."""
    return {"resourceClaims": [{"name": "gpu", "resourceClaimTemplateName": name}]}


def using(*claims):
    return {
        "resourceClaims": [{"name": f"c{at}", "resourceClaimName": each} for at, each in enumerate(claims)]
    }


def holding(made, *names, pool=None, claim=None, **result):
    """A running pod, as a manifest or a name and a node, with its claim for these devices."""
    made = made if isinstance(made, dict) else pod(made[0], node=made[1], **using(claim or made[0]))
    name, node = made["metadata"]["name"], made["spec"]["nodeName"]
    entry = made["spec"]["resourceClaims"][0]
    own = entry.get("resourceClaimName", name)
    results = [{"driver": DRIVER, "pool": pool or node, "device": each, **result} for each in names]
    here = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [node]}]}
    allocation = present(
        devices={"results": results}, nodeSelector=None if pool else {"nodeSelectorTerms": [here]}
    )
    status = {"allocation": allocation, "reservedFor": [{"resource": "pods", "name": name}]}
    known = {"resourceClaimStatuses": [{"name": entry["name"], "resourceClaimName": own}]}
    return [made | {"status": made.get("status", {}) | known}, device_claim(own) | {"status": status}]


def _selectors(expressions):
    return [{"cel": {"expression": each}} for each in expressions] or None


def _counters(amounts):
    return {name: {"value": value} for name, value in amounts.items()}
