from contextlib import ExitStack, closing
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from collector.stores.aws.store import open_aws_store
from collector.stores.local.store import open_local_store
from tests.conftest import folder_in_memory, new_stack


@pytest.fixture
def new_store(request, monkeypatch):
    """Gives a store, and a stack's variables. Each story needs its own, since a store has one set of alerts."""

    def new_store(kind):
        if kind == "sqlite":
            last.close()
            folder = Path(last.enter_context(TemporaryDirectory(dir=folder_in_memory())))
            return last.enter_context(closing(open_local_store(folder))), None
        request.getfixturevalue("dynamodb_local_variables")
        variables = new_stack(request.getfixturevalue("moto"), monkeypatch)
        return open_aws_store(variables), variables

    with ExitStack() as last:
        yield new_store
