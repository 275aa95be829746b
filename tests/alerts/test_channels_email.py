"""The conversation with an SMTP server."""

from contextlib import ExitStack, closing

import pytest
import trustme

from collector.alerts.channels import sending
from collector.model.deadline import Deadline
from collector.model.errors import OutOfTime
from tests.support.channels import Smtp, failure_of, flat, send_to, server_context, trusted_authority
from tests.support.shell import toml
from tests.support.site import Site

BOTH = ["me@example.com", "Jörg <you@example.com>"]
either_tls = pytest.mark.parametrize("tls", ["starttls", "implicit"])


@pytest.fixture
def serve(tmp_path, monkeypatch):
    trusted = trusted_authority(tmp_path, monkeypatch)
    with ExitStack() as servers:

        def serve(authority=trusted, name="127.0.0.1", **options):
            return servers.enter_context(closing(Smtp(server_context(authority, name), **options)))

        yield serve


@either_tls
@pytest.mark.parametrize("password", ["plain-password", "pässwörd"])
def test_a_mail_goes_under_tls_after_a_login(serve, tls, password):
    server = serve(tls=tls, password=password)
    assert send_to(server, flat(title="Süd " * 50), to=BOTH) == "250 2.0.0 Queued"
    [envelope], mail = server.envelopes, server.posts[0].raw
    assert (envelope.mail_from, envelope.rcpt_tos) == (
        "flats@example.com",
        ["me@example.com", "you@example.com"],
    )
    assert (mail["Subject"], mail["To"]) == ("New:" + " Süd" * 50, ", ".join(BOTH))
    assert mail["Message-ID"] == f"<{flat().id}@example.com>"


@either_tls
def test_mail_still_goes_once_the_process_has_used_https(tmp_path, monkeypatch, local, tls):
    authority = trusted_authority(tmp_path, monkeypatch)
    with closing(Site(tls=server_context(authority))) as site:
        assert local.collect(site, [{"id": 1}], id="id").new == 1
    with closing(Smtp(server_context(authority), tls=tls)) as server:
        assert send_to(server, flat()).startswith("250")


def test_port_25_is_explained_on_lambda(serve, monkeypatch):
    server = serve(tls="implicit")  # which stays as silent as a blocked port
    monkeypatch.setattr("collector.alerts.channels.smtp.BLOCKED_PORT", server.entry["port"])
    monkeypatch.setattr(sending, "TIMEOUT_SECONDS", 0.2)
    monkeypatch.setenv("AWS_LAMBDA_FUNCTION_NAME", "collector")
    assert "AWS blocks port 25 from Lambda" in str(failure_of(server, flat(), tls=None))


def test_apply_tells_a_stack_of_port_25(shell, stack):
    entry = toml(
        {"kind": "email", "host": "127.0.0.1", "port": 25, "from": "a@example.com", "to": "b@example.com"}
    )
    (shell.folder / "sources.toml").write_text(f"[alerts.a]\nto = [{entry}]")
    assert "AWS blocks port 25" in shell("apply", "--store", stack).err
    assert "AWS blocks port 25" not in shell("apply").err


@either_tls
def test_a_bad_certificate_gets_no_password(serve, tls):
    for server in (serve(trustme.CA(), tls=tls), serve(name="other.example", tls=tls)):
        assert "the certificate of 127.0.0.1" in str(failure_of(server, flat()))
        assert (server.logins, server.posts) == ([], [])


def test_only_a_private_relay_with_no_login_may_go_without_tls(serve, monkeypatch):
    with_login, relay = serve(tls=None), serve(tls=None, password=None)
    assert "does not offer STARTTLS" in str(failure_of(with_login, flat()))
    assert "does not offer STARTTLS" in str(failure_of(relay, flat(), tls="starttls"))
    assert (with_login.logins, relay.posts) == ([], [])
    assert send_to(relay, flat()).startswith("250")
    monkeypatch.setattr("collector.alerts.channels.smtp.is_public", lambda address: True)
    assert "does not offer STARTTLS" in str(failure_of(relay, flat()))


def test_a_private_server_needs_allow_private(serve):
    assert 'allow_private = ["127.0.0.1"]' in str(failure_of(serve(), flat(), allow_private=()))


def test_a_wrong_password_is_worth_retrying_and_is_not_quoted(serve):
    server = serve()
    server.secrets["SMTP_PASSWORD"] = "mistaken"
    error = failure_of(server, flat())
    assert (str(error), error.retry) == ("the login was refused: 535 5.7.8 No: ***", True)


def test_only_a_refusal_of_the_mail_itself_is_final(serve):
    server = serve()
    cases = {
        "451 4.3.0 Later": True,
        "550 5.4.5 Daily quota": True,
        "552 Too big": False,
        "554 5.6.0 Bad": False,
    }
    for answer, retry in cases.items():
        server.answers["DATA"] = answer
        error = failure_of(server, flat())
        assert (str(error), error.retry) == (f"the mail was refused: {answer}", retry)


def test_an_unknown_recipient_is_named_and_the_others_get_the_mail(serve):
    server = serve()
    server.answers["me@example.com"] = "550 5.1.1 Unknown"
    assert send_to(server, flat(), to=BOTH).endswith("me@example.com was refused: 550 5.1.1 Unknown")
    assert "5.1.1 Unknown" in str(failure_of(server, flat()))
    assert [envelope.rcpt_tos for envelope in server.envelopes] == [["you@example.com"]]


def test_a_recipient_who_must_wait_is_not_left_out(serve):
    server = serve()
    server.answers["you@example.com"] = "450 4.2.0 Greylisted"
    assert failure_of(server, flat(), to=BOTH).retry
    assert server.posts == []


def test_a_hang_up_after_the_mail_was_taken_is_no_failure(serve):
    server = serve()
    server.answers["QUIT"] = "hang up"
    assert send_to(server, flat()) == "250 2.0.0 Queued"


def test_a_silent_server_meets_the_deadline(serve):
    server = serve()
    server.answers["DATA"] = "silence"
    with pytest.raises(OutOfTime):
        send_to(server, flat(), deadline=Deadline(0.3))


def test_the_wrong_kind_of_tls_is_explained(serve, monkeypatch):
    assert 'set tls = "starttls"' in str(failure_of(serve(), flat(), tls="implicit"))
    monkeypatch.setattr(sending, "TIMEOUT_SECONDS", 0.2)
    assert 'set tls = "implicit"' in str(failure_of(serve(tls="implicit"), flat(), tls=None))
