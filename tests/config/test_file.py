"""Each mistake gets one message with the file, the source, the key and the mend, and changes nothing."""

import pytest

from collector.config.file import load_sources
from collector.connectors.registry import Registry

SOUND = {"connector": '"json"', "url": '"https://example.com/api"', "id": '"id"'}

MISTAKES = [
    ("connector", None, 'connector: missing, or not text. For example: connector = "json"'),
    ("connector", '"jsn"', 'connector: no connector named "jsn" is registered. Did you mean "json"?'),
    ("enabled", '"no"', "enabled: must be true or false"),
    ("url", None, 'url: missing. For example: url = "https://'),
    ("url", '"example.com/api"', 'url: a web address needs its scheme. Start it with "https://"'),
    ("url", '"localhost:8000"', "url: a web address needs its scheme"),
    ("url", '"ftp://example.com"', "url: not a valid http or https URL"),
    ("url", '"https://example.com:99999"', "url: not a valid http or https URL"),
    ("url", '"https://me:hunter2@example.com"', "url: it holds credentials"),
    ("url", "5", "url: must be text in quotes"),
    ("id", None, 'id: missing. For example: id = "id"'),
    ("id", "[]", "id: must be a path or a list of paths"),
    ("id", '"listing-id"', """id: "listing-id" is not a JMESPath expression. A key with unusual"""),
    ("recods", '"items"', 'recods: unknown key. Did you mean "records"?'),
    ("evry", '"1h"', 'evry: unknown key. Did you mean "every"?'),
    ("zzz", "1", "zzz: unknown key. Choose from: allow_private, auth, body"),
    ("every", "30", 'every: a duration needs its unit. Try "30s", "30m" or "30h"'),
    ("every", '"10s"', 'every: must be from "30s" to "1w"'),
    ("every", "30m", "every: not valid TOML"),
    ("every", "“30m”", "Replace the curly quotes"),
    ("every", '\xa0"30m"', "Replace the no-break space"),
    ("rate", "2", 'rate: "2" is not a rate'),
    ("full_every", '"daily"', 'full_every: "daily" is not a duration'),
    ("timeout", '"0s"', 'timeout: must be more than "0s"'),
    ("max_retries", '"lots"', "max_retries: must be a whole number"),
    ("max_retries", "-1", "max_retries: must be 0 or more"),
    ("method", '"PUT"', 'method: must be "GET" or "POST"'),
    ("body", "{ a = 1 }", 'body: a GET request has none. Add method = "POST"'),
    ("order", '"oldest"', 'order: must be "oldest_first" or "newest_first"'),
    ("order", '"oldest_first"', "order: needs to know each record's time. Add updated"),
    ("since", '"updated_since"', 'since: must be a table. For example: since = { param = "updated_since" }'),
    ("since", '{ parm = "s" }', 'since.parm: unknown key. Did you mean "param"?'),
    ("since", '{ param = "s", format = "unix" }', 'since.format: use "iso", "epoch"'),
    ("since", '{ param = "s", template = "x" }', "since.template: mark where the time goes with {}"),
    ("paging", '"next_url"', "paging: must be a table. For example"),
    ("paging", '{ path = "next" }', "paging.kind: missing"),
    ("paging", '{ kind = "nexturl" }', 'paging.kind: unknown kind "nexturl". Did you mean "next_url"?'),
    ("paging", '{ kind = "next_url" }', "paging.path: missing. Add path"),
    ("paging", '{ kind = "offset", sise = 5 }', 'paging.sise: unknown key. Did you mean "size"?'),
    ("paging", '{ kind = "offset", size = 0 }', "paging.size: must be greater than or equal to 1"),
    (
        "paging",
        '{ kind = "token", param = "t" }',
        "paging: say where the token is with either path or header",
    ),
    ("paging", '{ kind = "page", param = "body.page" }', "needs body to be a table"),
    ("params", "{ filter.city = 1 }", "params: filter is a table. Quote a name that has a dot"),
    ("auth", '{ kind = "bearer", token = "hunter2" }', "auth.token: a secret must be a reference"),
    ("auth", '{ kind = "bearer", token = hunter2 }', "auth: not valid TOML"),
    ("headers", '{ Authorization = "Bearer hunter2" }', "headers: Authorization is a secret"),
    ("headers", "{ X-Version = 2 }", "headers.X-Version: must be text in quotes"),
    ("allow_private", '"127.0.0.1"', 'allow_private: must be a list. For example: allow_private = ["127'),
    ("allow_private", '["localhost:80"]', "with no scheme or port"),
    ("encoding", '"ansi-ish"', 'encoding: "ansi-ish" is not an encoding'),
]


def table(**changes):
    keys = {**SOUND, **changes}
    return "[sources.acme]\n" + "".join(f"{key} = {value}\n" for key, value in keys.items() if value)


def refusal(shell, text):
    (shell.folder / "sources.toml").write_text(text)
    result = shell("run")
    assert (result.code, result.out, result.err.count("\n")) == (2, "", 1)
    assert result.err.startswith("collector: sources.toml: ")
    assert not (shell.folder / ".collector").exists()
    return result.err


@pytest.mark.parametrize(("key", "value", "says"), MISTAKES)
def test_a_mistake_in_a_source(shell, key, value, says):
    message = refusal(shell, table(**{key: value}))
    assert f"[sources.acme] {key}" in message
    assert says in message
    assert "hunter2" not in message


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ('[source.acme]\nid = "id"', "source: keys belong under [sources.NAME], [[url_lists]] or [defaults]"),
        ('[[sources]]\nid = "id"', "in single brackets"),
        ('[sources]\nid = "id"', "each source needs a table"),
        (table() + table(), "only once"),
        (table().replace("acme", '"a/b"'), "a source's name is up to 64"),
        (table(url=r'"C:\data\x.json"'), "'single quotes'"),
        ('[defaults]\nevry = "1h"\n' + table(), '[defaults] evry: unknown key. Did you mean "every"?'),
        ("[defaults]\nevery = 5\n" + table(), "[sources.acme] (from [defaults]) every: a duration needs"),
    ],
)
def test_a_mistake_in_the_file(shell, text, says):
    assert says in refusal(shell, text)


def test_a_missing_file(shell):
    result = shell("apply", "--config", "absent.toml")
    assert (result.code, result.err) == (
        2,
        "collector: absent.toml: no such file. Write one, or name another with --config\n",
    )


def load(tmp_path, data):
    (tmp_path / "sources.toml").write_bytes(data)
    return load_sources(tmp_path / "sources.toml", Registry())


def test_defaults_apply_where_the_connector_takes_them(tmp_path):
    text = '[defaults]\nevery = "1h"\nrecords = "items"\nheaders = { A = "1" }\n'
    text += table(every='"2h"', headers='{ B = "2" }') + '[sources.own]\nconnector = "scripted"'
    acme, own = load(tmp_path, text.encode())
    assert (acme.options["every"], acme.options["records"]) == ("2h", "items")
    assert acme.options["headers"] == {"A": "1", "B": "2"}
    assert own.options == {"every": "1h", "headers": {"A": "1"}}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_file_saved_by_notepad(tmp_path, encoding):
    text = table(params='{ city = "Zürich", from = 2026-01-31 }').replace("\n", "\r\n")
    assert load(tmp_path, text.encode(encoding))[0].options["params"] == {
        "city": "Zürich",
        "from": "2026-01-31",
    }
