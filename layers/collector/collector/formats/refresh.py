"""A web page's meta refresh, and whether the page is anything more than that."""

import re
from typing import TYPE_CHECKING

from collector.http import urls
from collector.http.messages import Response

if TYPE_CHECKING:
    from selectolax.lexbor import LexborHTMLParser

_STARTS_AS_MARKUP = re.compile(rb"(?:\xef\xbb\xbf)?\s*+<")
# For text in lower case, since a search that ignores case takes ten times as long.
_MAY_REFRESH = re.compile(rb"""http-equiv\s*+=\s*+["']?\s*+refresh""")
# Cut as text, since a parser that runs no scripts moves their content out of a head.
_NOSCRIPT = re.compile(rb"<noscript[\s>].*?(?:</noscript\s*>|\Z)", re.IGNORECASE | re.DOTALL)
_CONTENT = re.compile(
    r"\s*[\d.]+[\s;,]+(?:url\s*=\s*)?(?:'([^']*)|\"([^\"]*)|(.*))", re.IGNORECASE | re.DOTALL
)
_LONGEST_HEAD, _LONGEST_NOTICE = 2_000_000, 300
_SAYS_IT_HAS_MOVED = re.compile(
    r"redir|has moved|have moved|moved (to|here|perm)|please wait|one moment|loading"
    r"|weiter(ge)?leit|umgezogen|reindirizz|doorgest|doorverw|przekier|omdirig",
    re.IGNORECASE,
)


def refresh_link(response: Response, encoding: str | None = None) -> str | None:
    """The other URL to which a browser that runs scripts would go by itself."""
    start = response.content[:_LONGEST_HEAD]
    if not (_STARTS_AS_MARKUP.match(start) and _MAY_REFRESH.search(start.lower())):
        return None
    from collector.formats import html_document

    page = _as_a_browser_reads(response, encoding)
    for meta in page.css("meta[http-equiv][content]"):
        if (meta.attributes["http-equiv"] or "").strip().lower() == "refresh":
            found = _CONTENT.match(meta.attributes["content"] or "")
            link = (found[1] or found[2] or found[3] or "").strip().partition("#")[0] if found else ""
            target = urls.joined(html_document.base_of(page, response.url), link)
            is_another = link and target != response.url.partition("#")[0]
            return target if is_another and urls.is_web_url(target) else None
    return None


def is_only_a_notice(response: Response, target: str, encoding: str | None = None) -> bool:
    """Whether the page says nothing, or only that the reader is being sent on to `target`."""
    from collector.formats import html_document

    page = _as_a_browser_reads(response, encoding)
    if page.css_first("script[type*='ld+json' i]"):
        return False
    base = html_document.base_of(page, response.url)
    links = {urls.joined(base, (node.attributes["href"] or "").strip()) for node in page.css("a[href]")}
    page.strip_tags(["title"])
    text = html_document.text_in(page)
    tells_of_it = links == {target} or _SAYS_IT_HAS_MOVED.search(text) is not None
    return not text or (len(text) <= _LONGEST_NOTICE and tells_of_it)


def _as_a_browser_reads(response: Response, encoding: str | None) -> "LexborHTMLParser":
    """The page without its noscript elements, which a browser that runs scripts passes over."""
    from collector.formats.html_limits import parse_page

    return parse_page(_NOSCRIPT.sub(b"", response.decoded(encoding).utf8))
