"""From a page that a script draws, or a recording of one, to a source that polls its call."""

import json
import re
from contextlib import closing
from dataclasses import replace
from typing import NamedTuple
from urllib.parse import urlsplit

from collector.config.secrets import look_up_secret
from collector.formats.challenges import refuse_a_challenge
from collector.http import urls
from collector.http.client import Client
from collector.http.guard import Guard
from collector.http.hosts import Hosts
from collector.http.messages import Response
from collector.http.robots import Disallowed
from collector.http.settings import WEB_POLICY, HttpSettings
from collector.model.deadline import Deadline
from collector.model.errors import HttpError, OutOfTime, SourceError
from collector.model.secrets import Secrets, references_in
from collector.suggest.calls.browser import GuardedProxy, find_browser, running
from collector.suggest.calls.call import Call, Credentials, Recording, is_opaque, url_without
from collector.suggest.calls.finding import Found, find_drawn, find_recorded
from collector.suggest.calls.har import read_har
from collector.suggest.draft import Draft, NothingFound
from collector.suggest.paging import Envelope
from collector.suggest.sample import Sample
from collector.suggest.trial import try_draft

# A call's reply as Collector's own client got it, and what to make of it.
Discovery = tuple[Sample, Draft, Envelope]

BROWSER_SECONDS = 45

# These say which program asks, or belong to one connection or one version of a reply.
_BROWSERS_OWN = re.compile(
    r":.*|sec-.*|if-.*|proxy-.*|user-agent|host|connection|content-length|accept-encoding|te|priority|dnt"
    r"|cache-control|pragma|range|upgrade.*|x-client-data|x-forwarded-.*|x-real-ip"
)
_MOST_HEADERS = 20


def discover_in_har(file: Sample) -> Discovery:
    recording = read_har(file)
    credentials = Credentials(recording.calls, are_personal=True)
    found = find_recorded(recording, credentials)
    page = credentials.taken_from(url_without(recording.page, lambda _, value: is_opaque(value)))
    try:
        return _proved(found, page, credentials, [])
    except SourceError as error:
        if error.kind != "address" or not (host := urlsplit(page).hostname):
            raise
    # The user opened this host, so it may be private. Any other that the recording names may not.
    return _proved(found, page, credentials, [host])


def discover_in_browser(page: Sample) -> Discovery:
    allow_private = list(page.options.get("allow_private", ()))
    recording, found = _watch(page.url, Guard(allow_private))
    return _proved(found, page.url, Credentials(recording.calls, are_personal=False), allow_private)


def _watch(page: str, guard: Guard) -> tuple[Recording, Found]:
    """Keeps the page open until one of its calls holds its cards."""
    program, deadline = find_browser(), Deadline(BROWSER_SECONDS)
    from collector.suggest.calls.devtools import record  # its library is an extra

    proxy, problem = GuardedProxy(guard, deadline), "a new browser shows none there"
    try:
        with (
            proxy.serving(),
            running(program, deadline) as address,
            closing(record(address, page, proxy.url, deadline)) as recordings,
        ):
            for recording in recordings:
                for url, markup in [*recording.documents.items()][:1]:
                    refuse_a_challenge(Response(200, url, {}, markup), "utf-8")
                try:
                    if found := find_drawn(recording):
                        return recording, found
                except NothingFound as error:
                    problem = str(error)
    except OutOfTime:
        problem = f"a browser had found no call that brings them after {BROWSER_SECONDS} seconds"
    if proxy.refused:
        problem += f", and was kept from {', '.join(sorted(proxy.refused)[:3])}, which is not public"
    raise NothingFound(problem)


def _proved(found: Found, page: str, credentials: Credentials, allow_private: list[str]) -> Discovery:
    call, sample = _Replay(found, credentials, allow_private).prove()
    draft = found.draft
    draft.summary += f" that the page <{page}> fetches" if page else ""
    if draft.connector == "json":
        draft.set("portal", True)
    sent = call.fields | dict(call.headers)
    if codes := [name for name, value in sent.items() if is_opaque(str(value))]:
        draft.set(
            "url", None, f"the call needs the code in {', '.join(codes)}. If it expires, add the page again."
        )
    return replace(sample, page=page or call.url), draft, Envelope(found.reply, fields=call.fields)


class CannotReplay(NothingFound):
    """The call is known, and only a browser can make it."""


