"""One conversation with an SMTP server, over a socket that the guard and the watchdog look after."""

import base64
import os
import smtplib
import socket
import ssl
from contextlib import closing, suppress
from ipaddress import ip_address

from collector.alerts.channels.contract import BLOCKED_PORT, PORT_IS_BLOCKED, Mail, SendError
from collector.http.exchange import TimedSocket, tls_context
from collector.http.guard import Guard, is_public
from collector.http.urls import ascii_host
from collector.model.deadline import Deadline
from collector.model.errors import OutOfTime
from collector.model.secrets import Secrets

_GOODBYE_SECONDS = 1.0


class _SmtpClient(smtplib.SMTP):
    """smtplib's client, dialling through a timed socket."""

    def __init__(self, mail: Mail, timed: TimedSocket) -> None:
        # Google's relay refuses an address for a greeting. Given no name, smtplib would look up this
        # machine's, which no deadline could interrupt.
        super().__init__(local_hostname=mail.sender.rpartition("@")[2])
        self._mail, self._timed = mail, timed

    def _get_socket(self, host: str, port: int, timeout: object) -> socket.socket:
        self._host = host  # the name that `starttls` verifies
        sock = self._timed.dial(host, port)
        if self._mail.tls == "implicit":
            return tls_context("smtp").wrap_socket(sock, server_hostname=host)
        return sock


def send_mail(mail: Mail, guard: Guard, secrets: Secrets, deadline: Deadline, seconds: float) -> str:
    """Once the server has taken the mail, nothing that follows is a failure."""
    where, answer = f"{mail.host}:{mail.port}", None
    with closing(TimedSocket(guard)) as timed, closing(_SmtpClient(mail, timed)) as client:
        try:
            with timed.within(Deadline(seconds, parent=deadline)):
                _open(client, mail, secrets)
                answer = _hand_over(client, mail)
        except OutOfTime:
            if answer is None:
                deadline.check()
                hint = "" if client.ehlo_resp else _why_silent(mail)
                raise SendError(f"{where} took longer than {seconds:g} s{hint}") from None
        except (OSError, UnicodeError) as error:
            raise SendError(_explained(where, error)) from None
        with suppress(OSError, OutOfTime), timed.within(Deadline(_GOODBYE_SECONDS, parent=deadline)):
            client.quit()
    return answer


def _why_silent(mail: Mail) -> str:
    if mail.port == BLOCKED_PORT and "AWS_LAMBDA_FUNCTION_NAME" in os.environ:
        return f". {PORT_IS_BLOCKED}"
    return "" if mail.tls == "implicit" else '. If it expects TLS from the start, set tls = "implicit"'


def _open(client: _SmtpClient, mail: Mail, secrets: Secrets) -> None:
    _expect(client.connect(ascii_host(mail.host), mail.port), "the connection")
    client.ehlo_or_helo_if_needed()
    if mail.tls != "implicit":
        if client.has_extn("starttls"):
            client.starttls(context=tls_context("smtp"))
            client.ehlo_or_helo_if_needed()
        elif mail.tls or mail.login or _is_on_the_internet(client):
            raise SendError(f"{mail.host}:{mail.port} does not offer STARTTLS, so nothing was sent to it")
    if mail.login:
        _log_in(client, *mail.login, secrets)


def _is_on_the_internet(client: _SmtpClient) -> bool:
    return client.sock is None or is_public(ip_address(client.sock.getpeername()[0]))


def _log_in(client: _SmtpClient, username: str, password: str, secrets: Secrets) -> None:
    plain, alone = (
        base64.b64encode(text.encode()).decode() for text in (f"\0{username}\0{password}", password)
    )
    secrets.remember(plain)  # a server may quote the line that it refuses
    secrets.remember(alone)
    if (username + password).isascii():
        client.login(username, password)
    else:  # smtplib can write only ASCII
        _expect(client.docmd("AUTH", f"PLAIN {plain}"), "the login")


def _hand_over(client: _SmtpClient, mail: Mail) -> str:
    _expect(client.mail(mail.sender), f"the sender {mail.sender}")
    refusals = []
    for recipient in mail.recipients:
        code, words = reply = client.rcpt(recipient)
        if code >= 500:
            refusals.append(f"{recipient} was refused: {_said(code, words)}")
        else:  # if one must wait, all do, since a second mail would reach the others twice
            _expect(reply, f"the recipient {recipient}")
    if len(refusals) == len(mail.recipients):
        raise SendError("; ".join(refusals))
    code, words = client.data(mail.content)
    if not 200 <= code < 300:
        raise SendError(f"the mail was refused: {_said(code, words)}", retry=not _is_final(code, words))
    return "; ".join((_said(code, words), *refusals))


def _is_final(code: int, words: bytes) -> bool:
    """Too large, or bad content. A spent quota or an unverified sender is a 5xx too, but can pass."""
    return code == 552 or (code >= 500 and words.startswith((b"5.6.", b"5.3.4")))


def _expect(reply: tuple[int, bytes], what: str) -> None:
    if not 200 <= reply[0] < 300:
        raise SendError(f"{what} was refused: {_said(*reply)}")


def _said(code: int, words: bytes | str) -> str:
    return f"{code} {words if isinstance(words, str) else words.decode('utf-8', 'replace')}"


def _explained(where: str, error: Exception) -> str:
    if isinstance(error, smtplib.SMTPAuthenticationError):
        return f"the login was refused: {_said(error.smtp_code, error.smtp_error)}"
    if isinstance(error, smtplib.SMTPResponseException):
        return f"{where} answered {_said(error.smtp_code, error.smtp_error)}"
    if isinstance(error, ssl.SSLCertVerificationError):
        return f"the certificate of {where} was refused: {error.verify_message}"
    if isinstance(error, ssl.SSLError) and error.reason in ("WRONG_VERSION_NUMBER", "RECORD_LAYER_FAILURE"):
        return f'{where} does not begin with TLS. If it offers STARTTLS, set tls = "starttls"'
    return f"could not send to {where}: {getattr(error, 'strerror', None) or error}"
