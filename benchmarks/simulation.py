"""A stack's minutes, played through its real handlers with the time between invocations skipped."""

import io
import os
import time
import tomllib
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from datetime import UTC, datetime, timedelta
from http import HTTPStatus
from types import SimpleNamespace
from typing import Any, NamedTuple
from unittest import mock
from urllib.parse import urlsplit

import time_machine

from benchmarks import stack
from benchmarks.meter import Meter
from benchmarks.support import FOLDER
from collector.cli.main import main as command
from collector.stores.aws.clients import client
from collector.stores.aws.store import open_aws_store
from collector.web.site import Site
from collector_fn import app, web, worker
from tools.moto_server import moto_server
from tools.template import load_template

# A gigabyte of memory buys this share of a processor.
_PROCESSORS = 1024 / 1769
# Lambda's own three lines.
_PLATFORM_LOG_BYTES = 350
_CALL_SECONDS = 0.005
# With more, DynamoDB Local answers too late.
_FIRST_PASSES_AT_ONCE = 5
_HOST = "page.invalid"
_MINUTE = timedelta(minutes=1)
_BATCH = load_template()["Resources"]["WorkerFunction"]["Properties"]["Events"]["Tasks"]["Properties"][
    "BatchSize"
]


class _Message(NamedTuple):
    """A task in the queue."""

    visible_at: datetime
    is_delayed: bool
    body: str


