"""Loopback stand-ins for the services behind the channels. Each refuses what its service refuses.

Each has `entry`, its table in an alert's `to`; `secrets`, the values of that table's variables; and
`posts`, what it has taken, as its reader would see it.
"""

import asyncio
import base64
import hashlib
import hmac
import html
import json
import math
import re
import ssl
import threading
import time
from dataclasses import dataclass, field
from email import message_from_bytes, policy
from email.header import decode_header, make_header
from xml.etree import ElementTree

import pytest
import trustme
from aiosmtpd.smtp import SMTP, AuthResult
from pydantic import TypeAdapter

from collector.alerts.channels.contract import SendError
from collector.alerts.channels.kinds import Channel
from collector.alerts.channels.sending import send
from collector.alerts.message import EventMessage
from collector.config.secrets import look_up_secret
from collector.facts.reader import Facts
from collector.model.deadline import Deadline
from collector.model.secrets import Secrets
from tests.support.site import Reply, Site

_CHANNEL = TypeAdapter(Channel, config={"hide_input_in_errors": True})  # as in an alert's model


@dataclass
class Post:
    text: str
    links: list = field(default_factory=list)
    picture: str | None = None
    # Mentions, commands and markup that took effect, besides the channel's own layout.
    effects: list = field(default_factory=list)
    raw: object = None


class Refused(Exception):
    """`fields` replace those of the service's usual refusal."""

    def __init__(self, reason, status=400, **fields):
        super().__init__(reason)
        self.status, self.fields = status, fields


def require(condition, reason, status=400, **fields):
    if not condition:
        raise Refused(reason, status, **fields)


def units(text):
    return len(text.encode("utf-16-le")) // 2


class HttpService:
    """`troubles` are routes that answer the next requests in its place."""

    def __init__(self):
        self.site, self.posts, self.troubles = Site(), [], []
        self.refuses_pictures = False
        for path in self.paths:
            self.site.serve(path, self._answer)
        self.url = self.site.url + self.paths[0]

    def close(self):
        self.site.close()

    def _answer(self, request):
        if self.troubles:
            trouble = self.troubles.pop(0)
            return trouble(request) if callable(trouble) else trouble
        try:
            require(request.method == "POST", "not a POST")
            self.posts.append(self.read(request))
        except Refused as refusal:
            return Reply(self.refusal(str(refusal), **refusal.fields), refusal.status)
        return self.success

    def json_in(self, request):
        require(request.headers.get_content_type() == "application/json", "not JSON")
        return json.loads(request.body)

    def check_picture(self, url, reason):
        require(url is None or (re.fullmatch(r"https?://\S+", url) and not self.refuses_pictures), reason)


class Telegram(HttpService):
    token = "1234567:AAH-telegram_Secret-token"
    paths = (f"/bot{token}/sendMessage", f"/bot{token}/sendPhoto")
    success = Reply({"ok": True, "result": {"message_id": 1}})

    def __init__(self):
        super().__init__()
        self.entry = {"kind": "telegram", "token": "env:BOT_TOKEN", "chat": "42", "url": self.site.url}
        self.secrets = {"BOT_TOKEN": self.token}

    def refusal(self, reason):
        return {"ok": False, "error_code": 400, "description": f"Bad Request: {reason}"}

    def read(self, request):
        body, is_photo = self.json_in(request), request.path.endswith("Photo")
        require(str(body["chat_id"]) == "42", "chat not found")
        require(body["parse_mode"] == "HTML", "unsupported parse_mode")
        self.check_picture(body["photo"] if is_photo else None, "failed to get HTTP URL content")
        try:
            root = ElementTree.fromstring(f"<root>{body['caption' if is_photo else 'text']}</root>")
        except ElementTree.ParseError:
            raise Refused("can't parse entities") from None
        text = "".join(root.itertext())
        require(0 < units(text) <= (1024 if is_photo else 4096), "message is too long")
        require(len(list(root.iter())) <= 100, "entities too long")
        links = [anchor.get("href") for anchor in root.iter("a")]
        loose = " ".join([root.text or "", *(child.tail or "" for child in root)])
        effects = [tag.tag for tag in root.iter() if tag.tag not in ("root", "a", "code")]
        found = re.findall(r"\w+://\S+|(?<!\w)@\w+|(?<![\w/])/[a-z]+", loose)
        return Post(text, links, body.get("photo"), effects + [x for x in found if x not in links], body)


