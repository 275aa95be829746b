"""Two schedulers and four workers, each a process, on DynamoDB Local."""

import json
import secrets
import subprocess
import sys
import threading
import time
from collections import Counter

import boto3
import pytest

from collector.stores.aws.store import OUTPUT_OF_VARIABLE, open_aws_store
from tests.support.api import Api, ids, rows
from tests.support.shell import wait_for
from tests.support.world import World
from tools.support import ROOT

pytestmark = pytest.mark.integration

SOURCES, PAGES = 40, 3


def test_every_source_runs_and_none_twice_at_once(dynamodb_local_variables, shell, site):
    name = f"test-{secrets.token_hex(4)}"
    outputs = {
        output: {"Value": dynamodb_local_variables[variable]}
        for variable, output in OUTPUT_OF_VARIABLE.items()
    }
    outputs["TaskQueue"] = {"Value": boto3.client("sqs").create_queue(QueueName=name)["QueueUrl"]}
    boto3.client("cloudformation").create_stack(
        StackName=name, TemplateBody=json.dumps({"Resources": {}, "Outputs": outputs})
    )

    def start(number, *arguments):
        script = ROOT / "tests/integration/unreliable_daemon.py"
        command = [
            sys.executable,
            script,
            str(number),
            *arguments,
            "--store",
            f"aws:{name}",
            "--queue",
            "sqs",
            "--timeout",
            "10",
        ]
        shell.started.append(subprocess.Popen(command, stderr=subprocess.DEVNULL))
        return shell.started[-1]

    in_flight, overlaps, lock, victim_is_dead = Counter(), [], threading.Lock(), threading.Event()

    def watched(request):
        with lock:
            in_flight[request.path] += 1
            overlaps.extend([request.path] * (in_flight[request.path] - 1))
        victim_is_dead.wait(60) if "offset" in request.query else None
        time.sleep(0.05)
        with lock:
            in_flight[request.path] -= 1

    world = World(open_aws_store(dynamodb_local_variables))
    apis = {f"s{n}": Api(site, rows(10 * PAGES), path=f"/{n}") for n in range(SOURCES)}
    for api in apis.values():
        api.before = watched
    world.define_all({source_id: api.source(every="1w") for source_id, api in apis.items()})
    schedulers = [start(number, "scheduler", "--interval", "1") for number in range(2)]
    # The first worker is killed while it holds sources in mid-pass, and the others then join.
    victim = start(2, "worker")
    wait_for(lambda: sum("offset" in request.query for request in site.requests) >= 5)
    victim.kill()
    victim.wait()
    orphans = sum(state.lease_token is not None for state in world.store.states.all())
    victim_is_dead.set()
    workers = [start(number, "worker") for number in range(3, 6)]
    wait_for(
        lambda: time.sleep(0.5) or {state.status for state in world.store.states.all()} == {"completed"}, 150
    )
    for daemon in (*schedulers, *workers):
        daemon.terminate()
    assert [daemon.wait(60) for daemon in (*schedulers, *workers)] == [0] * 5
    assert (overlaps, orphans >= 5) == ([], True)
    assert all(world.ids(source_id) == ids(api.rows) for source_id, api in apis.items())
    for journal in world.store.journals.all().values():
        assert [run.outcome for run in journal.runs].count("ok") == 1
