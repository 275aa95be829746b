"""Recognises how a site says that a listing is gone, when it answers its link without a 404."""

import re
from urllib.parse import unquote, urlsplit

from selectolax.lexbor import LexborHTMLParser

_SEARCH = re.compile(
    r"(?<![a-z])(search|results?|suchen?|recherche|zoeken|buscar|busca|ricerca|cerca|szukaj|wyniki|sok)(?![a-z])"
)
# Where a site sends a reader whom it wants to know, or to test, first.
_GATE = re.compile(
    r"log.?in|sign.?in|auth|consent|captcha|challenge|verif|block|maint|wartung|redirect|return"
)
_LANGUAGE = re.compile(r"[a-z]{2}([-_][a-z]{2})?")

_LISTING = (
    r"listing|propert|advert|\bad\b|posting|offer|home|flat|apartment|unit|rental|anzeige|angebot|inserat"
    r"|objekt|immobilie|wohnung|expos|annonce|bien|logement|offre|anuncio|anúncio|inmueble|imóvel|vivienda"
    r"|annuncio|immobile|woning|advertentie|pand|ogłoszenie|oferta|annons|bostad|bolig|inzerát|nabídka"
    r"|hirdetés|ilmoitus|kohde|anunț|ilan|объявление|оголошення|αγγελία|物件|房源|매물"
)
_GONE = (
    r"no longer (available|listed|active|online|exists?|on the market|advertised)|(has|have) (now )?expired"
    r"|(has|have) (now |already )?been (removed|deleted|withdrawn|deactivated|let|rented|taken)"
    r"|(is|was) (now |already )?(removed|deleted|expired|let agreed|rented out|off.market|not found)"
    r"|nicht mehr (verfügbar|aktiv|online|vorhanden|aktuell)|existiert nicht mehr|nicht gefunden"
    r"|(ist|wurde) (leider |bereits |inzwischen )*(deaktiviert|gelöscht|entfernt|vergeben|abgelaufen)"
    r"|(bereits|inzwischen) vermietet|n.est plus (disponible|en ligne|active)|n.existe plus|a expiré"
    r"|a été (supprim|retir|désactiv|lou)ée?|ya no (está|se encuentra) (disponible|publicad|activ)"
    r"|dado de baja"
    r"|(já não|não) (está|se encontra) (mais )?(disponível|publicado)|non è più (disponibile|attivo|presente)"
    r"|niet (meer|langer) (beschikbaar|actief|online)|is (al |reeds )?verhuurd|nieaktualn|nie jest już"
    r"|(borttagen|inte längre)|ikke (lenger|længere)|(již|už) není|není již|már nem|ei ole enää|nu mai este"
    r"|yayından kaldır|yayında değil|снято с публикации|больше не |більше не |δεν είναι πλέον"
    r"|掲載.{0,3}終了|已下架|已出租|거래.?완료"
)
_NOTICE = re.compile(rf"({_LISTING}).{{0,60}}?({_GONE})|({_GONE}).{{0,20}}?({_LISTING})", re.IGNORECASE)
_HEADLINE = re.compile(
    rf"{_GONE}|^\W*(404\b|(page )?not found|let agreed|(vermietet|verhuurd|loué|rented)\s*($|[-–:!|]))",
    re.IGNORECASE,
)
_CONDITION = re.compile(r"\?|\b(if|when|report|falls|wenn|sobald|melden|si|se|als|signaler)\b", re.IGNORECASE)
# A page may keep the words ready for a script or a form, or say them of other listings.
_NOT_A_NOTICE = (
    "script, style, template, noscript, nav, footer, select, label, button, a, dialog:not([open]), [hidden], "
    '[aria-hidden=true], [style*="display:none"], [style*="display: none"], '
    ".hidden, .hide, .is-hidden, .d-none, .modal"
)
_LONGEST_NOTICE = 250


def leads_away(link: str, landed_at: str, search: str) -> bool:
    """Whether a link has led to the front page, the source's search or another list."""
    (host, path), (own_host, own_path) = _place(landed_at), _place(link)
    query = urlsplit(landed_at).query
    if (host, path) == (own_host, own_path):  # then the query was what named the listing
        return bool(urlsplit(link).query) and not query and (not path or (host, path) == _place(search))
    if _GATE.search(f"{host}/{path}?{query}".lower()) and not _GATE.search(link.lower()):
        return False
    if (host, path) == _place(search) or not path or _LANGUAGE.fullmatch(path):
        return True
    if any(number in path + query for number in re.findall(r"\d{4,}", own_path)):  # it has only moved
        return False
    return own_path.startswith(f"{path}/") or _SEARCH.search(path.lower()) is not None


def has_a_notice(page: LexborHTMLParser, own_text: str) -> bool:
    """Whether the page says that its listing is gone, in words that the listing's `own_text` did not have."""
    for node in reversed(page.css(_NOT_A_NOTICE)):
        node.decompose()
    for node in page.css("title, h1, h2, h3, h4, p, div, span, strong, [role=alert]"):
        if node.tag == "div" and node.css_first("p, div div"):
            continue
        text = " ".join(node.text(separator=" ").split())
        if len(text) <= _LONGEST_NOTICE and not _CONDITION.search(text):
            found = _NOTICE.search(text) or (_HEADLINE.search(text) if node.tag in ("title", "h1") else None)
            if found and found[0] not in own_text:
                return True
    return False


def _place(url: str) -> tuple[str, str]:
    parts = urlsplit(url)
    return (parts.hostname or "").removeprefix("www."), unquote(parts.path).strip("/")
