"""The HTTP routes, and the server on the loopback interface. No route serves a file by its path."""

import socket
import webbrowser
from collections.abc import Callable
from contextlib import suppress
from importlib import resources
from threading import Thread, Timer
from typing import Any

import msgspec
import uvicorn
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from roomtrace import RoomtraceError, Unreadable
from roomtrace_integrations.review import requests
from roomtrace_integrations.review.security_middleware import SecurityMiddleware
from roomtrace_integrations.review.service import ReviewService

# `mimetypes` is not used: on Windows it reads the registry, which often maps scripts to text/plain.
MEDIA_TYPES = {
    "html": "text/html",
    "css": "text/css",
    "js": "text/javascript",
    "json": "application/json",
    "svg": "image/svg+xml",
}
WARM_UP_DELAY_SECONDS = 0.5  # Loading the model would slow the first requests of the page.
JPEG, PNG = "image/jpeg", "image/png"
ERROR_STATUS_CODES = {
    requests.NotFoundError: 404,
    requests.ConflictError: 409,
    msgspec.DecodeError: 400,
    UnicodeError: 400,
    RoomtraceError: 409,
    Unreadable: 409,
    OSError: 500,
}


class ReviewServer:
    """A server that listens on 127.0.0.1 from its construction. `port` 0 takes a free port."""

    def __init__(self, service: ReviewService, port: int = 0) -> None:
        try:
            self._listener = socket.create_server(("127.0.0.1", port))
        except OSError as error:
            raise RoomtraceError(f"Cannot listen on port {port}: {error.strerror}. Leave out --port.") from error
        # asyncio does not set this on a socket of `create_server`, and without it each response body waits 40 ms.
        self._listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.service = service
        self._middleware = SecurityMiddleware(build_app(service), f"127.0.0.1:{self._listener.getsockname()[1]}")
        self.url = self._middleware.url
        config = uvicorn.Config(
            self._middleware,
            log_config=None,
            log_level="warning",
            access_log=False,
            lifespan="off",
            ws="none",
            proxy_headers=False,
            server_header=False,
        )
        self._server = uvicorn.Server(config)
        self._thread = Thread(target=self.serve_forever, daemon=True)

    def open_browser(self) -> None:
        """Open the page in the default browser, through a new one-time URL."""
        Thread(target=webbrowser.open, args=(self._middleware.create_one_time_url(),), daemon=True).start()

    def serve_forever(self) -> None:
        """Serve until Ctrl-C or `stop_thread`."""
        warm_up = Timer(WARM_UP_DELAY_SECONDS, self.service.analysts.preload_model)
        warm_up.daemon = False  # The interpreter must not shut down under native code that loads the model.
        warm_up.start()
        with suppress(KeyboardInterrupt):
            self._server.run([self._listener])
        warm_up.cancel()

    def start_thread(self) -> None:
        self._thread.start()

    def stop_thread(self) -> None:
        """Finish the running requests, and wait for the thread of `start_thread`."""
        self._server.should_exit = True
        self._thread.join()


def build_app(service: ReviewService) -> Starlette:
    masks, references, comparisons = service.masks, service.references, service.comparisons
    app = Starlette(
        routes=[
            _create_route("GET", "case", requests.EmptyRequest, service.describe_case),
            _create_route("GET", "queue", requests.QueueRequest, service.queue.list_rows),
            _create_route("GET", "queue-position", requests.PositionRequest, service.queue.find_position),
            _create_route("GET", "subject", requests.SubjectRequest, service.describe_subject),
            _create_route("GET", "hotel", requests.HotelRequest, references.list_photographs),
            _create_route("GET", "photograph", requests.ReferenceRequest, references.get_photograph),
            _create_route("GET", "reference", requests.ReferenceRequest, references.render_photograph, JPEG),
            _create_route("GET", "visit", requests.EmptyRequest, references.get_last_visit),
            _create_route("POST", "visit", requests.VisitRequest, references.open_visit),
            _create_route("GET", "evidence", requests.EvidenceRequest, masks.render_evidence, JPEG),
            _create_route("GET", "mask", requests.PictureRequest, masks.render_mask, PNG),
            _create_route("POST", "mask", requests.SaveMaskRequest, masks.save_mask),
            _create_route("GET", "redaction", requests.RedactionRequest, masks.render_redaction, PNG),
            _create_route("POST", "redaction", requests.SaveRedactionRequest, masks.save_redaction),
            _create_route("GET", "comparison", requests.ComparisonRequest, comparisons.describe_comparison),
            _create_route("POST", "comparison", requests.SaveComparisonRequest, comparisons.save_comparison),
            _create_route("POST", "search", requests.SearchRequest, service.searches.run_search),
            _create_route("POST", "decision", requests.DecisionRequest, service.decisions.save_decision),
            _create_route("POST", "note", requests.NoteRequest, service.decisions.save_note),
            *_create_static_routes(),
        ],
        exception_handlers={
            error_type: _create_error_handler(status_code) for error_type, status_code in ERROR_STATUS_CODES.items()
        },
    )
    app.router.redirect_slashes = False
    return app


def _create_route(
    method: str, name: str, request_type: type, handler: Callable[[Any], Any], media_type: str | None = None
) -> Route:
    """Return the route `/api/<name>`, which validates its query or body as `request_type` and calls `handler`.

    The response is the handler's bytes with `media_type`, or else its result as JSON.
    """

    async def handle_request(request: Request) -> Response:
        if method == "POST":
            parsed: object = msgspec.json.decode(await request.body(), type=request_type)
        else:
            parsed = msgspec.convert(dict(request.query_params), request_type, strict=False)
        result = await run_in_threadpool(handler, parsed)
        body = result if media_type else msgspec.json.encode(result)
        return Response(body, media_type=media_type or MEDIA_TYPES["json"])

    return Route(f"/api/{name}", handle_request, methods=[method])


def _create_static_routes() -> list[Route]:
    def create_file_route(name: str, content: bytes) -> Route:
        media_type = MEDIA_TYPES[name.rpartition(".")[2]]
        return Route("/" + name.removesuffix("index.html"), lambda request: Response(content, media_type=media_type))

    files = (resources.files(__package__) / "static").iterdir()
    return [
        create_file_route(file.name, file.read_bytes()) for file in files if file.name.rpartition(".")[2] in MEDIA_TYPES
    ]


def _create_error_handler(status_code: int) -> Callable[[Request, Exception], Response]:
    def handle_error(request: Request, error: Exception) -> Response:
        conflict = {"conflict": True} if isinstance(error, requests.ConflictError) else {}
        return JSONResponse({"error": str(error), **conflict}, status_code)

    return handle_error
