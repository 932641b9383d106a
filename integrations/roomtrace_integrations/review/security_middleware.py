"""ASGI middleware that authenticates every request and adds security headers to every response."""

import secrets

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse, RedirectResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

MAX_BODY_BYTES = 8 << 20
SECURITY_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
    ),
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


class SecurityMiddleware:
    """The session secret is the first segment of every path. A cookie would be sent to every port of `host`."""

    def __init__(self, app: ASGIApp, host: str) -> None:
        self._app, self._host = app, host
        self._secret_prefix = f"/{secrets.token_urlsafe(32)}/"
        self._one_time_path: str | None = None
        self.url = f"http://{host}{self._secret_prefix}"

    def create_one_time_url(self) -> str:
        """Return a URL that redirects to the page once, because other users can read a browser's command line."""
        self._one_time_path = f"/{secrets.token_urlsafe(32)}"
        return f"http://{self._host}{self._one_time_path}"

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(SECURITY_HEADERS)
            await send(message)

        if rejection := self._validate_request(scope):
            await JSONResponse({"error": rejection[1]}, rejection[0])(scope, receive, send_with_headers)
        elif _has_prefix(scope, self._one_time_path):
            self._one_time_path = None
            await RedirectResponse(self.url, 303)(scope, receive, send_with_headers)
        else:
            path = scope["path"][len(self._secret_prefix) - 1 :]
            await self._app({**scope, "path": path}, receive, send_with_headers)

    def _validate_request(self, scope: Scope) -> tuple[int, str] | None:
        """Return the status code and message with which to reject the request, or None to accept it."""
        headers = Headers(scope=scope)
        if headers.getlist("host") != [self._host]:
            return 403, "This server answers only to the address that it printed."
        if headers.getlist("origin") not in ([], [f"http://{self._host}"]):
            return 403, "This server answers only to its own page."
        if not (_has_prefix(scope, self._secret_prefix) or _has_prefix(scope, self._one_time_path)):
            return 403, "Open the whole address that `roomtrace review` printed. It is new at every start."
        if "transfer-encoding" in headers or int(headers.get("content-length", 0)) > MAX_BODY_BYTES:
            return 413, f"A request must have a Content-Length of at most {MAX_BODY_BYTES >> 20} MiB."
        return None


def _has_prefix(scope: Scope, secret: str | None) -> bool:
    """Compare the start of the path with `secret` in constant time."""
    return secret is not None and secrets.compare_digest(scope["path"][: len(secret)].encode(), secret.encode())
