"""Paged lists, and reading the objects in them."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable, Collection
from contextlib import suppress
from dataclasses import dataclass

from extender.cluster.store import Store
from extender.kube.client import REQUEST_TIMEOUT, Api, Params
from extender.kube.errors import ApiError, Forbidden, NotFound, Unreachable
from extender.model.kinds import FINISHED_PODS, NAMESPACES, PODS, AnyKind, Kind, R
from extender.model.node import Namespace
from extender.model.priority_class import PriorityClass
from extender.model.salvage import salvage
from extender.model.shape import Shape
from extender.util import metrics
from extender.util.codec import Raw, decode, read_shape
from extender.util.errors import BadInput
from extender.util.workqueue import Backoff

log = logging.getLogger(__name__)

PAGE_SIZE = 250
"""Splitting a page blocks the event loop for about a millisecond."""
PAGE_RETRIES, PAGE_BACKOFF = 10, Backoff(longest=1.0)
_PHASES_LEFT_OUT: dict[AnyKind, tuple[str, ...]] = {
    PODS: ("Succeeded", "Failed"),
    FINISHED_PODS: ("Pending", "Running", "Unknown"),
}


class RawIdentity(Shape):
    name: str = ""
    namespace: str = ""
    uid: str = ""
    resource_version: str = ""

    @property
    def key(self) -> str:
        return f"{self.namespace}/{self.name}" if self.namespace else self.name


class RawHead(Shape):
    metadata: RawIdentity


class _RawListMetadata(Shape, rename={"resource_version": "resourceVersion", "next": "continue"}):
    resource_version: str
    next: str = ""


class _RawPage(Shape):
    metadata: _RawListMetadata
    items: list[Raw] | None = None


@dataclass(frozen=True)
class Page:
    path: str
    version: str
    items: list[Raw]
    """Still JSON, so that the reader decides how much to decode at a time."""

    @property
    def api_version(self) -> str:
        return "/".join(self.path.split("/")[2:-1])


def selection(kind: AnyKind) -> dict[str, str | int]:
    if len(kind.fields) == 1:
        return {"fieldSelector": kind.fields[0]}
    phases = _PHASES_LEFT_OUT.get(kind)
    return {"fieldSelector": ",".join(f"status.phase!={each}" for each in phases)} if phases else {}


async def pages(api: Api, kind: AnyKind, selectors: Params | None = None) -> AsyncIterator[Page]:
    """One consistent list, in the newest version served. None at all for a kind that is not served."""
    params = {**selection(kind), **(selectors or {})}
    for api_version in kind.api_versions:
        path = _path(kind, api_version)
        try:
            page = await _fetch(api, path, params)
        except (NotFound, Forbidden) as error:
            # A role is checked first, so a kind that is not served may be forbidden too.
            if kind.essential or (isinstance(error, Forbidden) and await _is_served(api, path)):
                raise
            continue
        version = page.metadata.resource_version
        yield Page(path, version, page.items or [])
        while page.metadata.next:
            page = await _fetch(api, path, {**params, "continue": page.metadata.next})
            yield Page(path, version, page.items or [])
        return


async def all_pages(api: Api, kind: AnyKind, selectors: Params | None = None) -> AsyncIterator[Page]:
    """For a kind that may take several lists."""
    for fields in [{"fieldSelector": each} for each in kind.fields] or [{}]:
        async for page in pages(api, kind, {**(selectors or {}), **fields}):
            yield page


async def _is_served(api: Api, path: str) -> bool:
    group, _, plural = path.rpartition("/")
    try:
        return any(each.get("name") == plural for each in (await api.get(group)).get("resources") or ())
    except (NotFound, Forbidden) as error:
        return isinstance(error, Forbidden)


async def try_watching(api: Api, kind: AnyKind) -> None:
    """Raises if the cluster serves the kind, and it cannot be listed or watched."""
    async for page in pages(api, kind):
        watch: Params = {"watch": "true", "resourceVersion": page.version, "timeoutSeconds": 1}
        async with api.stream(page.path, {**selection(kind), **watch}, silence=REQUEST_TIMEOUT):
            return


def _path(kind: AnyKind, api_version: str) -> str:
    return f"/{'apis' if '/' in api_version else 'api'}/{api_version}/{kind.plural}"


async def _fetch(api: Api, path: str, params: dict[str, str | int]) -> _RawPage:
    content = await _read_page(api, path, {**params, "limit": PAGE_SIZE})
    try:
        return decode(content, _RawPage)
    except BadInput as error:
        raise Unreachable(f"{api.host} did not answer GET {path} with a list: {error}") from error


async def _read_page(api: Api, path: str, params: dict[str, str | int]) -> bytes:
    """Some page of a long list may always be throttled, so starting the list over might never end."""
    failures = 0
    while True:
        try:
            async with api.stream(path, params, silence=REQUEST_TIMEOUT) as body:
                return await body.read()
        except ApiError as error:
            failures += 1
            is_busy = error.status == 429 or (error.status >= 500 and error.retry_after)
            if failures > PAGE_RETRIES or not is_busy:
                raise
            await asyncio.sleep(PAGE_BACKOFF.delay(failures, error.retry_after))


def read_record(kind: Kind[R], document: object) -> R | None:
    """An unreadable object is logged and counted. If the verbs need its kind, its other fields are kept."""
    try:
        record = kind.parse(document)
    except Exception as error:  # even a fault in our parser: a restart would meet the same object
        report_unreadable(kind, document, error)
        return salvage(kind.parse, document) if kind.essential else None
    if isinstance(record, PriorityClass) and record.warning:
        log.warning("PriorityClass %s: %s", record.key, record.warning)
    return record


def wanted_record(kind: Kind[R], document: object) -> R | None:
    record = read_record(kind, document)
    return None if record and kind.picks and not kind.picks(record) else record


def report_unreadable(kind: AnyKind, document: object, error: Exception) -> None:
    name = "(unnamed)"
    with suppress(BadInput):
        name = read_shape(document, RawHead).metadata.key
    log.warning("cannot read %s %s: %s", kind.name, name, error)
    metrics.UNREADABLE_OBJECTS.labels(kind.name).inc()


async def read_namespace(api: Api, name: str) -> Namespace:
    """As it is now, or as gone. It is listed, since a role may not allow `get`."""
    found = [
        item
        async for page in pages(api, NAMESPACES, {"fieldSelector": f"metadata.name={name}"})
        for item in page.items
    ]
    return (read_record(NAMESPACES, found[0]) or Namespace.bare(name)) if found else Namespace.gone(name)


async def load_once(
    api: Api,
    store: Store,
    kinds: Collection[AnyKind],
    on_progress: Callable[[AnyKind, int], None] | None = None,
) -> None:
    """Fill the cluster without watching it. `on_progress` gets the count so far of the kind being read."""
    for kind in kinds:
        try:
            async for page in all_pages(api, kind):
                for item in page.items:
                    if record := wanted_record(kind, item):
                        store.put(record)
                if on_progress:
                    on_progress(kind, len(store.table(kind)))
        except Forbidden:
            if kind.essential:
                raise
            store.set_read(kind, False)
    if NAMESPACES in kinds:
        for name in store.namespaces.lacking(store.pods.values()):
            store.put(await read_namespace(api, name))
