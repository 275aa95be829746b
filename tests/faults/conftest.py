import itertools
from contextlib import ExitStack, closing

import pytest

from collector.stores.aws.store import open_aws_store
from collector.stores.local.store import open_local_store
from tests.conftest import new_stack


@pytest.fixture
def new_store(request, tmp_path, monkeypatch):
    """Gives a store, and a stack's variables. Each story needs its own, since a store has one set of alerts."""
    numbers = itertools.count()

    def new_store(kind):
        if kind == "sqlite":
            last.close()
            return last.enter_context(closing(open_local_store(tmp_path / str(next(numbers))))), None
        request.getfixturevalue("dynamodb_local_variables")
        variables = new_stack(request.getfixturevalue("moto"), monkeypatch)
        return open_aws_store(variables), variables

    with ExitStack() as last:
        yield new_store
