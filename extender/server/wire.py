"""Reads the scheduler's requests. Keys are Go field names, in any letter case."""

from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import Annotated, Any, TypeVar

import msgspec

from extender.model.node import Node, parse_node
from extender.model.pod import Pod, parse_pod
from extender.util.codec import Raw, decode, members, objects, read_shape
from extender.util.errors import BadInput
from extender.util.pacing import paced
from extender.util.text import printable

T = TypeVar("T")

MAX_BODY_BYTES = 256 * 2**20
"""5,000 Node objects of a real cluster take under half of this."""
MAX_POD_BYTES = 4 * 2**20
"""The API server stores no object this large."""
MAX_NODES = 100_000
MAX_NAMES_BYTES = 16 * 2**20
"""A decoded value takes many times the size of a short one in JSON, so values are counted first."""

MAX_FIELDS = 64


@dataclass(slots=True)
class NodesRequest:
    """For `filter` and `prioritize`."""

    pod: Pod
    names: list[str]
    nodes: list[Node] | None = None
    node_json: list[Raw] | None = None


@dataclass(slots=True)
class ProposedVictims:
    pods: list[Pod | str]
    """Pod objects, or UIDs."""
    violations: int


@dataclass(slots=True)
class PreemptRequest:
    pod: Pod
    victims: dict[str, ProposedVictims]
    """By node."""


@dataclass(slots=True)
class BindRequest:
    key: str
    uid: str
    node: str


class _MetaPod(msgspec.Struct, rename="upper", forbid_unknown_fields=True, gc=False):
    uid: Annotated[str, msgspec.Meta(min_length=1)]


class _MetaVictims(msgspec.Struct, forbid_unknown_fields=True, gc=False):
    """Exactly as the scheduler spells it. Anything else takes the slow, forgiving way."""

    pods: list[_MetaPod] = msgspec.field(name="Pods")
    violations: int = msgspec.field(name="NumPDBViolations")


class _Fields:
    """A JSON object whose values are decoded only when asked for."""

    def __init__(self, data: bytes | Raw, path: str = "") -> None:
        self._path = path
        self._values = {key.lower(): raw for key, raw in members(data, path or "body", MAX_FIELDS).items()}

    def raw(self, name: str) -> Raw | None:
        raw = self._values.get(name.lower())
        return None if raw is None or (len(raw) == len(b"null") and bytes(raw) == b"null") else raw

    def get(self, name: str, shape: type[T]) -> T | None:
        raw = self.raw(name)
        return None if raw is None else decode(raw, shape, f"{self._path}.{name}".lstrip("."))

    def pod(self) -> Pod:
        raw = self.raw("Pod")
        if raw is None:
            raise BadInput("Pod: is required")
        return _pod(_bounded(raw, "Pod", MAX_POD_BYTES))


def _bounded(raw: Raw, path: str, limit: int) -> bytes:
    if len(raw) > limit:
        raise BadInput(f"{path}{': ' if path else ''}is larger than the limit of {limit >> 20} MiB")
    return bytes(raw)


def _items(raw: Raw | None) -> list[Raw]:
    return [] if raw is None else objects(raw, "Nodes.items", MAX_NODES)


def _within(path: str, error: BadInput) -> BadInput:
    names_a_field = " " not in str(error).partition(": ")[0]
    return BadInput(f"{printable(path)}{'.' if names_a_field else ': '}{error}")


@lru_cache(maxsize=1)  # the verbs of one cycle all send the same bytes
def _pod(data: bytes) -> Pod:
    try:
        return parse_pod(Raw(data))
    except BadInput as error:
        raise _within("Pod", error) from error


@lru_cache(maxsize=1)  # unless a node was refused; and these strings are already hashed
def _names(data: bytes) -> list[str]:
    if data.count(b",") >= MAX_NODES:
        raise BadInput(f"NodeNames: has more than the limit of {MAX_NODES:,} items")
    return decode(data, list[str], "NodeNames")


async def read_nodes_request(body: bytes) -> NodesRequest:
    fields = _Fields(body)
    pod = fields.pod()
    listed = fields.raw("NodeNames")
    names = None if listed is None else _names(_bounded(listed, "NodeNames", MAX_NAMES_BYTES))
    node_list = fields.raw("Nodes")
    items = None if node_list is None else _items(_Fields(node_list, "Nodes").raw("items"))
    if names is not None and not items:
        return NodesRequest(pod, names)
    if items is None:
        raise BadInput("NodeNames: is required, unless Nodes is given")
    nodes: list[Node] = []
    async for item in paced(items):
        try:
            nodes.append(parse_node(Raw(_bounded(item, "", MAX_POD_BYTES))))
        except BadInput as error:
            raise _within(f"Nodes.items[{len(nodes)}]", error) from error
    return NodesRequest(pod, [node.key for node in nodes], nodes, items)


async def read_preempt_request(body: bytes) -> PreemptRequest:
    fields = _Fields(body)
    pod = fields.pod()
    proposals = {}
    for name, has_pods in (("NodeNameToMetaVictims", False), ("NodeNameToVictims", True)):
        async for node, raw in paced(members(fields.raw(name) or b"null", name, MAX_NODES).items()):
            proposals[node] = _proposal(
                Raw(_bounded(raw, f"{name}.{node}", MAX_NAMES_BYTES)), f"{name}.{node}", has_pods=has_pods
            )
    return PreemptRequest(pod, proposals)


def _proposal(raw: Raw, path: str, *, has_pods: bool) -> ProposedVictims:
    if not has_pods:
        with suppress(BadInput):
            meta = decode(raw, _MetaVictims)
            return ProposedVictims([pod.uid for pod in meta.pods], meta.violations)
    fields = _lowercase(decode(raw, Any, path), path)
    victims: list[Pod | str] = []
    for index, item in enumerate(read_shape(fields.get("pods") or [], list[Any], f"{path}.Pods")):
        try:
            victims.append(parse_pod(item) if has_pods else _uid(item))
        except BadInput as error:
            raise _within(f"{path}.Pods[{index}]", error) from error
    return ProposedVictims(
        victims, read_shape(fields.get("numpdbviolations") or 0, int, f"{path}.NumPDBViolations")
    )


def _uid(item: object) -> str:
    uid = _lowercase(item, "").get("uid")
    if not uid or not isinstance(uid, str):
        raise BadInput("UID: must be a string that is not empty")
    return uid


def _lowercase(value: object, path: str) -> dict[str, Any]:
    fields = {} if value is None else read_shape(value, dict[str, Any], path)
    return {key.lower(): item for key, item in fields.items()}


async def read_bind_request(body: bytes) -> BindRequest:
    fields = _Fields(body)

    def required(name: str) -> str:
        if value := fields.get(name, str):
            return value
        raise BadInput(f"{name}: is required")

    name, namespace = required("PodName"), required("PodNamespace")
    return BindRequest(f"{namespace}/{name}", required("PodUID"), required("Node"))