class _Attempt(NamedTuple):
    """A request, and what came of it."""

    call: Call
    sample: Sample | None = None
    ids: frozenset[str] = frozenset()
    problem: str = "gets other listings than the browser did. If that was long ago, record it again"


class _Replay:
    """Proves that Collector's own client gets a call's listings, and with how little of the request.

    Its requests obey robots.txt, and go at a web page's rate.
    """

    def __init__(self, found: Found, credentials: Credentials, allow_private: list[str]) -> None:
        self._found, self._credentials, self._allow_private = found, credentials, allow_private
        self._ids = {str(row.id) for row in found.trial.rows}
        self._hosts = Hosts()

    def prove(self) -> tuple[Call, Sample]:
        """The least request that gets the listings, and its reply. Raises NothingFound if none does."""
        full = self._without_credentials()
        best = self._send(full.without_headers(lambda name, _: name != "content-type"))
        if self._shared(best) < len(self._ids) and full != best.call:
            with_headers = self._send(full)
            if self._shared(with_headers) > self._shared(best) and self._is_enough(with_headers):
                best = self._with_fewest_headers(with_headers)
        if not self._is_enough(best):
            raise self._refusal(f"Collector, with no cookie or token, {best.problem}")
        if (plain := best.call.without_fields(lambda _, value: is_opaque(value))) != best.call:
            without = self._send(plain)
            best = without if without.ids == best.ids else best
        assert best.sample
        return best.call, best.sample

    def _without_credentials(self) -> Call:
        call, credentials = self._found.call, self._credentials
        if referer := call.headers.get("referer"):
            call = replace(call, headers={**call.headers, "referer": credentials.taken_from(referer)})
        call = call.without_fields(credentials.include).without_headers(
            lambda name, value: credentials.include_header(name, value) or not _may_be_sent(name, value)
        )
        if "@" in call.url.split("/")[2] or credentials.appear_in(json.dumps(call.options)):
            raise self._refusal("that holds a token which cannot be left out")
        if references_in(call.options):  # a poll would send the secret that it names
            raise self._refusal("that has a value which reads as a reference to one of your secrets")
        return call

    def _with_fewest_headers(self, best: _Attempt) -> _Attempt:
        for name in sorted(best.call.headers.keys() - {"content-type"})[:_MOST_HEADERS]:
            rest = {other: value for other, value in best.call.headers.items() if other != name}
            without = self._send(replace(best.call, headers=rest))
            best = without if self._shared(without) >= self._shared(best) else best
        return best

    def _is_enough(self, attempt: _Attempt) -> bool:
        """Some listings will have been replaced since the browser asked."""
        return self._shared(attempt) * 2 >= max(1, len(self._ids))

    def _shared(self, attempt: _Attempt) -> int:
        return len(attempt.ids & self._ids)

    def _send(self, call: Call) -> _Attempt:
        options = call.options
        if self._allow_private:
            options["allow_private"] = self._allow_private
        settings = HttpSettings(headers=options.get("headers", {}), allow_private=tuple(self._allow_private))
        secrets = Secrets(look_up_secret)
        client = Client(
            call.url, settings, WEB_POLICY, secrets, Deadline(), self._hosts, quotes_replies=False
        )
        with closing(client):
            try:
                reply = client.request(call.method, call.url, body=options.get("body"))
            except Disallowed:
                raise self._refusal("the site's robots.txt disallows that") from None
            except HttpError as error:
                if error.kind == "rate_limit":
                    raise
                if client.last_reply:
                    refuse_a_challenge(client.last_reply, None)
                return _Attempt(call, problem=f"gets the status {error.status}")
        refuse_a_challenge(reply, None)
        decoded = reply.decoded(None)
        sample = Sample(call.url, decoded.utf8, reply.headers, decoded.charset, options=options)
        return _Attempt(call, sample, frozenset(str(x.id) for x in try_draft(self._found.draft, sample).rows))

    def _refusal(self, why: str) -> CannotReplay:
        call = self._found.call
        where = self._credentials.taken_from(urls.shown(call.url))
        return CannotReplay(
            f"the listings come from {call.method} {where}, but {why}. "
            "You can look for the site's feed or API, or write a json source with auth if you have a key"
        )


def _may_be_sent(name: str, value: str) -> bool:
    try:
        HttpSettings(headers={name: value})
    except ValueError:
        return False
    return not _BROWSERS_OWN.fullmatch(name)
