"""The table of requests. `@answers(Kind)` beside a function is all that it takes to add one."""

from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

from ...domain.text import one_line
from ...pi.messages import mapping
from ...protocol.parsing import malformed, parsed
from ...protocol.request import Request, Result, tag
from ..parts import Parts
from ..roster.caller import Caller

Asked = TypeVar("Asked")
Handler = Callable[[Parts, Asked, Caller], Awaitable[Result]]
# The class and the handler of each request, by its `type` on the socket.
REQUESTS: dict[str, tuple[type[Request[Any]], Handler[Any, Any]]] = {}


def answers(kind: type[Request[Result]]) -> Callable[[Handler[Asked, Result]], Handler[Asked, Result]]:
    """Registers a handler. The type checker holds it to the result that the request declares."""

    def register(handler: Handler[Asked, Result]) -> Handler[Asked, Result]:
        REQUESTS[tag(kind)] = kind, handler
        return handler

    return register


def request_from(body: Any) -> Request[Any]:
    """Returns the request that a client's JSON stands for, or refuses."""
    name = str(mapping(body).get("type"))
    if name not in REQUESTS:
        raise malformed(f"no request has the type “{one_line(name, 40)}”")
    return parsed(body, REQUESTS[name][0])


async def answer_here(parts: Parts, request: Request[Result], caller: Caller) -> Result:
    """Runs a request's handler. Only routing.py, which has vetted the caller, and other handlers may."""
    result: Result = await REQUESTS[tag(type(request))][1](parts, request, caller)
    return result
