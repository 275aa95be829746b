"""make invoke: the built function against DynamoDB Local and moto, seeded with the demo's sources."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

from collector.app.apply import apply_alerts_of, apply_sources_of
from collector.app.configuration import read_configuration
from collector.cli.output import warn
from collector.connectors.registry import Registry
from collector.stores.aws.clients import client
from collector.stores.aws.store import open_aws_store
from tools.build import build_for_this_machine
from tools.demo_site import demo_site, demo_sources
from tools.dynamodb_local import dynamodb_local
from tools.moto_server import moto_server
from tools.runtime_client import running_function
from tools.support import BUILD, ROOT, SAM, seal_environment
from tools.template import create_tables

_TIMEOUT_SECONDS = 300


def main(event: Path) -> int:
    try:
        payload = json.loads(event.read_bytes())
    except (OSError, ValueError) as error:
        raise SystemExit(f"{event}: not a JSON event: {error}") from None
    seal_environment()
    has_docker = _has_docker()
    # How the function finds this machine. Only on Linux can a container share its network.
    host = "host.docker.internal" if has_docker and sys.platform != "linux" else "127.0.0.1"
    print("Building the function and its layer", file=sys.stderr)
    built = build_for_this_machine()
    with dynamodb_local() as database_port, moto_server() as moto_port, demo_site() as site:
        # The second is for every other service, so that none can be asked anywhere else.
        ports = {"AWS_ENDPOINT_URL_DYNAMODB": database_port, "AWS_ENDPOINT_URL": moto_port}
        os.environ.update({name: f"http://127.0.0.1:{port}" for name, port in ports.items()})
        variables = create_tables("local") | {name: f"http://{host}:{port}" for name, port in ports.items()}
        client("s3").create_bucket(Bucket=variables["ARCHIVE_BUCKET"])
        _seed(variables, demo_sources(host, site.server_port))
        if has_docker:
            return _invoke_in_docker(built, variables, event)
        print("No Docker: running it under the Lambda runtime client", file=sys.stderr)
        return _invoke_here(built, variables, payload)


def _has_docker() -> bool:
    docker = shutil.which("docker")
    return docker is not None and subprocess.run([docker, "info"], capture_output=True).returncode == 0


def _seed(variables: dict[str, str], sources_toml: str) -> None:
    config = BUILD / "local" / "sources.toml"
    config.parent.mkdir(exist_ok=True)
    config.write_text(sources_toml)
    store = open_aws_store(variables)
    configuration = read_configuration(config, registry=Registry())
    apply_sources_of(configuration, store, warn)
    apply_alerts_of(configuration, store, warn)


def _invoke_in_docker(built: Path, variables: dict[str, str], event: Path) -> int:
    overrides = BUILD / "local" / "variables.json"
    overrides.write_text(json.dumps({"CollectorFunction": variables}))
    command = [SAM, "local", "invoke", "CollectorFunction", "--template", built / "template.yaml"]
    command += ["--event", event, "--env-vars", overrides]
    network = ["--docker-network", "host"] if sys.platform == "linux" else []
    return subprocess.run([*map(str, command), *network]).returncode


def _invoke_here(built: Path, variables: dict[str, str], payload: object) -> int:
    log = BUILD / "local" / "function.log"
    with running_function(built, variables, timeout=_TIMEOUT_SECONDS, log=log) as invoke:
        reply = invoke(payload)
    print(*(line for line in log.read_text().splitlines() if line.startswith("{")), sep="\n", file=sys.stderr)
    print(json.dumps(reply, indent=2))
    return int("errorMessage" in reply)


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]) if sys.argv[1:] else ROOT / "events" / "scheduled.json"))
