"""Random node selectors, node affinity and tolerations, from so few values that they often overlap."""

from tests.lab.objects import expression


def random_labels(rng):
    return {key: rng.choice("xy") for key in "abc" if rng.random() < 0.35}


def random_toleration(rng):
    key, effect = (
        rng.choice(["a", "a", "a", "b", "b", ""]),
        rng.choice(["", "NoSchedule", "NoExecute", "NoExecute"]),
    )
    operator = rng.choice(["", "Equal", "Exists"]) if key else "Exists"
    fields = {
        "key": key,
        "operator": operator,
        "value": "" if operator == "Exists" else rng.choice(["", "x", "x", "y"]),
        "effect": effect,
        "tolerationSeconds": rng.choice(["", 0, 30, 600]) if effect == "NoExecute" else "",
    }
    return {name: value for name, value in fields.items() if value != ""}


def random_tolerations(rng):
    return [random_toleration(rng) for _ in range(rng.randrange(4))]


def random_expression(rng):
    operator = rng.choice(["In", "NotIn", "Exists"])
    return expression(rng.choice("ab"), operator, *([] if operator == "Exists" else rng.sample("xyz", 2)))


def random_field(rng):
    return expression("metadata.name", rng.choice(["In", "NotIn"]), rng.choice(["n1", "n2"]))


def random_node_term(rng):
    return {
        "matchExpressions": [random_expression(rng) for _ in range(rng.randrange(3))],
        "matchFields": [random_field(rng) for _ in range(rng.choice([0, 0, 1]))],
    }
