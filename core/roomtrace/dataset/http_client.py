"""An HTTP client for gallery downloads, with limits on time and size and a back-off for each host."""

import threading
import time
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
from http import HTTPStatus
from importlib.metadata import version
from urllib.parse import unquote, urljoin
from urllib.request import getproxies, proxy_bypass

import urllib3
from urllib3.exceptions import HTTPError, InvalidHeader

from roomtrace.errors import RoomtraceError

MAX_REDIRECTS = 5
BODY_TIMEOUT_FACTOR = 4  # A whole response body may take this multiple of `DownloadLimits.timeout_seconds`.
MAX_RETRY_AFTER_SECONDS = 300.0
MAX_CONSECUTIVE_FAILURES = 30  # Connection failures after which a host gets no more requests in this run.
RATE_LIMIT_STATUSES = (HTTPStatus.TOO_MANY_REQUESTS, HTTPStatus.SERVICE_UNAVAILABLE)


@dataclass(frozen=True)
class DownloadLimits:
    connection_count: int
    timeout_seconds: float  # For connecting, and for each read.
    retry_count: int
    max_bytes: int
    backoff_seconds: float = 1.0  # Before the first retry; doubled for each later one.


class DownloadError(Exception):
    """A link gave no picture. The message is the reason."""


class PermanentDownloadError(DownloadError):
    """A retry would fail in the same way."""


class TransientDownloadError(DownloadError):
    """A retry may succeed."""


@dataclass
class _HostState:
    consecutive_failures: int = 0
    paused_until: float = 0.0  # In `time.monotonic` seconds.


class HttpClient:
    """Shared by the threads of one download."""

    def __init__(self, limits: DownloadLimits) -> None:
        self._limits = limits
        self._hosts: defaultdict[str, _HostState] = defaultdict(_HostState)
        self._cancelled = threading.Event()
        self._headers = {"User-Agent": f"roomtrace/{version('roomtrace')} (gallery download)", "Accept": "image/*"}
        self._direct_pool = urllib3.PoolManager(maxsize=limits.connection_count)
        self._proxy_pools = {
            scheme: _create_proxy_pool(url, limits.connection_count)
            for scheme, url in getproxies().items()
            if scheme in ("http", "https")
        }

    def fetch_url(self, url: str) -> bytes:
        """Return the response body, or raise `DownloadError`.

        `urllib3.Retry` does not retry a streamed body that breaks off, and its sleeps cannot be cancelled.
        """
        for attempt in range(self._limits.retry_count):
            with suppress(TransientDownloadError):
                return self._fetch_with_redirects(url)
            if not self._is_unresponsive(url):
                self._cancelled.wait(self._limits.backoff_seconds * 2**attempt)
        return self._fetch_with_redirects(url)

    def cancel_requests(self) -> None:
        """Interrupt every wait, and fail all further requests."""
        self._cancelled.set()

    def _is_unresponsive(self, url: str) -> bool:
        return self._hosts[_parse_url(url).netloc or ""].consecutive_failures >= MAX_CONSECUTIVE_FAILURES

    def _fetch_with_redirects(self, url: str) -> bytes:
        """Follow redirects here, so that the same rules apply to each hop and no redirect's body is read."""
        for _ in range(MAX_REDIRECTS + 1):
            result = self._send_request(url)
            if isinstance(result, bytes):
                return result
            url = result
        raise PermanentDownloadError("too many redirects")

    def _send_request(self, url: str) -> bytes | str:
        """Return the response body, or the URL of a redirect."""
        parts = _parse_url(url)
        host = self._hosts[parts.netloc or ""]
        if self._cancelled.wait(host.paused_until - time.monotonic()) or self._is_unresponsive(url):
            raise TransientDownloadError("not tried: its server has stopped answering")
        proxy_pool = self._proxy_pools.get(parts.scheme or "")
        pool = proxy_pool if proxy_pool and not proxy_bypass(parts.host or "") else self._direct_pool
        timeout = self._limits.timeout_seconds
        try:
            response = pool.request(
                "GET", url, headers=self._headers, timeout=timeout, retries=False, preload_content=False
            )
        except HTTPError as error:
            host.consecutive_failures += 1
            raise TransientDownloadError(f"no answer ({type(error).__name__})") from error
        host.consecutive_failures = 0
        try:
            if location := response.get_redirect_location():
                return urljoin(url, location)
            _check_status(response, host, self._limits.backoff_seconds)
            return self._read_body(response)
        except ValueError as error:
            raise PermanentDownloadError("a redirect to a malformed link") from error
        except HTTPError as error:
            raise TransientDownloadError(f"broken off ({type(error).__name__})") from error
        finally:
            response.close()  # A body that was read to its end has already released its connection.
            response.release_conn()

    def _read_body(self, response: urllib3.BaseHTTPResponse) -> bytes:
        body, deadline = bytearray(), time.monotonic() + BODY_TIMEOUT_FACTOR * self._limits.timeout_seconds
        while len(body) + (response.length_remaining or 0) <= self._limits.max_bytes:
            if not (chunk := response.read1(1 << 16)):
                return bytes(body)
            if time.monotonic() > deadline or self._cancelled.is_set():
                raise TransientDownloadError("too slow")
            body += chunk
        raise PermanentDownloadError(f"larger than {self._limits.max_bytes:,} bytes")


def _parse_url(url: str) -> urllib3.util.Url:
    with suppress(HTTPError):
        parts = urllib3.util.parse_url(url)
        if parts.scheme in ("http", "https") and parts.host:
            return parts
    raise PermanentDownloadError("not an http or https link")


def _create_proxy_pool(url: str, connection_count: int) -> urllib3.ProxyManager:
    try:
        parts = urllib3.util.parse_url(url if "://" in url else f"http://{url}")
        # Latin-1 both ways passes the percent-encoded bytes through, whatever their encoding.
        credentials = parts.auth and unquote(parts.auth, "latin-1")
        headers = urllib3.make_headers(proxy_basic_auth=credentials)
        return urllib3.ProxyManager(parts._replace(auth=None).url, maxsize=connection_count, proxy_headers=headers)
    except HTTPError:  # Its message would show the password.
        raise RoomtraceError(
            "The system's proxy setting is not valid; expected http://user:password@host:port, with special "
            "characters in the password percent-encoded."
        ) from None


def _check_status(response: urllib3.BaseHTTPResponse, host: _HostState, backoff_seconds: float) -> None:
    """Raise `DownloadError` unless the status is 200, and pause `host` if it asks for that."""
    status = response.status
    if status == HTTPStatus.PROXY_AUTHENTICATION_REQUIRED:  # It would mark every link as dead.
        raise RoomtraceError("The proxy refused the login (HTTP 407). Check the user and password in HTTP_PROXY.")
    if status in RATE_LIMIT_STATUSES:
        pause_seconds = backoff_seconds
        with suppress(InvalidHeader):
            pause_seconds = urllib3.Retry().get_retry_after(response) or backoff_seconds
        host.paused_until = time.monotonic() + min(pause_seconds, MAX_RETRY_AFTER_SECONDS)
    if status != HTTPStatus.OK:
        is_transient = status >= 500 or status in (*RATE_LIMIT_STATUSES, HTTPStatus.REQUEST_TIMEOUT)
        raise (TransientDownloadError if is_transient else PermanentDownloadError)(f"HTTP {status}")
