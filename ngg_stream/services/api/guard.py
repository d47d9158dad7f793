"""What every request passes before it reaches a route, and the check of the token."""

import asyncio
import secrets
import time
from collections.abc import Awaitable, Callable
from typing import Annotated

from fastapi import Depends, HTTPException
from fastapi.responses import JSONResponse
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ngg_stream import metrics
from ngg_stream.settings.api import ApiSettings, is_loopback

MAX_BODY_BYTES = 4 * 1024**2
BODY_SECONDS = 10.0
RETRY_SOON = {"Retry-After": "1"}

_POLICY = (
    b"default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; "
    b"connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)
_HEADERS = [
    (b"content-security-policy", _POLICY),
    (b"x-content-type-options", b"nosniff"),
    (b"referrer-policy", b"no-referrer"),
    (b"cache-control", b"no-store"),
]
_bearer = HTTPBearer(auto_error=False)


def token_check(token: str) -> Callable[..., Awaitable[None]]:
    """Make the dependency of routes that need `token`."""

    async def needs_token(
        given: Annotated[HTTPAuthorizationCredentials | None, Depends(_bearer)],
    ) -> None:
        if not (given and secrets.compare_digest(given.credentials.encode(), token.encode())):
            cause = "this call needs the API's token, as `Authorization: Bearer TOKEN`"
            raise HTTPException(401, cause, {"WWW-Authenticate": "Bearer"})

    return needs_token


class Permits:
    """Counts the calls in hand. Only the event loop changes it."""

    def __init__(self, total: int) -> None:
        self.total = self.free = total


class Guard:
    """Checks the host, bounds the load and the body, and counts the answers."""

    def __init__(self, app: ASGIApp, api: ApiSettings, permits: Permits) -> None:
        self._app, self._permits = app, permits
        self._hosts = {host.lower() for host in api.allowed_hosts}
        # Off loopback every call needs the token, which a page under another name does not have.
        self._any_host = api.exposed and not self._hosts

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started, status = time.perf_counter(), 500

        async def answer(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [*message.get("headers", ()), *_HEADERS]
            await send(message)

        cost = int(scope["path"].startswith("/v1/"))
        app = self._refusal(Headers(scope=scope), cost) or self._app
        cost *= app is self._app
        self._permits.free -= cost
        try:
            await app(scope, _bounded(receive), answer)
        finally:
            self._permits.free += cost
            route = getattr(scope.get("route"), "path", "") or "(other)"
            metrics.API_REQUESTS.labels(route, status).inc()
            metrics.API_REQUEST_SECONDS.labels(route).observe(time.perf_counter() - started)

    def _refusal(self, headers: Headers, cost: int) -> JSONResponse | None:
        host = _host_name(headers.get("host", ""))
        if not (self._any_host or host in self._hosts or is_loopback(host)):
            return JSONResponse({"detail": "this Host is not allowed; see --allowed-hosts"}, 400)
        if int(headers.get("content-length", 0)) > MAX_BODY_BYTES:
            return JSONResponse({"detail": _too_large().detail}, 413)
        if cost > self._permits.free:
            return JSONResponse({"detail": "every permit is in use; try again"}, 429, RETRY_SOON)
        return None


def _host_name(header: str) -> str:
    name, _, port = header.rpartition(":")
    return (name if port.isdigit() else header).strip("[]").lower()


def _too_large() -> HTTPException:
    return HTTPException(413, f"the body is larger than {MAX_BODY_BYTES:,} bytes")


def _bounded(receive: Receive) -> Receive:
    """A body need not state its length, and a slow one must not keep its permit."""
    size, deadline = 0, asyncio.get_running_loop().time() + BODY_SECONDS

    async def bounded() -> Message:
        nonlocal size
        try:
            async with asyncio.timeout_at(deadline):
                message = await receive()
        except TimeoutError:
            raise HTTPException(408, f"the body took over {BODY_SECONDS:.0f} s") from None
        size += len(message.get("body", b""))
        if size > MAX_BODY_BYTES:
            raise _too_large()
        return message

    return bounded
