"""One GET and its redirects, within a deadline and the address rule.

Each hop's host is resolved once, and the request goes to a checked address by number, so a name
that changes its answer gains nothing. Proxies are not used: they would hide the address.
"""

import socket
import ssl
import threading
import zlib
from base64 import b64encode
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import partial
from ipaddress import ip_address
from typing import Any

import httpx

from toolroll.concurrency import cancellation, threads
from toolroll.concurrency.forking import cached
from toolroll.errors import ToolError
from toolroll.limits import Limits
from toolroll.web import content
from toolroll.web.addresses import HostPolicy
from toolroll.web.content import ContentType
from toolroll.web.deadline import Deadline

_DEFAULT_PORTS = {"http": 80, "https": 443}
_REDIRECTS = (301, 302, 303, 307, 308)
_HEADERS = {"User-Agent": "Mozilla/5.0 (compatible; toolroll)", "Accept-Encoding": "gzip, deflate"}
# How long one address may stay silent while there are others to try.
_CONNECT_SECONDS = 4.0
# Limits on the excerpt of an error response's body.
_EXCERPT_BODY_BYTES = 2**20
_EXCERPT_SECONDS = 1.0
_EXCERPT_CHARS = 500
_URL_CHARS = 300


@dataclass(frozen=True, slots=True)
class Downloaded:
    """A successful response. `url` is the last one, and `data` is the decompressed body."""

    url: str
    status: int
    redirected: bool
    declared: ContentType
    data: bytes


