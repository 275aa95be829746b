import pytest

from collector.app.opening import open_store
from collector.web.site import Site
from tests.support.page import Portal, signed_in


@pytest.fixture
def web_site(shell):
    """The store and the sources.toml that `shell` uses. The file does not exist yet, and nothing polls."""
    location = str(shell.folder / ".collector")
    with open_store(location, create=True) as store:
        yield Site(store=store, location=location, config=shell.folder / "sources.toml")


@pytest.fixture
def client(web_site):
    return signed_in(web_site)


@pytest.fixture
def portal(shell, site):
    """Eight flats, collected once."""
    return Portal(shell, site).poll()
