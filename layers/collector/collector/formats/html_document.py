"""A web page: parsing it within limits, cutting parts out of it, and what it says of itself."""

import re
from collections.abc import Iterator
from itertools import takewhile

from selectolax.lexbor import LexborHTMLParser, LexborNode

from collector.formats.html_limits import parse_page
from collector.formats.html_paths import as_written, html_path
from collector.formats.rows import NoRecords, ParsedReply, Row
from collector.http import urls
from collector.model.text import digest, quoted

MEDIA_TYPE = "text/html"

_LAST_TAG = re.compile(rb"</(?:body|html)\s*>", re.IGNORECASE)
_BODY = re.compile(rb"<body[\s>]", re.IGNORECASE)
_SCRIPT_TAG = re.compile(rb"<(/?)script", re.IGNORECASE)
_UNFINISHED_TAG = re.compile(rb"<(?:[/!a-zA-Z][^>]*+)?\Z")
_END_MARK = b"<!--the end-->"
_NEED_NO_END_TAG = {"html", "head", "body", "p", "li", "dt", "dd", "option"}
_OF_A_TABLE = {"table", "tbody", "tr", "td"}
# A challenge has a link or two, and a page of the site has its menus.
_LINKS_OF_A_SITE = 20
_HIDING_STYLE = re.compile(r"display\s*:\s*none|visibility\s*:\s*hidden", re.IGNORECASE)
_CURRENT = re.compile(r"(?<![a-z])(current|active|selected)(?![a-z])", re.IGNORECASE)
OWN_ADDRESSES = ("link[rel~=canonical i]@href", "meta[property='og:url']@content", "base@href")
_WHOLE_PAGE = re.compile(r"\s*<(!doctype|html|body)", re.IGNORECASE)

# After each parse, glibc would give the parser's memory back to the system and then fault it in again, which
# doubles the cost. Freeing one large block raises the size at which it does so (see mallopt(3)).
bytes(4 * 2**20)


def parse_to_its_end(utf8: bytes, *, shows_its_end: bool) -> tuple[LexborHTMLParser, set[int] | None]:
    """Parses a page. If it was cut off, also returns the ids of the elements that were still open there.

    End tags may be left out, so it goes by where a comment lands when it is added to the text.
    """
    if _has_its_last_tag(utf8):
        return parse_page(utf8), None
    last_tag = utf8.rfind(b"<")
    ends_in_a_tag = _UNFINISHED_TAG.match(utf8, max(last_tag, 0)) is not None
    page = parse_page((utf8[:last_tag] if ends_in_a_tag else utf8) + _END_MARK)
    unclosed, node, is_marked = [], page.root, False
    while node is not None and node.is_element_node:
        unclosed.append(node)
        node = node.last_child
    if node is not None and (is_marked := node.html == _END_MARK.decode()):
        node.decompose()
    left_open = {node.tag for node in unclosed} - _NEED_NO_END_TAG
    if shows_its_end and not _WHOLE_PAGE.match(utf8[:100].decode("latin-1")):
        left_open -= _OF_A_TABLE  # fragments are often written so
    opens_its_body = not shows_its_end and _BODY.search(utf8)
    is_cut = ends_in_a_tag or left_open or opens_its_body or (not is_marked and len(unclosed) > 2)
    return page, {node.mem_id for node in unclosed} if is_cut else None


def ends_after_a_tag(utf8: bytes) -> bool:
    return utf8[-1000:].rstrip().endswith(b">")


def _has_its_last_tag(utf8: bytes) -> bool:
    """Whether the page is closed, and not just in a script, which may write pages of its own."""
    if _LAST_TAG.search(utf8[-100:]):
        return True
    last = max((match.end() for match in _LAST_TAG.finditer(utf8)), default=0)
    script = _SCRIPT_TAG.search(utf8, last)
    return bool(last) and not (script and script[1])


def cut(parts: list[LexborNode], text: str) -> bool:
    """Takes every element or attribute at a path out of the parts, and says whether there was any."""
    path = html_path(text)
    found = [
        (part, node) for part in parts for node in (part.css(path.selector) if path.selector else [part])
    ]
    if path.attribute:
        found = [(part, node) for part, node in found if path.attribute in node.attributes]
    for part, node in found:
        if path.attribute and path.attribute in node.attributes:
            del node.attrs[path.attribute]
        elif not path.attribute:
            # A part cannot be taken out of itself, so it is emptied.
            for doomed in list(node.iter(include_text=True)) if node.mem_id == part.mem_id else [node]:
                doomed.decompose(recursive=False)
    return bool(found)


def parse_parts(markup: bytes) -> list[LexborNode]:
    """Elements that were cut from a page. In a template even a table's row may stand alone."""
    text = markup.decode("utf-8", "replace")
    if _WHOLE_PAGE.match(text):
        return LexborHTMLParser(text).css("body" if text.startswith("<body") else ":root")
    valid = text.encode() if "\N{REPLACEMENT CHARACTER}" in text else markup
    parts, node = [], LexborHTMLParser(valid, is_fragment=True, fragment_tag="template").root
    while node is not None:
        parts += [node] if node.is_element_node else []
        node = node.next
    return parts


def ancestors_of(node: LexborNode) -> Iterator[LexborNode]:
    """The elements around a node, the nearest first."""
    outer = node.parent
    while outer is not None and outer.is_element_node:
        yield outer
        outer = outer.parent