class Download:
    """One GET with its redirects. It is used once.

    The work is done on a thread, since no socket timeout bounds a name look-up or a server that
    sends a byte at a time. A caller that gives up shuts the socket down, which ends the thread. A
    thread that is still resolving or connecting by then sends nothing afterwards.
    """

    def __init__(self, policy: HostPolicy, limits: Limits, deadline: Deadline, accept: str) -> None:
        self._policy = policy
        self._limits = limits
        self._deadline = deadline
        self._headers = {**_HEADERS, "Accept": accept}
        self._cookies = httpx.Cookies()
        self._lock = threading.Lock()
        self._socket: socket.socket | None = None
        self._abandoned = False

    def get(self, url: str) -> Downloaded:
        """Downloads `url`, waiting until the deadline or a cancellation. Raises ToolError."""
        first_url = _parse(url)
        wake = threading.Event()
        cancellation.check()
        try:
            future = self._start(first_url)
            future.add_done_callback(lambda _: wake.set())
            with cancellation.on_cancel(wake.set):
                in_time = wake.wait(min(self._deadline.remaining(), threading.TIMEOUT_MAX))
        finally:
            self._abandoned = True
            self._replace_socket(None)
        cancellation.check()
        if not in_time:
            raise self._deadline.missed()
        return future.result()

    def _start(self, url: httpx.URL) -> Future[Downloaded]:
        try:
            return threads.submit(partial(self._follow_redirects, url), name="toolroll-fetch")
        except RuntimeError as error:
            raise ToolError("io_error", f"Cannot fetch now: {error}. Try again.") from None

    def _follow_redirects(self, url: httpx.URL) -> Downloaded:
        for hop in range(self._limits.fetch_redirects + 1):
            self._stop_if_abandoned()
            try:
                with (
                    self._transport(url) as transport,
                    closing(self._send(transport, url, redirected=hop > 0)) as response,
                ):
                    if response.status_code not in _REDIRECTS or "location" not in response.headers:
                        declared, data = self._read_body(response)
                        return Downloaded(
                            url=_without_credentials(url),
                            status=response.status_code,
                            redirected=hop > 0,
                            declared=declared,
                            data=data,
                        )
                    url = _redirect(url, response.headers.get_list("location")[0])
            except (httpx.TransportError, OSError, zlib.error) as error:
                self._deadline.remaining()  # Raises `timeout` if that was the cause.
                reason = f"Cannot fetch {_for_message(url)}: {str(error)[:200].rstrip('.')}."
                raise ToolError("io_error", f"{reason} Check the URL or try later.") from None
        message = f"Over {self._limits.fetch_redirects} redirects, the last to {_for_message(url)}."
        raise ToolError("http_error", f"{message} Try another URL.", url=_for_message(url))

    def _send(
        self, transport: httpx.HTTPTransport, url: httpx.URL, *, redirected: bool
    ) -> httpx.Response:
        """Sends one request, to the first of the host's permitted addresses that connects."""
        request = httpx.Request("GET", url, headers=self._headers)
        request.headers.encoding = "utf-8"  # A cookie need not be ASCII.
        self._cookies.set_cookie_header(request)
        if url.userinfo:
            secret = b64encode(f"{url.username}:{url.password}".encode()).decode()
            request.headers["Authorization"] = f"Basic {secret}"
        *others, last = self._permitted_addresses(url, redirected)
        for address in others:
            connect_seconds = min(_CONNECT_SECONDS, self._deadline.remaining() / 2)
            with suppress(httpx.ConnectError, httpx.ConnectTimeout):
                return self._send_to(transport, request, address, connect_seconds)
        return self._send_to(transport, request, last, self._deadline.remaining())

    def _permitted_addresses(self, url: httpx.URL, redirected: bool) -> list[str]:
        """Resolves the URL's host. Raises `denied` if the policy permits none of its addresses."""
        host, port = url.raw_host.decode(), url.port or _DEFAULT_PORTS[url.scheme]
        found = socket.getaddrinfo(url.raw_host, port, type=socket.SOCK_STREAM)
        addresses = dict.fromkeys(str(entry[4][0]) for entry in found)
        if allowed := [a for a in addresses if self._policy.permits(host, port, ip_address(a))]:
            return allowed
        subject = f"It redirects to {_for_message(url)}, which" if redirected else _for_message(url)
        message = f"{subject} is not a public address. Ask the user to add it to allow_hosts."
        raise ToolError("denied", message, url=_for_message(url))

    def _send_to(
        self,
        transport: httpx.HTTPTransport,
        request: httpx.Request,
        address: str,
        connect_seconds: float,
    ) -> httpx.Response:
        """Sends `request` to `address`. The Host header and TLS still use the URL's own name."""
        self._stop_if_abandoned()
        left = self._deadline.remaining()
        request.extensions = {
            "timeout": {"connect": connect_seconds, "read": left, "write": left},
            "sni_hostname": request.url.raw_host.decode().removesuffix("."),
            "trace": self._trace,
        }
        pinned = request.url.copy_with(host=address)
        response = transport.handle_request(
            httpx.Request("GET", pinned, headers=request.headers, extensions=request.extensions)
        )
        response.request = request
        self._cookies.extract_cookies(response)
        return response

    def _read_body(self, response: httpx.Response) -> tuple[ContentType, bytes]:
        """Reads the body, and stops as soon as it proves to be binary or too large."""
        declared = ContentType.parse(response.headers.get("content-type", ""))
        if not response.is_success:
            raise _status_error(response, declared)
        content.refuse_binary(declared, b"")
        max_bytes = self._limits.fetch_bytes
        if int(response.headers.get("content-length", "0").partition(",")[0]) > max_bytes:
            raise content.too_large(max_bytes)
        data = bytearray()
        for piece in _body_pieces(response, max_bytes):
            self._stop_if_abandoned()
            was_too_short_to_sniff = len(data) < content.SNIFF_BYTES
            data += piece
            if was_too_short_to_sniff and len(data) >= content.SNIFF_BYTES:
                content.refuse_binary(declared, bytes(data[: content.SNIFF_BYTES]))
        content.refuse_binary(declared, bytes(data[: content.SNIFF_BYTES]))
        return declared, bytes(data)

    def _transport(self, url: httpx.URL) -> httpx.HTTPTransport:
        # A context that trusts nobody is enough for plain HTTP, and costs nothing to make.
        tls = self._tls if url.scheme == "https" else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        return httpx.HTTPTransport(verify=tls)

    @cached
    def _tls(self) -> ssl.SSLContext:
        return httpx.create_ssl_context()

    def _trace(self, event: str, info: dict[str, Any]) -> None:
        """httpx's trace hook. It takes hold of each new socket, so that the caller can shut it."""
        if event == "connection.connect_tcp.complete":
            # A duplicate, since TLS takes the original's descriptor away.
            self._replace_socket(info["return_value"].get_extra_info("socket").dup())

    def _replace_socket(self, connection: socket.socket | None) -> None:
        """Shuts the socket held so far and holds this one, or shuts both if the caller gave up."""
        with self._lock:
            previous = self._socket
            abandoned = self._abandoned
            self._socket = None if abandoned else connection
        _shut_down(previous)
        if abandoned:
            _shut_down(connection)

    def _stop_if_abandoned(self) -> None:
        if self._abandoned:
            raise cancellation.error()


