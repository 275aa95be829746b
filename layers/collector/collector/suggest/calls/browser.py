"""Runs an installed Chrome, Chromium or Edge with an empty profile, and guards its every connection."""

import os
import re
import shutil
import signal
import socket
import socketserver
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path

from collector.http.exchange import TimedSocket, watchdog
from collector.http.guard import Guard
from collector.model.deadline import POLL_SECONDS, Deadline
from collector.model.errors import OutOfTime, SourceError
from collector.model.text import clip, printable
from collector.suggest.draft import NothingFound

_COMMANDS = ("google-chrome", "google-chrome-stable", "chromium", "chromium-browser", "microsoft-edge")
_MAC_APPS = ("Google Chrome", "Chromium", "Microsoft Edge")
_WINDOWS_FOLDERS = ("PROGRAMFILES", "PROGRAMFILES(X86)", "LOCALAPPDATA")
_WINDOWS_PROGRAMS = (
    "Google/Chrome/Application/chrome.exe",
    "Chromium/Application/chrome.exe",
    "Microsoft/Edge/Application/msedge.exe",
)
_FLAGS = (
    "--headless",
    "--remote-debugging-port=0",
    "--window-size=1400,2000",
    # The browser looks up no name, so its own requests die at this proxy. The page is given another.
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--proxy-server=socks5://nowhere.invalid",
    "--proxy-bypass-list=<-loopback>",
    # These would go around a proxy.
    "--disable-quic",
    "--webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--force-webrtc-ip-handling-policy",
    # These would go through the page's.
    "--disable-features=AutofillServerCommunication,OptimizationHints,MediaRouter,Translate",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-extensions",
    "--disable-sync",
    "--disable-gpu",
    "--no-first-run",
    "--password-store=basic",
    "--use-mock-keychain",
)
# The browser ends when this pipe closes, so it does not outlive even a Collector that is killed.
_WITH_A_LIFELINE = ("/bin/sh", "-c", 'exec "$@" --remote-debugging-pipe 3<&0 4>/dev/null', "sh")
_NO_LOGIN = b"\x05\x00"
# A browser sends even an address as a name.
_CONNECT_BY_NAME = b"\x05\x01\x00\x03"
_CONNECTED = b"\x05\x00\x00\x01" + bytes(6)


def find_browser() -> str:
    """The program to start. Raises NothingFound, saying what is missing."""
    apps = [
        f"{folder}/Applications/{name}.app/Contents/MacOS/{name}"
        for folder in ("", os.environ.get("HOME", ""))
        for name in _MAC_APPS
    ]
    folders = filter(None, map(os.environ.get, _WINDOWS_FOLDERS))
    usual = [*_COMMANDS, *apps, *(f"{folder}/{name}" for folder in folders for name in _WINDOWS_PROGRAMS)]
    chosen = os.environ.get("COLLECTOR_BROWSER")
    program = next(filter(None, map(shutil.which, [chosen] if chosen else usual)), None)
    needs = [] if program else ["Chrome, Chromium or Edge (install one, or name it in COLLECTOR_BROWSER)"]
    needs += [] if find_spec("websocket") else ["an extra (install it with: pip install '.[browser]')"]
    if needs or not program:
        raise NothingFound(f"looking for its call needs {' and '.join(needs)}")
    return program


@contextmanager
def running(program: str, deadline: Deadline) -> Iterator[str]:
    """Gives the address of its DevTools socket. After the block, nothing of the browser is left."""
    with tempfile.TemporaryDirectory(prefix="collector-", ignore_cleanup_errors=True) as folder:
        command, log = [program, *_FLAGS, f"--user-data-dir={folder}/profile"], Path(folder, "log")
        if sys.platform != "win32":
            as_root = ["--no-sandbox"] if os.geteuid() == 0 else []  # its sandbox refuses to run then
            command = [*_WITH_A_LIFELINE, *command, *as_root]
        places = dict.fromkeys(("TMPDIR", "XDG_CONFIG_HOME", "XDG_CACHE_HOME", "XDG_DATA_HOME"), folder)
        with (
            log.open("wb") as output,
            subprocess.Popen(
                [*command, "about:blank"],
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
                env=os.environ | places,
                start_new_session=True,
            ) as process,
        ):
            try:
                yield _devtools_address(process, log, deadline)
            finally:
                _kill(process)


def _devtools_address(process: "subprocess.Popen[bytes]", log: Path, deadline: Deadline) -> str:
    while not (found := re.search(r"DevTools listening on (ws://\S+)\s", log.read_text("utf-8", "replace"))):
        if process.poll() is not None:
            said = clip(printable(log.read_text("utf-8", "replace").strip()), 300)
            raise NothingFound(f"the browser did not start ({said or f'exit code {process.returncode}'})")
        deadline.sleep(POLL_SECONDS)
    return found[1]


def _kill(process: "subprocess.Popen[bytes]") -> None:
    """Ends it with all its children."""
    if sys.platform == "win32":
        subprocess.run(["taskkill", "/F", "/T", "/PID", str(process.pid)], capture_output=True, check=False)
    else:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
    process.wait()


class GuardedProxy(socketserver.ThreadingTCPServer):
    """A SOCKS5 proxy on loopback, which dials what the address guard permits, and hangs up on the rest."""

    request_queue_size = 128

    def __init__(self, guard: Guard, deadline: Deadline) -> None:
        super().__init__(("127.0.0.1", 0), _Tunnel)
        self.guard, self.deadline = guard, Deadline(parent=deadline)
        self.url = f"socks5://127.0.0.1:{self.server_address[1]}"
        # The hosts that the guard has refused.
        self.refused: set[str] = set()

    @contextmanager
    def serving(self) -> Iterator["GuardedProxy"]:
        threading.Thread(target=self.serve_forever, args=(POLL_SECONDS,), daemon=True).start()
        try:
            yield self
        finally:
            self.deadline.cancel()
            self.shutdown()
            self.server_close()
            watchdog.stop_if_idle()


class _Tunnel(socketserver.StreamRequestHandler):
    """One connection of the browser's."""

    server: GuardedProxy

    def handle(self) -> None:
        proxy = self.server
        with (
            suppress(OSError, ValueError, IndexError, OutOfTime),
            closing(TimedSocket(proxy.guard)) as near,
            closing(TimedSocket(proxy.guard)) as far,
            near.within(proxy.deadline),
            far.within(proxy.deadline),
        ):
            near.attach(self.connection)
            host, port = self._destination()
            try:
                remote = far.dial(host, port)
            except SourceError:
                proxy.refused.add(host)
                return
            with remote:
                self.wfile.write(_CONNECTED)
                back = threading.Thread(target=_relay, args=(remote, self.connection), daemon=True)
                back.start()
                _relay(self.connection, remote)
                back.join()

    def _destination(self) -> tuple[str, int]:
        read = self.rfile.read
        read(read(2)[1])  # the ways to log in that it offers
        self.wfile.write(_NO_LOGIN)
        if read(4) != _CONNECT_BY_NAME:
            raise ValueError("not a request to connect")
        return read(read(1)[0]).decode().strip("[]"), int.from_bytes(read(2))


def _relay(source: socket.socket, target: socket.socket) -> None:
    with suppress(OSError):
        while data := source.recv(1 << 16):
            target.sendall(data)
    with suppress(OSError):
        target.shutdown(socket.SHUT_WR)