def is_hidden(node: LexborNode) -> bool:
    return any(
        "hidden" in attributes
        or attributes.get("aria-hidden") == "true"
        or _HIDING_STYLE.search(attributes.get("style") or "")
        for attributes in (each.attributes for each in (node, *ancestors_of(node)))
    )


def holders_of(cards: list[LexborNode], holders: list[LexborNode]) -> dict[int, LexborNode]:
    """By each card's `mem_id`, a copy of the holder that it is in, with no cards in it."""
    wanted, found = {card.mem_id for card in cards}, {}
    for holder in holders:
        copy = holder.clone()
        pairs = list(zip(holder.traverse(), copy.traverse(), strict=True))[1:]
        for node, twin in reversed(pairs):
            if node.mem_id in wanted:
                twin.decompose(recursive=False)
                found[node.mem_id] = copy
    return found


def markup_of(parts: list[LexborNode]) -> bytes:
    return "\n".join(part.html or "" for part in parts).encode()


def text_of(markup: bytes) -> str:
    return text_in(LexborHTMLParser(markup.decode("utf-8", "replace")))


def text_in(page: LexborHTMLParser) -> str:
    """What a reader would see. The page loses its scripts and styles."""
    page.strip_tags(["script", "style", "template"])
    return " ".join(page.text(separator=" ").split())


def title_of(page: LexborHTMLParser) -> str | None:
    return html_path("title").find(page)


def site_fingerprints_of(page: LexborHTMLParser) -> list[str]:
    """Digests of its title less any page number, and then of its style sheets and scripts."""
    assets = [*page.css("link[rel~=stylesheet][href]"), *page.css("script[src]")]
    names = [node.attributes.get("href") or node.attributes.get("src") for node in assets]
    return [digest(name, length=6) for name in [re.sub(r"\d+", "", title_of(page) or ""), *names] if name]


def base_of(page: LexborHTMLParser, url: str) -> str:
    """What relative links start from. For a saved page, that is the address that it gives as its own."""
    if urls.is_file_url(url):
        addresses = (html_path(path).find(page) or "" for path in OWN_ADDRESSES)
        url = next(filter(urls.is_web_url, addresses), url)
    return urls.absolute(url, html_path("base@href").find(page)) or url


def canonical_of(page: LexborHTMLParser, url: str) -> str | None:
    return urls.absolute(base_of(page, url), html_path("link[rel~=canonical i]@href").find(page))


def parsed_page(rows: list[Row], page: LexborHTMLParser, url: str, has_more: str | None) -> ParsedReply:
    """The reply, whose `paging` paths are read from the page.

    `has_more` asks only whether its element is there.
    """

    def find(text: str) -> str | bool | None:
        path = html_path(text)
        return path.select(page) is not None if text == has_more and not path.attribute else path.find(page)

    def find_link(text: str) -> str | None:
        path = html_path(text)
        link, node = path.find(page, default_attribute="href"), path.select(page)
        if node is not None and not path.attribute and "href" not in node.attributes and node.css("a[href]"):
            link = next_in_pager(node, base_of(page, url), url)
        # A disabled "next" button often links to nowhere.
        return (
            urls.joined(base_of(page, url), link)
            if link and not link.startswith(("#", "javascript:"))
            else None
        )

    return ParsedReply(
        rows=rows, find=find, find_link=find_link, site_fingerprints=lambda: site_fingerprints_of(page)
    )


def next_in_pager(pager: LexborNode, base: str, url: str) -> str | None:
    """In a row of page numbers, the link after this page's, which leads here, is marked, or is no link."""
    links: dict[int, str] = {}
    current = []
    for node in pager.traverse(include_text=True):
        if node.is_text_node and re.fullmatch(r"\d{1,4}", text := node.text().strip()):
            around = list(takewhile(lambda outer: outer.mem_id != pager.mem_id, ancestors_of(node)))
            link = next(filter(None, (outer.attributes.get("href") for outer in around)), "#")
            links[int(text)] = link
            if any(map(_is_current, around)):
                current.append((0, int(text)))
            elif link.startswith(("#", "javascript:")) or urls.joined(base, link) == url:
                current.append((1, int(text)))
    return links.get(min(current, default=(0, 1))[1] + 1)


def _is_current(node: LexborNode) -> bool:
    is_said_to_be = node.attributes.get("aria-current") in ("page", "true")
    return is_said_to_be or bool(_CURRENT.search(node.attributes.get("class") or ""))


def nothing_at(key: str, selector: str, page: LexborHTMLParser, url: str, hint: str) -> NoRecords:
    return no_records(
        f"nothing matches {key} = {quoted(as_written(selector))} in {describe(page)}", page, url, hint
    )


def no_records(problem: str, page: LexborHTMLParser, url: str, hint: str) -> NoRecords:
    links = {
        urls.joined(url, node.attributes["href"] or "").partition("#")[0] for node in page.css("a[href]")
    }
    is_of_the_site = sum(urls.same_origin(url, link) for link in links) >= _LINKS_OF_A_SITE
    return NoRecords(problem, hint, site_fingerprints_of(page), is_of_the_site=is_of_the_site)


def describe(page: LexborHTMLParser) -> str:
    return f'the page titled "{title[:60]}"' if (title := title_of(page)) else "the page"
