"""The viewer's web server.

It listens on loopback only. A request names images and objects by number and never by path, so
nothing else can be read. The Host check stops a web site that points its own name at this machine,
and the secret in the address stops the machine's other users.
"""

import atexit
import json
import os
import re
import secrets
import socket
import sys
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from selectors import EVENT_READ, DefaultSelector
from socketserver import ThreadingTCPServer
from threading import Event, Thread
from typing import Any, Self

from aslant.errors import AslantError, OptionError, cause_of
from aslant.imagery import gdal_settings
from aslant.reports.viewer.gallery import Gallery

_LOOPBACK = "127.0.0.1"
_OWN_HOST = re.compile(r"(127\.0\.0\.1|localhost)(:\d+)?", re.I)  # any port, for SSH tunnels
_IMAGE_ROUTE = re.compile(r"images/([0-9]{1,9})/([a-z]+)((?:/[0-9]{1,9})*)")
_PAGE = Path(__file__).with_name("page")
_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
_FILES = {f.relative_to(_PAGE).as_posix(): f for f in _PAGE.rglob("*") if f.suffix in _TYPES}
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; base-uri 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}
Reply = tuple[bytes, str]  # the body and its media type


class Viewer:
    """A page at `url`, served from a thread until `close` or the end of the program."""

    def __init__(self, gallery: Gallery, port: int) -> None:
        try:
            self._server = _Server(gallery, port)
        except (OSError, OverflowError) as error:
            gallery.close()
            raise OptionError(f"cannot listen on port {port}: {cause_of(error)}") from error
        self.url = f"http://{_LOOPBACK}:{self._server.server_address[1]}/{self._server.secret}/"
        self._thread = Thread(target=self._serve, name="aslant-viewer", daemon=True)
        self._thread.start()
        atexit.register(self.close)  # GDAL must not be unloaded in the middle of a read

    def __repr__(self) -> str:
        return f"<Viewer at {self.url}>"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _serve(self) -> None:
        with gdal_settings():  # which in the end restores the cache size that the gallery sets
            self._server.serve_forever(poll_interval=0.1)

    def wait(self) -> None:
        """Serves until Ctrl+C, and then closes."""
        with self, suppress(KeyboardInterrupt):
            while not self._server.closed.wait(0.5):  # on Windows, Ctrl+C ends no endless wait
                pass

    def close(self) -> None:
        atexit.unregister(self.close)
        self._server.closed.set()
        self._server.shutdown()
        self._server.server_close()
        self._server.gallery.close()
        self._thread.join()


class _Server(ThreadingTCPServer):
    daemon_threads = True
    allow_reuse_address = os.name != "nt"  # where it would let two servers share a port
    request_queue_size = 64

    def __init__(self, gallery: Gallery, port: int) -> None:
        self.gallery, self.secret, self.closed = gallery, secrets.token_hex(12), Event()
        super().__init__((_LOOPBACK, port), _Handler)

    def handle_error(self, request: Any, client_address: Any) -> None:
        """The page hangs up on tiles that left the view, and closing cuts requests short."""
        if not isinstance(sys.exception(), ConnectionError) and not self.closed.is_set():
            super().handle_error(request, client_address)


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self) -> None:
        self._check_wanted()
        status, (body, kind) = self._answer()
        self.send_response(status)
        for name, value in {**_HEADERS, "Content-Type": kind, "Content-Length": len(body)}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    def _answer(self) -> tuple[HTTPStatus, Reply]:
        if not _OWN_HOST.fullmatch(self.headers.get("Host", "")):
            return HTTPStatus.FORBIDDEN, _text(f"This viewer answers only at {_LOOPBACK}.")
        secret, slash, route = self.path[1:].partition("?")[0].partition("/")
        if not (slash and secrets.compare_digest(secret.encode(), self.server.secret.encode())):
            return HTTPStatus.FORBIDDEN, _text("Open the whole address that aslant view printed.")
        try:
            reply = self._route(route or "index.html")
        except IndexError:
            reply = None
        except AslantError as error:
            return HTTPStatus.UNPROCESSABLE_ENTITY, _text(str(error))
        return (HTTPStatus.OK, reply) if reply else (HTTPStatus.NOT_FOUND, _text("Not found."))

    def _route(self, route: str) -> Reply | None:
        gallery, check = self.server.gallery, self._check_wanted
        if file := _FILES.get(route):
            return file.read_bytes(), f"{_TYPES[file.suffix]}; charset=utf-8"
        if route == "contents":
            return _json(gallery.contents())
        if not (parts := _IMAGE_ROUTE.fullmatch(route)):
            return None
        index = int(parts[1])
        match parts[2], [int(number) for number in parts[3].split("/")[1:]]:
            case "description", []:
                return _json(gallery.describe(index))
            case "pixels", [level, column, row]:
                return gallery.pixels(index, level, column, row, check)
            case "shapes", []:
                return gallery.shapes(index, check), "application/octet-stream"
            case "shapes", [row]:
                return _json(gallery.details(index, row, check))
            case "progress", []:
                return _json(gallery.share_done(index))
        return None

    def _check_wanted(self) -> None:
        """Ends work that the page has given up, such as on an image that it stepped past."""
        with DefaultSelector() as selector:
            selector.register(self.connection, EVENT_READ)
            hung_up = selector.select(0) and not self.connection.recv(1, socket.MSG_PEEK)
        if hung_up or self.server.closed.is_set():
            raise ConnectionAbortedError

    def log_message(self, format: str, *args: Any) -> None:
        """A line for every tile would bury the notes that matter."""


def _text(message: str) -> Reply:
    return message.encode(errors="replace"), "text/plain; charset=utf-8"


def _json(value: object) -> Reply:
    return json.dumps(value).encode(), "application/json"
