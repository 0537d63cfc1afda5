"""Access control. Any site that the user's browser opens can try to reach a local server."""

import ipaddress
import secrets
import socket
from dataclasses import dataclass
from urllib.parse import urlsplit

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import JSONResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

MAX_BYTES = 2**20  # of a request
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


@dataclass(frozen=True)
class Access:
    """The token that requests need, if any, and the host names that the server answers to."""

    token: str = ""
    names: frozenset[str] = frozenset({"localhost"})

    @classmethod
    def for_address(cls, address: str, name: str) -> "Access":
        """The access rules for a server bound to `address`, which the user gave as `name`."""
        if ipaddress.ip_address(address).is_loopback:
            return cls(names=frozenset({"localhost", name.lower()}))
        machine = socket.gethostname().lower()
        names = frozenset({"localhost", name.lower(), machine, f"{machine}.local"})
        return cls(secrets.token_urlsafe(16), names)

    def is_ours(self, host: str) -> bool:
        """Whether a Host header names this server. Checking it prevents DNS rebinding."""
        try:
            name = urlsplit(f"//{host}").hostname or ""
            return name in self.names or ipaddress.ip_address(name).is_loopback or bool(self.token)
        except ValueError:
            return False

    def admits(self, offered: str) -> bool:
        """Whether `offered` is the token."""
        return secrets.compare_digest(offered.encode(), self.token.encode())


class Guard:
    """Middleware that checks each request's host, origin, token, size and type."""

    def __init__(self, app: ASGIApp, access: Access) -> None:
        self._app, self._access = app, access

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(HEADERS)
                headers.setdefault("Cache-Control", "no-cache")
            await send(message)

        if scope["type"] == "http":
            await (self._intercept(Request(scope)) or self._app)(scope, receive, with_headers)

    def _intercept(self, request: Request) -> Response | None:
        """A refusal, or the redirect that sets the token's cookie; None lets the request pass."""
        headers, host = request.headers, request.headers.get("host", "")
        if not self._access.is_ours(host):
            return refusal(403, "this server does not go by that name; use its address")
        if headers.get("origin", f"http://{host}") != f"http://{host}":
            return refusal(403, "requests from other sites are refused")
        if self._access.token:
            cookie = f"vine_seg_{(request.scope.get('server') or ('', 0))[1]}"
            if self._access.admits(request.query_params.get("token", "")):
                redirect = RedirectResponse(
                    "/", 303
                )  # which takes the token out of the address bar
                redirect.set_cookie(cookie, self._access.token, httponly=True, samesite="lax")
                return redirect
            bearer = headers.get("authorization", "").removeprefix("Bearer ")
            if not any(map(self._access.admits, (request.cookies.get(cookie, ""), bearer))):
                return refusal(401, "open the link that `vine-seg serve` printed, with its token")
        length = headers.get("content-length", "0")
        if "transfer-encoding" in headers or not length.isdecimal() or int(length) > MAX_BYTES:
            return refusal(413, f"a request must state its length, of at most {MAX_BYTES} bytes")
        if request.method == "POST" and not headers.get("content-type", "").startswith(
            "application/json"
        ):
            return refusal(415, "a request must be JSON")
        return None


def refusal(status: int, reason: str) -> JSONResponse:
    """An error response, in the form that the page expects."""
    return JSONResponse({"error": reason}, status)
