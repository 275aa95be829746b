"""The channels that speak HTTP: their keys, their answers, and their secrets."""

import logging
import subprocess
import sys
import traceback
from contextlib import closing

import pytest
from pydantic import ValidationError

from collector.alerts.channels import sending
from collector.alerts.message import HealthMessage, sample_message
from collector.model.deadline import Deadline
from collector.model.errors import OutOfTime
from collector.model.times import utc_now
from tests.support.channels import HTTP_SERVICES, channel_of, failure_of, flat, send_to
from tests.support.site import Reply, Wire

MAIL = {"kind": "email", "host": "smtp.example.com", "from": "a@example.com", "to": "b@example.com"}


@pytest.fixture(params=HTTP_SERVICES)
def service(request):
    with closing(HTTP_SERVICES[request.param]()) as service:
        yield service


def only(*kinds):
    return pytest.mark.parametrize("service", kinds, indirect=True)


def test_a_failure_is_one_request_and_says_whether_to_retry(service):
    is_webhook = service.entry["kind"] == "webhook"
    cases = {
        500: True,
        429: True,
        401: True,
        404: service.entry["kind"] != "discord",
        410: False,
        400: is_webhook,
    }
    for number, (status, retry) in enumerate(cases.items(), start=1):
        service.troubles.append(Reply(b"no", status))
        error = failure_of(service, flat(image=None, event={"url": None}))
        assert (str(error)[:3], error.retry, error.retry_after) == (str(status), retry, None)
        assert len(service.site.requests) == number


def test_a_lost_answer_is_not_followed_by_a_second_form(service):
    for trouble in (Wire([]), Reply(status=502)):
        service.troubles.append(trouble)
        assert failure_of(service, flat()).retry
    assert (len(service.site.requests), service.posts) == (2, [])


def test_a_success_whose_body_breaks_off_is_a_success(service):
    service.troubles.append(Wire([b"HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\n{"]))
    assert send_to(service, flat()).startswith("200 OK")


def test_a_redirect_is_a_failure(service, site):
    service.troubles.append(Reply(status=307, headers={"Location": site.serve("/", b"ok")}))
    assert "redirect is not followed" in str(failure_of(service, flat()))
    assert site.requests == []


def test_the_wait_in_a_header_is_passed_on(service):
    service.troubles.append(Reply(b"[]", 429, {"Retry-After": "120"}))
    assert failure_of(service, flat()).retry_after == 120


@pytest.mark.parametrize(
    ("service", "body", "headers", "wait"),
    [
        ("telegram", {"ok": False, "parameters": {"retry_after": 34}}, {}, 34),
        ("telegram", {"ok": False, "parameters": {"retry_after": "soon"}}, {}, None),
        ("telegram", {"ok": False, "parameters": {"retry_after": 10**400}}, {}, 86_400),
        ("discord", {"retry_after": 1.5}, {"Retry-After": "2"}, 1.5),
    ],
    indirect=["service"],
    ids=["seconds", "words", "absurd", "fraction"],
)
def test_the_wait_in_a_body_is_passed_on(service, body, headers, wait):
    service.troubles.append(Reply(body, 429, headers))
    error = failure_of(service, flat())
    assert (error.retry, error.retry_after) == (True, wait)


def test_a_private_address_needs_allow_private(service):
    assert 'allow_private = ["127.0.0.1"]' in str(failure_of(service, flat(), allow_private=()))
    assert service.site.connections == 0


def test_no_secret_reaches_an_answer_an_error_or_a_log(service, caplog):
    def echo(status):
        def answer(request):
            words = f"{request.target} {request.path.split('/')[-1]} {request.headers['Authorization']}"
            return Reply(dict.fromkeys(("description", "message", "error"), words), status)

        return answer

    caplog.set_level(logging.INFO)
    service.troubles += [echo(200), echo(404), Wire([b"nonsense\r\n"])]
    said = [send_to(service, flat()), channel_of(service.entry).label]
    errors = [failure_of(service, flat()), failure_of(service, flat())]
    said += ["".join(traceback.format_exception(error.with_traceback(None))) for error in errors]
    assert "***" in str(errors[0])
    assert "secret" not in " ".join([*said, caplog.text]).lower()


