"""The daemons' health check: `GET /health`, answered with JSON."""

import json
import socket
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from typing import Any

from collector.model.deadline import POLL_SECONDS
from collector.model.errors import ConfigError
from collector.schedule.daemons.heartbeat import Heartbeat

# Says what it reached, or raises.
Check = Callable[[], str]

_PATIENCE_SECONDS = 3


class _Probe:
    """Runs a check in the background, one at a time, so that none pile up behind one that hangs."""

    def __init__(self, check: Check) -> None:
        self._check = check
        self._lock = threading.Lock()
        self._latest: Future[dict[str, Any]] | None = None

    def start(self) -> Future[dict[str, Any]]:
        with self._lock:
            if self._latest is None or self._latest.done():
                self._latest = Future()
                threading.Thread(
                    target=self._run, args=[self._latest], name="collector-probe", daemon=True
                ).start()
            return self._latest

    def _run(self, result: Future[dict[str, Any]]) -> None:
        try:
            result.set_result({"ok": True, "detail": self._check()})
        except Exception as error:  # noqa: BLE001 - whatever it is, the check has failed
            result.set_result({"ok": False, "detail": str(error)})


class HealthCheck:
    """Tries the store and the queue when it is asked, and adds what the loop tells of itself."""

    def __init__(self, heartbeat: Heartbeat, store: Check, queue: Check | None) -> None:
        self._heartbeat = heartbeat
        self._probes = {name: _Probe(check) for name, check in (("store", store), ("queue", queue)) if check}

    def report(self) -> dict[str, Any]:
        started = {name: probe.start() for name, probe in self._probes.items()}
        wait(started.values(), _PATIENCE_SECONDS)
        silent = {"ok": False, "detail": f"no answer in {_PATIENCE_SECONDS} s"}
        parts = {name: result.result() if result.done() else silent for name, result in started.items()}
        trouble = self._heartbeat.trouble
        parts["loop"] = {"ok": trouble is None, "detail": trouble or "running"}
        return {
            "ok": all(part["ok"] for part in parts.values()),
            "uptime_seconds": self._heartbeat.uptime_seconds,
            **{name: parts.get(name) for name in ("store", "queue", "loop")},
            "last_tick": self._heartbeat.last_tick,
        }


class _HealthServer(ThreadingTCPServer):
    """Listens for health checks. Not http.server's own, which looks its name up in DNS as it starts."""

    allow_reuse_address = daemon_threads = True
    request_queue_size = 64

    def __init__(self, address: tuple[str, int], health: HealthCheck) -> None:
        self.address_family = socket.AF_INET6 if ":" in address[0] else socket.AF_INET
        self.health = health
        super().__init__(address, _HealthHandler)

    def handle_error(self, request: object, client_address: object) -> None:
        """Does nothing, or a client that hangs up would leave a traceback among the log's JSON."""


class _HealthHandler(BaseHTTPRequestHandler):
    """Answers one request."""

    server: _HealthServer
    timeout = 10

    def do_GET(self) -> None:
        if self.path.partition("?")[0] == "/health":
            report = self.server.health.report()
            self._answer(HTTPStatus.OK if report["ok"] else HTTPStatus.SERVICE_UNAVAILABLE, report)
        else:
            self._answer(HTTPStatus.NOT_FOUND, {"error": "the health check is at /health"})

    def do_HEAD(self) -> None:
        self.do_GET()

    def _answer(self, status: HTTPStatus, document: dict[str, Any]) -> None:
        body = json.dumps(document).encode() + b"\n"
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Cache-Control", "no-store")
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def log_message(self, format: str, *args: object) -> None:
        """Does nothing, since checks come every few seconds and would drown the log."""


@contextmanager
def serving(health: HealthCheck, address: tuple[str, int]) -> Iterator[int]:
    """Answers checks during the block. Yields the port, which the system chooses if the address has 0."""
    try:
        server = _HealthServer(address, health)
    except (OSError, TypeError) as error:  # the latter for a name that cannot be encoded
        problem = getattr(error, "strerror", error)
        raise ConfigError(f"--health-port: cannot listen on {address[0]}:{address[1]}: {problem}") from None
    with server:
        threading.Thread(
            target=server.serve_forever, args=[10 * POLL_SECONDS], name="collector-health", daemon=True
        ).start()
        try:
            yield server.server_address[1]
        finally:
            server.shutdown()
