import gzip
import random
import tracemalloc
import zlib

import brotli
import pytest
from urllib3.response import zstd

from collector import HttpError, SourceError
from collector.model import limits
from tests.support.site import Reply

TEXT = random.Random(1).randbytes(150_000).hex().encode() + b" " * 400_000
PACK = {
    "br": lambda data: brotli.compress(data, quality=1),
    "zstd": zstd.compress,
    "gzip": gzip.compress,
    "deflate": zlib.compress,
    "identity": bytes,
}


def coded(data, header, status=200):
    for name in header.lower().split(","):
        data = PACK[name.strip()](data)
    return Reply(data, status, {"Content-Encoding": header})


@pytest.mark.parametrize("header", ["br", "zstd", "BR", "deflate", "gzip, br", "zstd,gzip", "identity, gzip"])
def test_a_coding_is_undone_whole_or_streamed(client, site, header):
    url = site.serve("/", coded(TEXT, header))
    assert client().get(url).content == TEXT
    with client().stream(url) as stream:
        assert b"".join(stream.chunks) == TEXT


def test_zstd_may_come_in_several_frames(client, site):
    frames = Reply(zstd.compress(b"[1,") + zstd.compress(b"2]"), headers={"Content-Encoding": "zstd"})
    assert client().get(site.serve("/", frames)).json() == [1, 2]


@pytest.mark.parametrize("header", ["br", "zstd"])
@pytest.mark.parametrize("spoil", [lambda data: data[:-20], lambda data: b"plain text"], ids=["cut", "plain"])
def test_a_damaged_stream_is_no_reply(client, site, header, spoil):
    reply = coded(TEXT, header)
    reply.body = spoil(reply.body)
    with pytest.raises(SourceError, match="damaged or cut short"):
        client().get(site.serve("/", reply))


@pytest.mark.parametrize("header", ["br", "zstd", "br, br"])
def test_a_bomb_meets_the_limit_before_it_takes_the_memory(client, site, monkeypatch, header):
    monkeypatch.setattr(limits, "BODY_BYTES", 2 * limits.MB)
    url = site.serve("/", coded(bytes(60 * limits.MB), header))
    tracemalloc.start()
    try:
        with pytest.raises(SourceError, match="limit of 2 MB"):
            client().get(url)
        assert tracemalloc.get_traced_memory()[1] < 12 * limits.MB
    finally:
        tracemalloc.stop()


def test_a_zstd_frame_may_not_ask_for_a_huge_window(client, site):
    packer = zstd.ZstdCompressor(options={zstd.CompressionParameter.window_log: 28})
    reply = Reply(packer.compress(b"[]") + packer.flush(), headers={"Content-Encoding": "zstd"})
    with pytest.raises(SourceError, match="compressed body"):
        client().get(site.serve("/", reply))


@pytest.mark.parametrize("header", ["compress", "gzip, compress"])
def test_any_other_coding_is_refused_by_name(client, site, header):
    with pytest.raises(SourceError, match='Content-Encoding "compress"'):
        client().get(site.serve("/", Reply(b"[]", headers={"Content-Encoding": header})))


@pytest.mark.parametrize("header", ["UTF-8", "none", ""])
def test_a_label_that_is_no_coding_is_passed_over(client, site, header):
    assert client().get(site.serve("/", Reply(b"[]", headers={"Content-Encoding": header}))).json() == []


def test_a_refusal_is_quoted_decoded_and_a_304_has_nothing_to_decode(client, site):
    with pytest.raises(HttpError, match="no such town"):
        client().get(site.serve("/", coded(b"no such town", "br", 400)))
    assert client().get(site.serve("/", Reply(status=304, headers={"Content-Encoding": "br"}))).status == 304