class Simulation:
    """One stack at a time. `used` counts what AWS would bill, by the names of `benchmarks.bill.PRICES`."""

    def __init__(self, traveller: time_machine.Traveller, output: io.StringIO) -> None:
        self._traveller, self._output = traveller, output
        self._meter = Meter(client("dynamodb"), delay_seconds=_CALL_SECONDS)
        self._tasks: list[_Message] = []
        self._minute, self._store, self.skipped_seconds = datetime.now(UTC), "", 0.0
        self.used: dict[str, float] = defaultdict(float)
        for service in ("s3", "sqs"):
            client(service).meta.events.register(f"before-parameter-build.{service}", self._note_call)

    def new_stack(self) -> None:
        _, variables = stack.new_stack()
        client("s3").create_bucket(Bucket=variables["ARCHIVE_BUCKET"])
        os.environ.update(variables)
        names = ("SOURCES_TABLE", "STATE_TABLE", "LISTINGS_TABLE", "ARCHIVE_BUCKET")
        self._store = f"tables:{','.join(variables[name] for name in names)}"

    def apply(self, configuration: str) -> None:
        """Also runs each source once, so that what follows is no first pass."""
        (file := FOLDER / "sources.toml").write_text(configuration)
        if command(["apply", "--config", str(file), "--store", self._store]):
            raise SystemExit("The sources were refused.")
        names = list(tomllib.loads(configuration)["sources"])
        for start in range(0, len(names), _FIRST_PASSES_AT_ONCE):
            self._invoke(
                app.handler, {"sources": names[start : start + _FIRST_PASSES_AT_ONCE], "force": True}
            )
        self._minute = datetime.now(UTC)

    def play(self, minutes: int, *, fans_out: bool = False) -> dict[str, float]:
        """What so many minutes use, with all the tasks that they send."""
        queue = {"TASK_QUEUE": client("sqs").create_queue(QueueName="tasks")["QueueUrl"]} if fans_out else {}
        self._begin()
        with mock.patch.dict(os.environ, queue):
            for _ in range(minutes):
                self._go_to(self._minute)
                self._invoke(app.handler, {})
                self._minute += _MINUTE
                self._work_off_the_tasks()
        return self.used

    def skip(self, span: timedelta) -> None:
        self._minute = max(self._minute, datetime.now(UTC)) + span

    def check_health(self) -> dict[str, float]:
        self._begin()
        self._invoke(app.handler, {"check": "health"})
        return self.used

    def visit(self, urls: Sequence[str]) -> dict[str, float]:
        """What it uses to open these screens of the web page, once signed in."""
        link = Site(store=open_aws_store(os.environ), location="").sign_in_link(f"https://{_HOST}/")
        cookies = [cookie.partition(";")[0] for cookie in self._request("POST", link, [])["cookies"]]
        self._begin()
        for url in urls:
            while (status := self._request("GET", url, cookies)["statusCode"]) == HTTPStatus.ACCEPTED:
                pass
            if status != HTTPStatus.OK:
                raise SystemExit(f"The web page answered {url} with {status}.")
        return self.used

    def _request(self, method: str, url: str, cookies: list[str]) -> dict[str, Any]:
        parts, http = urlsplit(url), {"method": method, "protocol": "HTTP/1.1", "sourceIp": "192.0.2.1"}
        event = {
            "version": "2.0",
            "rawPath": parts.path,
            "rawQueryString": parts.query,
            "headers": {"host": _HOST, "x-forwarded-proto": "https", "x-forwarded-port": "443"},
            "requestContext": {"domainName": _HOST, "http": http},
            "cookies": cookies,
        }
        return self._invoke(web.handler, event)

    def _begin(self) -> None:
        self.used = defaultdict(float)
        self._meter.take()

    def _work_off_the_tasks(self) -> None:
        """Those that were sent without a delay come in full batches, and any other by itself."""
        tasks, self._tasks = sorted(self._tasks), []
        at_once = [task for task in tasks if not task.is_delayed]
        batches = [at_once[start : start + _BATCH] for start in range(0, len(at_once), _BATCH)]
        for batch in [*batches, *([task] for task in tasks if task.is_delayed)]:
            self._go_to(batch[-1].visible_at)
            records = [{"messageId": str(number), "body": task.body} for number, task in enumerate(batch)]
            self._invoke(worker.handler, {"Records": records})
            self.used["polls"] += len(batch)
            self.used["SQS requests"] += 2  # Lambda's own, to receive and to delete them

    def _go_to(self, moment: datetime) -> None:
        """It may lie a little back, where invocations would have run side by side."""
        self.skipped_seconds += max(0, (moment - datetime.now(UTC)).total_seconds())
        self._traveller.move_to(moment)

    def _invoke(self, handler: Callable[[Any, Any], dict[str, Any]], event: object) -> dict[str, Any]:
        context = SimpleNamespace(aws_request_id="0" * 36, get_remaining_time_in_millis=lambda: 900_000)
        began, cpu_before, logged = time.perf_counter(), time.process_time(), self._output.tell()
        reply = handler(event, context)
        wall, cpu = time.perf_counter() - began, time.process_time() - cpu_before
        if reply.get("status", "success") != "success" or reply.get("batchItemFailures"):
            raise SystemExit(f"An invocation failed: {str(reply)[:2000]}")
        units = self._meter.take()
        self.used["write units"] += units.writes
        self.used["read units"] += units.reads
        self.used["invocations"] += 1
        self.used["polls"] += sum(source["outcome"] == "ok" for source in reply.get("sources", ()))
        self.used["GB-seconds"] += wall + cpu * (1 / _PROCESSORS - 1)
        self.used["log bytes"] += self._output.tell() - logged + _PLATFORM_LOG_BYTES
        return reply

    def _note_call(self, params: dict[str, Any], model: Any, **_: Any) -> None:
        if model.service_model.service_name == "sqs":
            self.used["SQS requests"] += 1
            for entry in params["Entries"] if model.name == "SendMessageBatch" else ():
                delay = timedelta(seconds=entry.get("DelaySeconds", 0))
                self._tasks.append(_Message(datetime.now(UTC) + delay, bool(delay), entry["MessageBody"]))
        elif not model.name.startswith("Delete"):  # which is free
            self.used["S3 reads" if model.name.startswith(("Get", "Head")) else "S3 writes"] += 1


@contextmanager
def simulation() -> Iterator[Simulation]:
    """DynamoDB Local has the tables, and moto the bucket and the queue."""
    output, real_monotonic = io.StringIO(), time.monotonic
    with (
        stack.database(),
        moto_server() as port,
        mock.patch.dict(
            os.environ, {f"AWS_ENDPOINT_URL_{x}": f"http://127.0.0.1:{port}" for x in ("S3", "SQS")}
        ),
        time_machine.travel(datetime.now(UTC)) as traveller,
        redirect_stdout(output),
    ):
        played = Simulation(traveller, output)

        def monotonic() -> float:
            return real_monotonic() + played.skipped_seconds

        with mock.patch.object(time, "monotonic", monotonic):
            yield played
