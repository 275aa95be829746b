"""Starts an installed Chrome, Chromium or Edge with an empty profile, and leaves nothing of it behind."""

import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path

from collector.model.deadline import POLL_SECONDS, Deadline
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
    """Runs the browser for the length of the block, and gives the address of its DevTools socket."""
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
