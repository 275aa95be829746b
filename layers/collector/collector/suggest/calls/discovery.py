"""From a page that a script draws, or a recording of one, to a source that polls its call."""

from contextlib import closing
from dataclasses import replace
from typing import NamedTuple
from urllib.parse import urlsplit

from collector.formats.challenges import refuse_a_challenge
from collector.http.guard import Guard
from collector.http.messages import Response
from collector.model.deadline import Deadline
from collector.model.errors import OutOfTime, SourceError
from collector.suggest.calls.browser import find_browser, running
from collector.suggest.calls.call import Recording, url_without
from collector.suggest.calls.credentials import Credentials, is_opaque
from collector.suggest.calls.finding import Found, find_drawn, find_recorded
from collector.suggest.calls.har import read_har
from collector.suggest.calls.proxy import GuardedProxy
from collector.suggest.calls.replay import Replay
from collector.suggest.draft import Draft, NothingFound
from collector.suggest.paging import Envelope
from collector.suggest.sample import Sample

BROWSER_SECONDS = 45


class Discovery(NamedTuple):
    """A call's reply as Collector's own client got it, and what to make of it."""

    sample: Sample
    draft: Draft
    envelope: Envelope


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
    call, sample = Replay(found, credentials, allow_private).prove()
    draft = found.draft
    draft.summary += f" that the page <{page}> fetches" if page else ""
    if draft.connector == "json":
        draft.set("portal", True)
    sent = call.fields | dict(call.headers)
    if codes := [name for name, value in sent.items() if is_opaque(str(value))]:
        draft.set(
            "url", None, f"the call needs the code in {', '.join(codes)}. If it expires, add the page again."
        )
    return Discovery(replace(sample, page=page or call.url), draft, Envelope(found.reply, fields=call.fields))
