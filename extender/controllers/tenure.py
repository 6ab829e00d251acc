"""Ends our scheduler's bindings when it loses the Lease.

A stock scheduler's writes die with its process. Ours would go on, and land among those of the next leader.
"""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from extender.kube.errors import Unreachable


class Tenure:
    def __init__(self) -> None:
        self.number = 0
        self._scopes: set[asyncio.Timeout] = set()

    def end(self) -> None:
        self.number += 1
        while self._scopes:
            self._scopes.pop().reschedule(0)

    @asynccontextmanager
    async def while_it_lasts(self) -> AsyncIterator[None]:
        try:
            async with asyncio.timeout(None) as scope:
                self._scopes.add(scope)
                try:
                    yield
                finally:
                    self._scopes.discard(scope)
        except TimeoutError as error:
            raise Unreachable("the binding was broken off: our scheduler has lost its Lease") from error
