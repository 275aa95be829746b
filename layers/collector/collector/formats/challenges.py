"""Recognises a page that a site sends in place of the one asked for, to turn programs away."""

import re

from collector.formats import html_document
from collector.formats.html_limits import parse_page
from collector.http.messages import Headers, Response
from collector.model.errors import SourceError

# A real page may have a captcha in its contact form, but it also has a listing's worth of text.
_LONGEST_CHALLENGE = 700
_LARGEST_CHALLENGE = 256 * 1024
_HEADERS = ("cf-mitigated", "x-amzn-waf-action")
CHALLENGE_WORDS = re.compile(
    r"just a moment|checking (?:your browser|if the site)|attention required|access denied"
    r"|pardon our interruption|unusual (?:traffic|activity)|request (?:was |has been )?(?:blocked|rejected)"
    r"|(?:are you|you are|you're|not) (?:a )?(?:human|robot)|enable (?:javascript|js) and (?:cookies|disable)"
    r"|(?:solve|complete|enter) the (?:captcha|security check)|\Acaptcha\b"
    r"|kein roboter|zugriff verweigert|pas un robot|accès refusé|no eres un robot"
    r"|non sei un robot|geen robot|ein mensch sind|êtes (?:un )?humain|eres (?:un )?humano|sei un umano"
    r"|\A(?:security check|sicherheits(?:abfrage|überprüfung))|browser wird (?:über|ge)prüft|incident id"
    r"|(?:you have|you've) been blocked|access to this page has been denied|press (?:&|and) hold"
    r"|(?:вы|не) робот",
    re.IGNORECASE,
)


def refuse_a_challenge(response: Response, encoding: str | None) -> None:
    is_small_markup = len(response.content) < _LARGEST_CHALLENGE and b"<" in response.content[:100]
    text = html_document.text_in(parse_page(response.decoded(encoding).utf8)) if is_small_markup else ""
    if is_a_challenge(response.headers, text):
        raise SourceError("the site answered with a challenge, and is refusing this client", kind="blocked")


def is_a_challenge(headers: Headers, text: str) -> bool:
    """Whether the page is a challenge. `text` is what a reader of the page would see, with its title."""
    return any(name in headers for name in _HEADERS) or (
        len(text) <= _LONGEST_CHALLENGE and CHALLENGE_WORDS.search(text) is not None
    )
