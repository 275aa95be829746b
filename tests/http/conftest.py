import pytest

from collector.http.client import Client
from collector.http.hosts import Hosts
from collector.http.settings import ClientPolicy, HttpSettings
from collector.model.deadline import Deadline
from collector.model.secrets import Secrets

SECRET = "s3cr3t/key+="


@pytest.fixture
def hosts():
    return Hosts()


@pytest.fixture
def client(site, hosts):
    made = []

    def make(*, home=site.url, deadline=None, policy=None, **settings):
        settings = HttpSettings(**{"allow_private": ["127.0.0.1"], **settings})
        made.append(
            Client(
                home,
                settings,
                policy or ClientPolicy(),
                Secrets(lambda reference: SECRET),
                deadline or Deadline(),
                hosts,
            )
        )
        return made[-1]

    yield make
    for each in made:
        each.close()