@only("webhook")
def test_the_end_of_a_secret_url_is_masked_though_it_is_short(service):
    service.secrets["HOOK_URL"] = service.site.serve("/in/hunter2", Reply(b"no hook hunter2", 404))
    assert str(failure_of(service, flat())) == "404 Not Found: no hook ***"


@only("webhook")
def test_a_secret_url_with_no_path_is_not_named_by_its_host(service):
    service.secrets["HOOK_URL"] = service.site.serve("/", Wire([]))
    assert str(service.site.port) not in str(failure_of(service, flat()))


@pytest.mark.parametrize(
    ("service", "name", "problem"),
    [
        ("slack", "SLACK_URL", "the secret env:SLACK_URL is not an http or https URL"),
        ("telegram", "BOT_TOKEN", "the secret env:BOT_TOKEN is not a bot's token"),
        ("webhook", "HOOK_SECRET", "the secret env:HOOK_SECRET is not whsec_ followed by base64"),
        ("ntfy", "NTFY_TOKEN", "holds a character that HTTP forbids"),
    ],
    indirect=["service"],
)
def test_a_secret_that_is_wrong_or_missing_is_named_and_can_be_mended(service, name, problem):
    service.secrets[name] = "hunter2/?\n!"
    error = failure_of(service, flat())
    assert (problem in str(error), "hunter2" in str(error), error.retry) == (True, False, True)
    del service.secrets[name]
    assert str(failure_of(service, flat())) == f"the secret env:{name} is not set"
    assert service.posts == []


@only("webhook")
def test_a_slow_service_meets_the_timeout_or_the_deadline(service, monkeypatch):
    service.troubles += [service.site.drip(b"HTTP/1.1 200")] * 2
    with pytest.raises(OutOfTime):
        send_to(service, flat(), deadline=Deadline(0.1))
    monkeypatch.setattr(sending, "TIMEOUT_SECONDS", 0.1)
    assert str(failure_of(service, flat())) == f"{service.site.url} took longer than 0.1 s"


@only("telegram")
def test_trouble_with_a_chat_is_worth_retrying(service):
    error = failure_of(service, flat(), chat=43)
    assert (str(error), error.retry) == ("400 Bad Request: chat not found", True)
    moved = service.refusal("group chat was upgraded") | {"parameters": {"migrate_to_chat_id": -1007}}
    service.troubles.append(Reply(moved, 400))
    assert 'Set chat = "-1007"' in str(failure_of(service, flat(image=None)))


@only("discord")
def test_discord_keeps_its_thread_and_is_asked_to_confirm(service):
    service.secrets["DISCORD_URL"] += "?thread_id=7"
    send_to(service, flat())
    assert service.site.requests[0].query == {"thread_id": "7", "wait": "true"}


@only("discord")
def test_a_forum_channel_can_be_mended_and_a_deleted_webhook_is_given_up(service):
    service.is_a_forum = True
    error = failure_of(service, flat())
    assert ("?thread_id=" in str(error), error.retry, len(service.site.requests)) == (True, True, 1)
    service.secrets["DISCORD_URL"] += "?thread_id=7"
    assert send_to(service, flat()) == "200 OK"
    service.is_deleted = True
    assert not failure_of(service, flat()).retry


@only("ntfy")
@pytest.mark.parametrize(("limit", "wait"), [("burst", 5), ("daily_limit", 3600)])
def test_ntfy_is_waited_for_though_it_names_no_wait(service, limit, wait):
    setattr(service, limit, 1)
    send_to(service, flat())
    error = failure_of(service, flat())
    assert (error.retry, error.retry_after) == (True, wait)


