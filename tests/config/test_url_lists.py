import uuid

import pytest

from collector.config.file import load_sources
from collector.connectors.registry import Registry
from collector.model.errors import ConfigError

A, B = "https://a.example/flats?ll=1,2", "http://b.example/é"


@pytest.fixture
def load(tmp_path):
    def load(content, config='[[url_lists]]\nfile = "urls.csv"'):
        (tmp_path / "urls.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
        (tmp_path / "sources.toml").write_text(config)
        load.warnings.clear()
        return load_sources(tmp_path / "sources.toml", Registry(), load.warnings.append)

    load.warnings = []
    return load


def rows_in(sources):
    return [(source.options["url"], source.options.get("every")) for source in sources]


@pytest.mark.parametrize(
    "content",
    [
        f'url,frequency\n"{A}",1h\n{B},\n',
        f'\ufeffName; URL ;Frequency\r\n"Two\r\nlines";{A};1H\r\n\r\n;;\r\nb;{B};\r\n',
        f"Exported today\n\nfrequency\tlink\n1h\t{A}\n\t{B}".encode("utf-16"),
        f"sep=;\nurl;every\n{A};1h\n{B}".encode("cp1252"),
        f'#,url,frequency\r1,"{A}", 1h\r2,{B},\rx,url,frequency',
        f'"{A}",1h\n{B}\n',
        f"{A};1h;3\n{B};;\n",
        f"Flat A\t{A}\t1h\nFlat B\t{B}",
        f"# mine\n{A} 1h  # hourly\n  <{B}>  \n",
    ],
)
def test_tables_as_people_save_them(load, content):
    assert (rows_in(load(content)), load.warnings) == ([(A, "1h"), (B, None)], [])


@pytest.mark.parametrize(
    "content", [f"{A}\n{B}", f'URL\r\n"{A}"\r\n\r\n{B}\r\n', f"url\n{A}\n{B}", f"{A}\nurl\n{B}"]
)
def test_a_comma_in_a_plain_list_belongs_to_its_url(load, content):
    assert (rows_in(load(content)), load.warnings) == ([(A, None), (B, None)], [])


def test_a_row_is_a_page_source_named_by_its_url(load):
    config = """[defaults]
        connector = "json"
        track_removals = true
        auth = { kind = "bearer", token = "env:KEY" }
        headers = { X-Api-Key = "env:KEY", Accept-Language = "fr" }
        [[url_lists]]
        file = "urls.csv"
        select = "main"
        every = "1d"
    """
    (source,) = load(f"url,max_retries\n{B},5.0", config)
    assert (source.id, source.connector) == (str(uuid.uuid5(uuid.NAMESPACE_URL, B)), "page")
    assert source.options == {
        "url": B,
        "select": "main",
        "every": "1d",
        "max_retries": 5,
        "headers": {"Accept-Language": "fr"},
    }


def test_a_bad_row_is_named_by_its_line_and_costs_only_itself(load):
    lines = [
        "url,frequency,max_retries,note",
        'https://a.example/1,often,many,"two\nlines"',
        "www.example.com,1h",
        "https://user:hunter2@a.example/,1h",
        "https://a.example/1,1h",
        "https://a.example/2,5s",
        "https://a example/,1h",
        "file:///etc/hosts,1h",
        ",1h",
        "https://a.example/?ll=1,2,3,4,1h",
    ]
    assert rows_in(load("\n".join(lines))) == [("https://a.example/1", None), ("https://a.example/2", None)]
    assert [int(warning.split("line ")[1].partition(":")[0]) for warning in load.warnings] == [
        2,
        2,
        *range(4, 12),
    ]
    assert 'the frequency "often"' in load.warnings[0]
    assert "hunter2" not in str(load.warnings)


@pytest.mark.parametrize(
    ("content", "config", "problem"),
    [
        ("", '[[url_lists]]\nfile = "absent.csv"', "absent.csv: No such file"),
        ("url,frequency\n", '[[url_lists]]\nfile = "urls.csv"', "lists no URL"),
        ("", "[[url_lists]]", "file: missing"),
        ("", '[url_lists]\nfile = "urls.csv"', "double brackets"),
        (B, '[[url_lists]]\nfile = "urls.csv"\nselct = "a"', 'Did you mean "select"'),
        (b"PK\x03\x04", '[[url_lists]]\nfile = "urls.csv"', "Save it as CSV"),
        ("id,rent\n1,900", '[[url_lists]]\nfile = "urls.csv"', "no usable URL"),
    ],
)
def test_a_list_that_cannot_be_read_is_a_mistake_and_disables_nothing(load, content, config, problem):
    with pytest.raises(ConfigError, match=problem):
        load(content, config)


U = "https://a.example/"


@pytest.mark.parametrize(
    ("content", "expected", "warnings"),
    [
        (f"{U}a,hourly\n{U}b,30min,3\n{U}c,,3", [("a", None), ("b", None), ("c", None)], 2),
        (f"url\n{U}a,1h\n{U}b,often\n{U}c?x=1,2,1d", [("a", "1h"), ("b", None), ("c?x=1,2", "1d")], 1),
        (f"Page URL,Name,Check every\n{U}a,Acme,1h", [("a", "1h")], 0),
        (f"Seite;Name;Takt\n{U}a;Acme;1h", [("a", "1h")], 0),
        (f"{U}a?x=1,2\n{U}@51.5,-0.1,500m\n{U}b;\n{U}c;id=7", [("a?x=1,2", None), ("@51.5,-0.1,500m", None), ("b", None), ("c;id=7", None)], 0),
        (f"{U}a, {U}b\n{U}c, Nice flats", [("c", None)], 2),
        (f"name,url\n#1 Lettings,{U}a\n# Old,{U}b\n#{U}c", [("a", None)], 0),
    ],
)  # fmt: skip
def test_a_line_is_split_only_where_it_shows_the_need(load, content, expected, warnings):
    assert rows_in(load(content)) == [(U + path, every) for path, every in expected]
    assert len(load.warnings) == warnings
