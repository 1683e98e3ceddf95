"""The route class of the whole API: key, role, site and limits, and then the audit trail."""

import asyncio
from collections.abc import Callable, Coroutine, Sequence
from typing import Annotated, Any

import orjson
from anyio import to_thread
from fastapi import APIRouter, Depends, Request, Response
from fastapi.routing import APIRoute
from pydantic import TypeAdapter, ValidationError
from starlette.types import ASGIApp, Receive, Scope, Send

from sigchart.api import problems
from sigchart.api.auditing import audited
from sigchart.api.capacity import MAX_REQUESTS, Capacity
from sigchart.api.grouping import looked_up
from sigchart.errors import InvalidInput, SigchartError, TooLarge, Unauthorized, Unavailable
from sigchart.runtime.service import Service, Serving
from sigchart.schemas.keys import Key
from sigchart.settings import MB
from sigchart.workflows import keys

MAX_JSON_BYTES = 4 * MB
_SILENCE_S = 30
_FLAG: TypeAdapter[bool | None] = TypeAdapter(bool | None)

Handler = Callable[[Request], Coroutine[Any, Any, Response]]


def _access(*roles: str, **more: Any) -> dict[str, Any]:
    return {"x-roles": [*roles, "admin"], "security": [{"key": []}], **more}


# Every route passes one of these as its `openapi_extra`. A key that is limited to sites must
# cover the path's `{site}`; where there is none, the workflow checks, unless it is OWNER.
ANY_KEY = _access("read", "ingest")
READ = _access("read")
INGEST = _access("ingest")
ADMIN = _access()
OWNER = _access(**{"x-all-sites": True})


class Call(Request):
    """A request that has been let in."""

    key: Key
    service: Service
    capacity: Capacity
    held_bytes = 0
    changed_site: str | None = None  # for the audit trail, where neither path nor reply names it
    _content: bytes | None = None
    _more, _seen = True, 0

    @property
    def max_body_bytes(self) -> int:
        return self.service.settings.max_body_mb * MB

    async def serving(self, site: str) -> Serving:
        return self.service.serving_at_once(site) or await looked_up(self.service.serving, site)

    def flag(self, name: str) -> bool | None:
        """A true-or-false query parameter of a `Direct` route."""
        try:
            return _FLAG.validate_python(self.query_params.get(name))
        except ValidationError:
            raise InvalidInput(f"query.{name}: must be true or false") from None

    async def next_part(self, limit: int) -> bytes | None:
        """The body as it arrives, refused as soon as it is known to be past `limit` bytes."""
        if not self._more:
            return None
        announced = self.headers.get("content-length", "")
        if not announced.isdigit() or int(announced) <= limit:
            try:
                async with asyncio.timeout(_SILENCE_S):
                    message = await self.receive()
            except TimeoutError:
                message = {"type": "http.disconnect"}
            if message["type"] == "http.disconnect":
                raise InvalidInput("the body stopped arriving")
            part: bytes = message.get("body", b"")
            self._more, self._seen = message.get("more_body", False), self._seen + len(part)
            if self._seen <= limit:
                return part
        raise TooLarge(f"the body is larger than this route's limit of {limit / MB:g} MiB")

    def hold(self, size: int) -> None:
        """Count bytes against the process's budget until the reply is made."""
        self.capacity.free_bytes -= size
        self.held_bytes += size
        if self.capacity.free_bytes < 0:
            raise Unavailable("too many large bodies are under way; try again")

    async def read(self, limit: int) -> bytes:
        if self._content is None:
            parts = []
            while (part := await self.next_part(limit)) is not None:
                self.hold(len(part))
                parts.append(part)
            # Copying tens of megabytes on the event loop would stall every other request.
            large = self.held_bytes > MB
            self._content = await to_thread.run_sync(b"".join, parts) if large else b"".join(parts)
        return self._content

    async def body(self) -> bytes:
        return await self.read(MAX_JSON_BYTES)

    async def json(self) -> Any:
        # orjson refuses NaN, broken Unicode and runaway nesting.
        return orjson.loads(await self.body())


class Guarded(APIRoute):
    """A route that cannot be declared without saying who may call it."""

    def get_route_handler(self) -> Handler:
        access = self.openapi_extra or {}
        roles, whole_service = access["x-roles"], "x-all-sites" in access
        handle = audited(self, roles, self.inner_handler())

        async def guard(request: Request) -> Response:
            call = Call(request.scope, request.receive)
            call.service, call.capacity = request.app.service, request.app.capacity
            if call.capacity.requests >= MAX_REQUESTS:
                raise Unavailable("too many requests are under way; try again")
            call.capacity.requests += 1
            try:
                call.key = await _authenticate(call)
                keys.require_role(call.key, roles)
                if whole_service or "site" in call.path_params:
                    keys.require_site(call.key, call.path_params.get("site"))
                if "\0" in call.scope["path"] or b"%00" in call.scope["query_string"]:
                    raise InvalidInput("the URL holds a NUL character")
                return await handle(call)
            finally:
                call.capacity.requests -= 1
                call.capacity.free_bytes += call.held_bytes

        return guard

    def inner_handler(self) -> Handler:
        handle = super().get_route_handler()

        async def read_first(call: Request) -> Response:
            # FastAPI would turn a refusal raised while it reads into a bare 400.
            if self.body_field:
                await call.body()
            return await handle(call)

        return read_first


class Direct(Guarded):
    """For hot routes, `async (call, **path)`: FastAPI's resolver costs more than they do."""

    def inner_handler(self) -> Handler:
        return lambda call: self.endpoint(call, **call.path_params)


def short_cut(routes: Sequence[Direct], rest: ASGIApp) -> ASGIApp:
    """Answer `routes` ahead of FastAPI's middleware and router, and leave the others to `rest`."""
    handlers = [(route, route.get_route_handler()) for route in routes]

    async def answer(scope: Scope, receive: Receive, send: Send) -> None:
        for route, handle in handlers:
            if scope.get("method") in (route.methods or ()) and (
                match := route.path_regex.match(scope["path"])
            ):
                scope["route"], scope["path_params"] = route, match.groupdict()
                try:
                    response = await handle(Request(scope, receive))
                except SigchartError as error:
                    response = problems.for_error(error)
                except Exception as error:
                    await problems.for_error(error)(scope, receive, send)
                    raise
                return await response(scope, receive, send)
        return await rest(scope, receive, send)

    return answer


def router(tag: str, route_class: type[Guarded] = Guarded) -> APIRouter:
    return APIRouter(tags=[tag], route_class=route_class, responses=problems.DOCUMENTED)


def json_response(content: Any, status: int = 200) -> Response:
    """JSON without pydantic. NumPy arrays are welcome, and NaN becomes null."""
    body = orjson.dumps(content, option=orjson.OPT_SERIALIZE_NUMPY)
    return Response(body, status, media_type="application/json")


async def admit_again(call: Call) -> None:
    """For a reply that lasts: raise if its key has been revoked, or has lost the path's site."""
    keys.require_site(await _authenticate(call), call.path_params["site"])


async def _authenticate(call: Call) -> Key:
    scheme, _, secret = call.headers.get("authorization", "").partition(" ")
    if scheme.lower() != "bearer" or not secret:
        raise Unauthorized("send a key as `Authorization: Bearer KEY`")
    known = call.service.keys
    return known.peek(secret) or await looked_up(known.get, secret)


async def _service(call: Call) -> Service:
    return call.service


async def _key(call: Call) -> Key:
    return call.key


Live = Annotated[Service, Depends(_service)]
Caller = Annotated[Key, Depends(_key)]
