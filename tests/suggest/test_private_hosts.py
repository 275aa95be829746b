import pytest

from collector.model.errors import ConfigError
from collector.suggest.source import suggest

HOMES = [{"id": n, "title": f"Flat {n}", "price": 700 + n} for n in range(3)]


def test_given_hosts_are_the_only_private_ones_reached(site):
    site.serve("/homes", HOMES)
    with pytest.raises(ConfigError, match="not a public address"):
        suggest(f"{site.url}/homes", allow_private=[])
    assert not site.requests
    assert "allow_private" not in suggest(f"{site.url}/homes", allow_private=["127.0.0.0/8"]).draft.options


def test_with_given_hosts_no_file_is_read(tmp_path):
    (file := tmp_path / "homes.csv").write_text("id,price\n1,700\n2,800\n")
    for target in (str(file), file.as_uri()):
        with pytest.raises(ConfigError, match="starts with http"):
            suggest(target, allow_private=[])
