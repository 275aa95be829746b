import json

import pytest

from collector.model import rawjson
from collector.model.diff import diff
from collector.model.fields import field_paths, pruned


def between(old, new, *ignored):
    sides = (pruned(rawjson.parse(text.encode()), field_paths(ignored)) for text in (old, new))
    return json.loads(rawjson.encode(diff(*sides)))


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ('{"a":[{"x":1,"y":2}]}', '{"a":[{"y":2,"x":1}]}'),
        ('{"a":30.40,"b":NaN,"c":100}', '{"a":30.4,"b":NaN,"c":1e2}'),
        ('{"a":1}', '{"a":1,"meta":{"seen":5}}'),
        ('{"meta":{}}', '{"meta":{"seen":5}}'),
        ('{"photos":[{"id":1,"url":"a"}]}', '{"photos":[{"id":1,"url":"b"}]}'),
    ],
)
def test_the_same(old, new):
    assert between(old, new, "meta.seen", "photos[].url") == {}


@pytest.mark.parametrize(
    ("old", "new", "names"),
    [
        ('{"a":{"b":1,"c":2}}', '{"a":{"b":2,"c":2}}', ["a.b"]),
        ('{"a":1,"b":"1","c":0.10000000000000000001}', '{"a":true,"b":1,"c":0.1}', ["a", "b", "c"]),
        ('{"a":[1,2],"b":null}', '{"a":[2,1]}', ["a", "b"]),
        ('{"a.b":1,"a":{"b":1}}', '{"a.b":2,"a":{"b":2}}', ["a.b", '"a"."b"']),
        ("[1]", "[2]", ["@"]),
    ],
)
def test_different(old, new, names):
    assert list(between(old, new)) == names
