import pytest

from collector import HttpError
from tests.support.site import Reply, in_turn

DATE = {"Date": "Thu, 01 Jan 2026 00:00:00 GMT"}
AN_HOUR_ON = 1_767_229_200


@pytest.mark.parametrize("status", [403, 429])
@pytest.mark.parametrize(
    "headers",
    [
        {"Retry-After": "3600"},
        {"Retry-After": "3600", "RateLimit-Reset": "7200"},
        {"RateLimit-Reset": "3600"},
        {"x-ratelimit-reset": "3600", "X-RateLimit-Remaining": "0"},
        {"X-RateLimit-Reset": AN_HOUR_ON, **DATE},
        {"X-RateLimit-Reset": AN_HOUR_ON * 1000, **DATE},
        {"X-RateLimit-Reset": "2026-01-01T01:00:00Z", **DATE},
    ],
)
def test_a_stated_wait_is_a_rate_limit(client, site, status, headers):
    with pytest.raises(HttpError) as caught:
        client().get(site.serve("/", Reply(status=status, headers=headers)))
    assert (caught.value.kind, caught.value.retry_after, len(site.requests)) == ("rate_limit", 3600, 1)


@pytest.mark.parametrize(
    ("status", "headers", "kind"),
    [
        (403, {"X-RateLimit-Reset": "3600", "X-RateLimit-Remaining": "4999"}, "blocked"),
        (403, {"X-RateLimit-Reset": "soon"}, "blocked"),
        (404, {"X-RateLimit-Reset": "3600"}, "request"),
    ],
)
def test_a_limit_that_is_only_mentioned_is_not_the_cause(client, site, status, headers, kind):
    with pytest.raises(HttpError) as caught:
        client().get(site.serve("/", Reply(status=status, headers=headers)))
    assert (caught.value.kind, caught.value.retry_after) == (kind, None)


def test_a_short_wait_is_sat_out(client, site):
    url = site.serve("/", in_turn(Reply(status=403, headers={"RateLimit-Reset": "0.05"}), [1]))
    assert client().get(url).json() == [1]


def test_a_token_server_that_asks_for_a_wait_has_refused_no_credentials(client, site):
    token_url = site.serve("/token", Reply(status=403, headers={"Retry-After": "3600"}))
    auth = {"kind": "oauth2", "token_url": token_url, "client_id": "me", "client_secret": "env:SECRET"}
    with pytest.raises(HttpError) as caught:
        client(auth=auth).get(site.url)
    assert (caught.value.kind, len(site.requests)) == ("rate_limit", 1)
