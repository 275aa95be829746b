import gc
import itertools
import os
import secrets
import shutil
from collections import defaultdict
from contextlib import ExitStack, closing
from itertools import count

import boto3
import pytest
from botocore.endpoint import Endpoint
from hypothesis import HealthCheck, settings

from collector.http import retry
from collector.stores.aws import clients
from collector.stores.aws.store import open_aws_store
from collector.stores.local.store import open_local_store
from tests.support.cloudformation import TEMPLATE, create_stack
from tests.support.search import Hunter
from tests.support.shell import Shell
from tests.support.shortcuts import take_shortcuts
from tests.support.site import Site
from tests.support.world import World
from tools.dynamodb_local import dynamodb_local
from tools.support import seal_environment
from tools.template import create_tables

seal_environment()
gc.set_threshold(50_000)  # by default, Python would spend a fifth of the run looking for cycles
settings.register_profile(
    "thorough",
    max_examples=100,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.register_profile("quick", settings.get_profile("thorough"), max_examples=10)
settings.load_profile("quick")

STORES = ["sqlite", "moto", pytest.param("dynamodb_local", marks=pytest.mark.integration)]
# The fixtures that run a test on SQLite and then on moto, each with its parameter for moto.
AGAIN_ON_MOTO = {"store": "moto", "anywhere": "stack", "any_user": "aws_user"}


def folder_in_memory():
    """Where a store need not wait for the disk, if there is such a place with room."""
    if not os.access("/dev/shm", os.W_OK):
        return None
    memory = os.statvfs("/dev/shm")
    is_usable = memory.f_bavail * memory.f_frsize > 2**30 and not memory.f_flag & os.ST_NOEXEC
    return "/dev/shm" if is_usable else None


def pytest_configure(config):
    if config.option.markexpr == "not integration" and (folder := folder_in_memory()):
        os.environ.setdefault("PYTEST_DEBUG_TEMPROOT", folder)


@pytest.hookimpl(tryfirst=True)  # before -m and xdist read the marks
def pytest_collection_modifyitems(items):
    cases = defaultdict(count)
    for item in items:
        folder = item.path.parent.name
        parameters = item.callspec.params if hasattr(item, "callspec") else {}
        if folder != "stores" and any(parameters.get(name) == each for name, each in AGAIN_ON_MOTO.items()):
            item.add_marker("integration")
        sweep = item.get_closest_marker("sweep")
        if sweep and next(cases[item.function]) % sweep.kwargs["every"]:
            item.add_marker("integration")
        if folder == "integration":  # in one process, since they share the built function and .build/
            item.add_marker(pytest.mark.xdist_group("integration"))


def pytest_collection_finish():
    gc.freeze()  # modules and tests stay to the end


def pytest_sessionfinish():
    gc.freeze()  # or every object is looked through several times on the way out


@pytest.fixture(scope="session", autouse=True)
def shortcuts():
    with pytest.MonkeyPatch.context() as patch:
        take_shortcuts(patch)
        yield


@pytest.fixture(autouse=True)
def own_cache(monkeypatch, tmp_path_factory):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.getbasetemp() / "caches" / os.urandom(8).hex()))


@pytest.fixture(autouse=True)
def short_backoff(monkeypatch):
    monkeypatch.setattr(retry, "FIRST_BACKOFF_SECONDS", 0.01)


@pytest.fixture
def site():
    with closing(Site()) as site:
        yield site


@pytest.fixture
def other_site():
    with closing(Site()) as site:
        yield site


@pytest.fixture(scope="session")
def moto_server():
    from tests.support.aws import Moto

    with closing(Moto()) as server:
        yield server


@pytest.fixture(scope="session")
def dynamodb_local_url():
    with dynamodb_local() as port:
        yield f"http://127.0.0.1:{port}"


@pytest.fixture
def grants_used(monkeypatch):
    from tests.support.roles import enforce_roles

    return enforce_roles(monkeypatch)


@pytest.fixture
def moto(moto_server, monkeypatch, grants_used):
    """Wherever a test has AWS, a handler fails it with a call that its role does not allow."""
    monkeypatch.setenv("AWS_ENDPOINT_URL", moto_server.url)
    moto_server.forget()
    clients._client.cache_clear()
    send = Endpoint._send
    monkeypatch.setattr(
        Endpoint, "_send", lambda self, request: moto_server.answer_directly(request) or send(self, request)
    )
    yield moto_server
    moto_server.forget()


def new_stack(moto, monkeypatch):
    """The template's tables and bucket, named in the environment as they are for the function."""
    variables = create_tables(f"test-{secrets.token_hex(4)}", TEMPLATE)
    boto3.client("s3").create_bucket(Bucket=variables["ARCHIVE_BUCKET"])
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    moto.forget()
    return variables


@pytest.fixture
def moto_variables(moto, monkeypatch):
    return new_stack(moto, monkeypatch)


@pytest.fixture
def dynamodb_local_variables(moto, dynamodb_local_url, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL_DYNAMODB", dynamodb_local_url)
    endpoints = {"AWS_ENDPOINT_URL": moto.url, "AWS_ENDPOINT_URL_DYNAMODB": dynamodb_local_url}
    return new_stack(moto, monkeypatch) | endpoints


@pytest.fixture(scope="session")
def empty_store_folder(tmp_path_factory):
    """To be copied, which is quicker than making its tables."""
    open_local_store(folder := tmp_path_factory.mktemp("empty") / "store").close()
    return folder


@pytest.fixture
def sqlite_store(tmp_path, empty_store_folder):
    with closing(open_local_store(shutil.copytree(empty_store_folder, tmp_path / "store"))) as store:
        yield store


@pytest.fixture
def moto_store(moto_variables):
    return open_aws_store(moto_variables)


@pytest.fixture
def dynamodb_local_store(dynamodb_local_variables):
    return open_aws_store(dynamodb_local_variables)


@pytest.fixture(params=STORES)
def store(request):
    return request.getfixturevalue(f"{request.param}_store")


@pytest.fixture(params=[STORES[0], STORES[2]])
def either(request):
    """A world on each store, for tests of so many calls that moto would be slow."""
    return World(request.getfixturevalue(f"{request.param}_store"))


@pytest.fixture
def world(store):
    """On each store in turn."""
    return World(store)


@pytest.fixture
def local(sqlite_store):
    """For behaviour that no store has a part in."""
    return World(sqlite_store)


@pytest.fixture
def hunt(tmp_path, other_site):
    """Sets a search up with `collector add` and one alert, and makes its first poll."""

    def hunt(world, search, keys=(), **alert):
        hunter = Hunter(world, search, tmp_path, other_site, keys, **alert)
        hunter.poll()
        search.site.requests.clear()
        return hunter

    return hunt


@pytest.fixture
def shell(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    shell = Shell(tmp_path, capsys)
    yield shell
    for process in shell.started:
        process.kill()
        process.wait()


@pytest.fixture
def stack(moto):
    """The template's tables, bucket and outputs, made by moto's CloudFormation."""
    return f"aws:{create_stack(TEMPLATE)}"


@pytest.fixture(params=["folder", "stack"])
def anywhere(request, shell, monkeypatch):
    if request.param == "stack":
        monkeypatch.setenv("COLLECTOR_STORE", request.getfixturevalue("stack"))
    return shell


@pytest.fixture
def new_world(tmp_path):
    with ExitStack() as stack:
        numbers = itertools.count()
        yield lambda: World(stack.enter_context(closing(open_local_store(tmp_path / str(next(numbers))))))
