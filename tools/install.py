"""make test-install: the main job, from the wheel and from a git URL, outside the checkout."""

import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from urllib.parse import urljoin
from urllib.request import HTTPCookieProcessor, ProxyHandler, build_opener

from tools.support import ROOT, run, seal_environment

_PIP = ("-m", "pip", "--disable-pip-version-check")
_SCREENS = ("/", "/map", "/market", "/alerts", "/sources", "/add", "/devices")


def new_environment(folder: Path, *requirements: str | Path) -> Path:
    """Returns its Python. One that is there is brought up to date."""
    python = folder / "bin" / "python"
    if not python.exists():
        run([sys.executable, "-m", "venv", folder])
    run([python, *_PIP, "install", *requirements])
    return python


def _try(requirement: str | Path, folder: Path) -> None:
    python = new_environment(folder / "venv", "-c", ROOT / "requirements/runtime.txt", requirement)

    def collector(*arguments: str) -> str:
        command = [str(python.with_name("collector")), *arguments]
        return subprocess.run(command, cwd=folder, stdout=subprocess.PIPE, text=True, check=True).stdout

    (folder / "flats.csv").write_text(
        "id,title,rent,latitude,longitude\n1,Loft,900,51.341,12.375\n2,Studio,700,51.352,12.386\n"
    )
    (folder / "sources.toml").write_text(collector("suggest", "flats.csv"))
    new = [json.loads(collector("run", "--force", "--json"))["totals"]["new"] for _ in range(2)]
    if (new, len(collector("export").splitlines()), "healthy" in collector("status")) != ([2, 0], 2, True):
        raise SystemExit(f"Installed from {requirement}, collector did not store the two listings once.")
    script = "import collector; print(*(x.raw['title'] for x in collector.open('.collector').listings()))"
    if subprocess.check_output([python, "-c", script], cwd=folder, text=True) != "Loft Studio\n":
        raise SystemExit(f"Installed from {requirement}, collector.open did not read the two listings.")
    if "Loft" not in _visit_the_page(python.with_name("collector"), folder):
        raise SystemExit(f"Installed from {requirement}, the web page did not show the listings.")


def _visit_the_page(collector: Path, folder: Path) -> str:
    """Signs in, and asks for each screen and for the files that it names. Returns the list of flats."""
    browser = build_opener(ProxyHandler({}), HTTPCookieProcessor())
    with subprocess.Popen([collector, "serve", "--port", "0"], cwd=folder, stdout=subprocess.PIPE) as server:
        try:
            assert server.stdout
            link = server.stdout.readline().decode().strip()
            browser.open(link, data=b"")
            screens: list[str] = [browser.open(urljoin(link, path)).read().decode() for path in _SCREENS]
            files = set(re.findall(r'<(?:script|link)[^>]* (?:src|href)="([^"]+)"', "".join(screens)))
            contents = [browser.open(urljoin(link, path)).read() for path in files]
        finally:
            server.terminate()
    if not any(b"Leaflet 1." in content for content in contents):
        raise SystemExit("The web page did not serve Leaflet.")
    return screens[0]


def main() -> None:
    seal_environment()
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        run([sys.executable, *_PIP, "wheel", "--no-deps", "--wheel-dir", scratch, ROOT])
        (wheel,) = scratch.glob("*.whl")
        _try(wheel, scratch / "wheel")
        print("The wheel works.")
        # A repository of the files as they are now, committed or not.
        git = ["git", f"--git-dir={scratch / 'repository.git'}", f"--work-tree={ROOT}"]
        run(["git", "init", "--bare", scratch / "repository.git"])
        run([*git, "add", "--all"], cwd=ROOT)
        run(
            [*git, "-c", "user.name=trial", "-c", "user.email=trial@example.com", "commit", "-m", "Trial"],
            cwd=ROOT,
        )
        _try(f"git+{(scratch / 'repository.git').as_uri()}", scratch / "git")
        print("A git URL works.")


if __name__ == "__main__":
    main()
