"""Opens the real HTTP client on a source's terms."""

from collections.abc import Callable
from contextlib import AbstractContextManager, closing

from collector.config.definition import Definition
from collector.http.hosts import Hosts
from collector.http.messages import SourceClient
from collector.model.deadline import Deadline
from collector.model.memory import Allowance
from collector.model.secrets import Secrets


def open_http(
    definition: Definition,
    secrets: Secrets,
    deadline: Deadline,
    hosts: Hosts,
    allowance: Allowance | None = None,
    count_request: Callable[[], None] = lambda: None,
) -> AbstractContextManager[SourceClient]:
    from collector.http.client import Client  # most ticks have nothing to fetch

    url, settings, policy = definition.url, definition.settings, definition.policy
    # There is no telling where in a reply's first bytes a dropped field is.
    quotes = not (definition.rules.drop or definition.coverage.drops)
    client = Client(
        url, settings, policy, secrets, deadline, hosts, allowance, count_request, quotes_replies=quotes
    )
    return closing(client)
