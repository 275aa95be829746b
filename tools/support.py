"""Paths, processes and a sealed AWS environment, for the other tools and the tests."""

import os
import shutil
import socket
import subprocess
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / ".build"
SAM = BUILD / "sam" / "bin" / "sam"

# With these, no SDK looks for real credentials or reports home.
OFFLINE = {
    "COLLECTOR_BROWSER": str(ROOT / ".build/no-browser"),  # a saved page must never be opened in one
    "COLLECTOR_POSTCODES": str(ROOT / ".build/no-postcodes"),
    "AWS_ACCESS_KEY_ID": "local",
    "AWS_SECRET_ACCESS_KEY": "local",
    "AWS_DEFAULT_REGION": "us-east-1",
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_CONFIG_FILE": os.devnull,
    "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
    "SAM_CLI_TELEMETRY": "0",
}
_STARTUP_SECONDS = 60


def seal_environment() -> None:
    """Makes sure that this process and its children cannot reach a real AWS account."""
    for name in [name for name in os.environ if name.startswith(("AWS_", "COLLECTOR_"))]:
        del os.environ[name]
    os.environ.update(OFFLINE)


def require(program: str, purpose: str) -> str:
    if found := shutil.which(program):
        return found
    raise SystemExit(f"{program} is needed {purpose}. Install it, then try again.")


def run(command: Sequence[str | Path], **options: Any) -> None:
    """Quiet unless it fails."""
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options)
    if done.returncode:
        raise SystemExit(f"{done.stdout}\n{Path(command[0]).name} failed.")


def free_ports(count: int) -> list[int]:
    sockets = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    ports = [sock.getsockname()[1] for sock in sockets]
    for sock in sockets:
        sock.close()
    return ports


@contextmanager
def serving(command: Sequence[str | Path], port: int, log: Path, **options: Any) -> Iterator[None]:
    """Runs a server for the length of the block, which starts once it listens."""
    with log.open("w") as output:
        process = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=output, stderr=subprocess.STDOUT, **options
        )
    try:
        give_up = time.monotonic() + _STARTUP_SECONDS
        while not _is_listening(port):
            if process.poll() is not None or time.monotonic() > give_up:
                raise SystemExit(f"{log.read_text()}\n{Path(command[0]).name} did not start.")
            time.sleep(0.1)
        yield
    finally:
        process.terminate()
        try:
            process.wait(10)
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()


def _is_listening(port: int) -> bool:
    with socket.socket() as sock:
        return sock.connect_ex(("127.0.0.1", port)) == 0