class Slack(HttpService):
    paths = ("/services/T000/B000/slackSecretPathPiece",)
    success = Reply(b"ok")

    def __init__(self):
        super().__init__()
        self.entry, self.secrets = {"kind": "slack", "url": "env:SLACK_URL"}, {"SLACK_URL": self.url}

    def refusal(self, reason):
        return reason.encode()

    def read(self, request):
        body = self.json_in(request)
        require(body.get("text"), "no_text")
        require(len(body["blocks"]) <= 50, "invalid_blocks")
        post, texts = Post("", effects=re.findall(r"<[^>]*>", body["text"]), raw=body), []
        for block in body["blocks"]:
            if block["type"] == "image":
                require(block["alt_text"] and len(block["image_url"]) <= 3000, "invalid_blocks")
                self.check_picture(block["image_url"], "invalid_blocks")
                post.picture = block["image_url"]
                continue
            text = block["text"]["text"]
            require(0 < units(text) <= 3000, "invalid_blocks")
            if block["text"]["type"] == "mrkdwn" and (link := re.fullmatch(r"<(https?://[^<>|\s]+)>", text)):
                post.links.append(html.unescape(link[1]))
            else:
                post.effects += re.findall(r"[<>*_~`]" if block["text"]["type"] == "mrkdwn" else "[<>]", text)
                texts.append(html.unescape(text))
        post.text = "\n".join(texts)
        return post


class Discord(HttpService):
    paths = ("/api/webhooks/1234/discordSecretPathPiece",)
    success = Reply({"id": "1", "embeds": []})

    def __init__(self):
        super().__init__()
        self.entry, self.secrets = {"kind": "discord", "url": "env:DISCORD_URL"}, {"DISCORD_URL": self.url}
        self.is_deleted = self.is_a_forum = False

    def refusal(self, reason, code=50035):
        return {"message": reason, "code": code}

    def read(self, request):
        agent = request.headers["User-Agent"]
        require(re.match(r"DiscordBot \(\S+, \S+\)", agent), "internal network error", 403, code=40333)
        require(not self.is_deleted, "Unknown Webhook", 404, code=10015)
        has_a_thread = not self.is_a_forum or "thread_id" in request.query
        require(has_a_thread, "Webhooks posted to forum channels must have a thread_id", code=220001)
        body = self.json_in(request)
        [embed] = body["embeds"]
        title, description = embed["title"], embed["description"]
        require(units(title) <= 256 and units(description) <= 4096, "Invalid Form Body")
        picture = embed.get("image", {}).get("url")
        self.check_picture(picture, "Invalid Form Body")
        link = r"(?m)^<(https?://[^<>\s]+)>$"
        text = re.sub(r"(?m)^\*\*(.+)\*\*$", r"\1", re.sub(link, "", f"{title}\n{description}"))
        effects = re.findall(r"(?m)[*_~`|<\[@]|^[#>-]|://", re.sub(r"\\\W|\\_", "\0", text))
        if body.get("allowed_mentions") != {"parse": []}:
            effects.append("mentions are allowed")
        return Post(re.sub(r"\\([\W_])", r"\1", text), re.findall(link, description), picture, effects, body)


