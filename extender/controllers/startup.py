"""Which controllers run."""

from collections.abc import Coroutine, Iterator
from typing import Any

from extender.controllers.context import Context
from extender.controllers.flavors.controller import Gates
from extender.controllers.pending.controller import WaitingPods
from extender.controllers.pending.registry import Waitlist
from extender.controllers.tolerations import RuntimeClasses


def controllers(context: Context, waitlist: Waitlist) -> Iterator[Coroutine[Any, Any, None]]:
    """Call before the informers start, so that the controllers hear of every object."""
    yield context.events.run()
    yield WaitingPods(context, waitlist).run()
    yield Gates(context).run()
    if context.settings.runtime_classes.live:
        yield RuntimeClasses(context).run()