@only("ntfy")
@pytest.mark.parametrize("path", ["/flats/leeds", "/my.flats", "/wohnungen-köln", "/" + "a" * 65])
def test_nothing_is_posted_to_what_is_no_topic(service, shell, path):
    service.secrets["TOPIC"] = url = service.site.url + path
    for written in ("env:TOPIC", url):  # as an earlier release may have stored it
        assert "only a topic" in str(failure_of(service, flat(), url=written))
    assert service.site.requests == []
    (shell.folder / "sources.toml").write_text(f'[alerts.a]\nto = [{{ kind = "ntfy", url = "{url}" }}]')
    result = shell("apply")
    assert (result.code, "[alerts.a] to: ntfy's url must have only a topic" in result.err) == (2, True)


@only("webhook")
def test_a_webhook_gets_the_line_signed_under_an_id_that_a_resend_keeps(service):
    status = {"id": "portal", "health": "failing"}
    health = [HealthMessage("cheap", status, turn) for turn in "12"]
    samples = [sample_message("cheap", utc_now()) for _ in "12"]
    for message in (flat(), flat(title="Filled from its detail page"), flat(2), *health, *samples):
        assert send_to(service, message) == "204 No Content"
    assert service.posts[0].raw == {"alert": "cheap", "reason": "new", "event": flat().event}
    assert service.posts[3].raw == {"alert": "cheap", "reason": "health", "source": status}
    first, again, *others = (request.headers["webhook-id"] for request in service.site.requests)
    assert first == again
    assert len({first, *others}) == 6


@only("webhook")
def test_a_webhook_with_no_secret_has_an_id_and_no_signature(service):
    service.troubles.append(Reply())
    send_to(service, flat(), secret=None)
    headers = service.site.requests[0].headers
    assert (headers["webhook-id"], headers["webhook-signature"]) == (flat().id, None)


@pytest.mark.parametrize(
    ("entry", "problem"),
    [
        ({"kind": "telegram", "token": "1:hunter2", "chat": "42"}, "must be a reference"),
        ({"kind": "telegram", "token": "env:T", "chat": ""}, "a chat's id"),
        ({"kind": "slack", "url": "https://hooks.example/hunter2"}, "must be a reference"),
        ({"kind": "discord", "url": "https://hooks.example/hunter2"}, "must be a reference"),
        ({"kind": "ntfy", "url": "https://ntfy.example/"}, "must end in a topic"),
        ({"kind": "webhook", "url": "file:///hunter2"}, "must be an http or https URL"),
        ({"kind": "webhook", "url": "https://me:hunter2@a.example/"}, "holds a password"),
        (MAIL | {"username": "me", "password": "hunter2"}, "must be a reference"),
        (MAIL | {"username": "me"}, "both username and password"),
        (MAIL | {"host": "smtp.example.com:587"}, "no scheme or port"),
        (MAIL | {"to": "a@example.com, b@example.com"}, "must be one address"),
        (MAIL | {"from": "A\r\nBcc: <a@example.com>"}, "must be one address"),
        (MAIL | {"to": []}, "must be an address"),
    ],
)
def test_a_bad_entry_is_explained_without_being_quoted(entry, problem):
    with pytest.raises(ValidationError, match=problem) as caught:
        channel_of(entry)
    assert "hunter2" not in str(caught.value)


def test_a_key_follows_the_destination_and_survives_storage():
    chat = {"kind": "telegram", "token": "env:T", "chat": 42}
    channels = list(map(channel_of, [chat, chat | {"chat": 43}, MAIL, MAIL | {"to": "c@example.com"}]))
    assert len({channel.key for channel in channels}) == 4
    assert [channel_of(channel.model_dump(mode="json")) for channel in channels] == channels
    assert channel_of(MAIL | {"username": "me", "password": "env:P"}).key == channels[2].key
    # Stores hold keys and receivers hold ids, so neither may change between releases.
    assert (channels[0].key, flat().id) == ("telegram-a38b26a0f760", "msg_b3b6dff3aaa499c43ec238a3add9b252")


def test_reading_an_entry_imports_no_driver():
    code = "import sys, collector.alerts.channels.kinds; sys.exit(bool({'urllib3', 'smtplib'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