class Ntfy(HttpService):
    token = "tk_ntfySecretToken"
    paths = ("/flats-secret-topic",)
    success = Reply({"id": "a1", "event": "message", "topic": "flats-secret-topic"})

    def __init__(self):
        super().__init__()
        self.entry = {"kind": "ntfy", "url": self.url, "token": "env:NTFY_TOKEN"}
        self.secrets = {"NTFY_TOKEN": self.token}
        self.burst, self.daily_limit = math.inf, math.inf

    def refusal(self, reason, code=40000):
        return {"code": code, "http": code // 100, "error": reason}

    def read(self, request):
        headers = request.headers
        require(headers["Authorization"] == f"Bearer {self.token}", "unauthorized", 401, code=40101)
        require(len(self.posts) < self.burst, "limit reached: too many requests", 429, code=42901)
        require(
            len(self.posts) < self.daily_limit, "limit reached: daily message quota reached", 429, code=42908
        )
        require(len(request.body) < 4096, "attachments not allowed")
        self.check_picture(headers["Attach"], "attachment URL is invalid")
        title, body = str(make_header(decode_header(headers["Title"]))), request.body.decode()
        effects = [name for name in ("Markdown", "Actions", "Email", "Priority", "Bcc") if name in headers]
        effects += re.findall(r"[\r\n]", title)
        return Post(
            f"{title}\n{body}", re.findall(r"(?m)^https?://\S+$", body), headers["Attach"], effects, headers
        )


class Webhook(HttpService):
    key = b"the key that signs each webhook"
    paths = ("/hooks/webhookSecretPathPiece",)
    success = Reply(status=204)

    def __init__(self):
        super().__init__()
        self.entry = {"kind": "webhook", "url": "env:HOOK_URL", "secret": "env:HOOK_SECRET"}
        self.secrets = {"HOOK_URL": self.url, "HOOK_SECRET": f"whsec_{base64.b64encode(self.key).decode()}"}

    def refusal(self, reason):
        return reason.encode()

    def read(self, request):
        name, timestamp = request.headers["webhook-id"], request.headers["webhook-timestamp"]
        require("." not in name and abs(int(timestamp) - time.time()) < 300, "a bad id or time")
        signed = hmac.new(self.key, f"{name}.{timestamp}.".encode() + request.body, hashlib.sha256).digest()
        require(request.headers["webhook-signature"] == f"v1,{base64.b64encode(signed).decode()}", "forged")
        return Post(request.body.decode(), raw=self.json_in(request))


class Smtp:
    """`tls` is "starttls", "implicit" or None. `answers` replace its own, by recipient, "DATA" or "QUIT"."""

    def __init__(self, context=None, tls="starttls", password="smtp-Secret-password"):
        self.posts, self.envelopes, self.answers, self.logins = [], [], {}, []
        self.password, self._loop = password, asyncio.new_event_loop()
        self._sessions = []
        if context:
            context.set_alpn_protocols(["http/1.1"])  # to find out whether a client offers it

        def session():
            self._sessions.append(
                SMTP(
                    self,
                    hostname="mail.test",
                    tls_context=context if tls == "starttls" else None,
                    require_starttls=tls == "starttls",
                    auth_require_tls=tls == "starttls",  # it cannot tell that implicit TLS is on
                    authenticator=self._authenticate,
                    loop=self._loop,
                )
            )
            return self._sessions[-1]

        self._server = self._loop.run_until_complete(
            self._loop.create_server(session, "127.0.0.1", 0, ssl=context if tls == "implicit" else None)
        )
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        self.entry = {"kind": "email", "host": "127.0.0.1", "port": self._server.sockets[0].getsockname()[1]}
        self.entry |= {"from": "Flats <flats@example.com>", "to": "me@example.com"}
        self.entry |= {"username": "me", "password": "env:SMTP_PASSWORD"} if password else {}
        self.entry |= {"tls": tls} if tls == "implicit" else {}
        self.secrets = {"SMTP_PASSWORD": password} if password else {}

    def close(self):
        async def stop():
            self._server.close()
            for session in self._sessions:
                if session.transport:
                    session.transport.abort()
            tasks = asyncio.all_tasks() - {asyncio.current_task()}
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, asyncio.sleep(0), return_exceptions=True)

        asyncio.run_coroutine_threadsafe(stop(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def _authenticate(self, server, session, envelope, mechanism, login):
        self.logins.append(login)
        is_right = (login.login, login.password.decode()) == (b"me", self.password)
        quoted = base64.b64encode(b"\0me\0" + login.password).decode()
        return AuthResult(
            success=is_right, handled=False, message=None if is_right else f"535 5.7.8 No: {quoted}"
        )

    async def handle_EHLO(self, server, session, envelope, name, answers):  # noqa: N802
        """As strict as Exim is about ALPN, and as Google's relay is about the greeting."""
        tls = server.transport.get_extra_info("ssl_object")
        if (tls and tls.selected_alpn_protocol()) or name in ("[127.0.0.1]", "localhost"):
            server.transport.abort()
        session.host_name = name
        return answers

    async def handle_RCPT(self, server, session, envelope, address, options):  # noqa: N802
        if self.password and not session.authenticated:
            return "530 5.7.0 Authentication required"
        if address not in self.answers:
            envelope.rcpt_tos.append(address)
        return self.answers.get(address, "250 OK")

    async def handle_DATA(self, server, session, envelope):  # noqa: N802
        if self.answers.get("DATA") == "silence":
            await asyncio.sleep(60)
        if "DATA" in self.answers:
            return self.answers["DATA"]
        if not envelope.content.isascii() or re.search(rb"(?<!\r)\n|\r(?!\n)", envelope.content):
            return "554 5.6.0 Not 7-bit text in whole lines"
        mail = message_from_bytes(envelope.content, policy=policy.default)
        page = mail.get_body(("html",)).get_content()
        links, pictures = (
            [html.unescape(x) for x in re.findall(f'{key}="([^"]*)"', page)] for key in ("href", "src")
        )
        effects = [tag for tag in re.findall(r"<(\w+)", page) if tag not in ("p", "a", "b", "br", "img")]
        own = (
            "Subject",
            "From",
            "To",
            "Date",
            "Message-ID",
            "Auto-Submitted",
            "MIME-Version",
            "Content-Type",
        )
        effects += [name for name in mail if name not in own] + re.findall(r"[\r\n]", mail["Subject"])
        text = mail.get_body(("plain",)).get_content().replace("\r\n", "\n")
        self.envelopes.append(envelope)
        self.posts.append(Post(text, links, next(iter(pictures), None), effects, mail))
        return "250 2.0.0 Queued"

    async def handle_QUIT(self, server, session, envelope):  # noqa: N802
        if "QUIT" in self.answers:
            server.transport.abort()
        return "221 Bye"


HTTP_SERVICES = {"telegram": Telegram, "slack": Slack, "discord": Discord, "ntfy": Ntfy, "webhook": Webhook}


def channel_of(entry):
    return _CHANNEL.validate_python(entry)


def send_to(service, message, *, deadline=None, allow_private=("127.0.0.1",), source=None, **keys):
    """`keys` replace those of the service's entry."""

    def look_up(reference):
        return service.secrets.get(reference.removeprefix("env:")) or look_up_secret(reference)

    channel, secrets = channel_of(service.entry | keys), Secrets(look_up)
    return send(
        channel,
        message,
        source_of=lambda _: source,
        secrets=secrets,
        deadline=deadline or Deadline(),
        allow_private=allow_private,
    )


def failure_of(service, message, **arguments):
    with pytest.raises(SendError) as caught:
        send_to(service, message, **arguments)
    return caught.value


def flat(number=1, *, reason="new", event=(), **facts):
    known = {"title": f"Bright flat no. {number}", "address": "Kastanienallee 5", "postcode": "10435"}
    known |= {"city": "Berlin", "price": 1100.0, "currency": "EUR", "period": "month", "area": 54.5}
    known |= {"rooms": 2.0, "image": f"https://img.example/{number}.jpg"}
    line = {"event_id": f"e{number}", "source_id": "portal", "source_item_id": str(number), "type": "new"}
    line |= {"url": f"https://portal.example/flat/{number}?a=1&b=2", "diff": {}}
    return EventMessage("cheap", reason, line | {"facts": Facts(**known | facts).as_dict()} | dict(event))


def server_context(authority, host="127.0.0.1"):
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert(host).configure_cert(context)
    return context


def trusted_authority(folder, monkeypatch):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(folder / "ca.pem")
    monkeypatch.delenv("REQUESTS_CA_BUNDLE", raising=False)
    monkeypatch.setenv("SSL_CERT_FILE", str(folder / "ca.pem"))
    return authority