def _shut_down(connection: socket.socket | None) -> None:
    if connection is not None:
        with connection, suppress(OSError):
            connection.shutdown(socket.SHUT_RDWR)


def _body_pieces(response: httpx.Response, max_bytes: int) -> Iterator[bytes]:
    # Not httpx's own decoding, which inflates a whole chunk however large it turns out.
    codings = response.headers.get("content-encoding", "")
    return content.decompressed(response.iter_raw(), codings, max_bytes)


def _status_error(response: httpx.Response, declared: ContentType) -> ToolError:
    """The error for a status outside 2xx, with the start of a plain-text or JSON body."""
    status, url = response.status_code, _for_message(response.url)
    details: dict[str, Any] = {"status": status, "url": url}
    if wait := response.headers.get("retry-after"):
        details["retry_after"] = wait[:40]
    if declared.media_type == "text/plain" or declared.media_type.endswith("json"):
        response.request.extensions["timeout"]["read"] = _EXCERPT_SECONDS
        with suppress(httpx.TransportError, zlib.error, ToolError):
            head = next(_body_pieces(response, _EXCERPT_BODY_BYTES), b"")[: content.SNIFF_BYTES]
            content.refuse_binary(declared, head)
            if excerpt := content.decode(declared, head)[0].strip()[:_EXCERPT_CHARS]:
                details["body"] = excerpt
    name = f"HTTP {status} {httpx.codes.get_reason_phrase(status)}".rstrip()
    advice = "Try later." if status in (408, 429) or status >= 500 else "Try another URL."
    return ToolError("http_error", f"{name}. {advice}", **details)


def _parse(text: str) -> httpx.URL:
    try:
        url = httpx.URL(text.strip())
        if _is_fetchable(url):
            return url
    except (httpx.InvalidURL, ValueError) as error:
        raise ToolError("invalid_input", f"Bad url: {str(error)[:200]}") from None
    raise ToolError("invalid_input", "url must be http:// or https://, then a host and valid port.")


def _redirect(url: httpx.URL, location: str) -> httpx.URL:
    """The URL that a Location header leads to. Raises `denied` unless it is http(s)."""
    with suppress(httpx.InvalidURL, ValueError):
        if _is_fetchable(target := url.join(location)):
            return target
    message = f"It redirects to {location[:_URL_CHARS]}, which is no http(s) URL. Try another URL."
    raise ToolError("denied", message)


def _is_fetchable(url: httpx.URL) -> bool:
    return (
        url.scheme in _DEFAULT_PORTS
        and bool(url.host)
        and (url.port is None or 0 < url.port < 2**16)
    )


def _without_credentials(url: httpx.URL) -> str:
    return str(url.copy_with(username="", password=""))


def _for_message(url: httpx.URL) -> str:
    return _without_credentials(url)[:_URL_CHARS]
