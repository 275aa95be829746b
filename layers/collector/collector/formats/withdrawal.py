"""Recognises how a site says that a listing is gone, when it answers its link without a 404."""

import re
from urllib.parse import unquote, urlsplit

from selectolax.lexbor import LexborHTMLParser

from collector.formats.passages import own_passages

_ELSEWHERE = re.compile(
    r"(?<![a-z0-9])(search|results?|suchen?|recherche|zoeken|buscar|busca|ricerca|cerca|szukaj|wyniki|sok"
    r"|404|410|not.?found|nicht.gefunden|expired|removed|gone)(?![a-z0-9])"
)
_FRONT_PAGE = re.compile(r"([a-z]{2}([-_][a-z]{2})?/?)?(home|(index|default)\.\w+)?")
# Where a site sends a reader whom it wants to know, or to test, first.
_GATE = re.compile(r"log.?in|sign.?in|auth|consent|captcha|challenge|verif|block|maint|wartung")

_LISTING = (
    r"listing|property|advert(isement)?|ad|post(ing)?|offer|home|house|flat|apartment|unit|rental|room"
    r"|(klein|immobilien|wohnungs|miet)?(anzeige|angebot|objekt|wohnung)|inserat|immobilie|expos[eé]"
    r"|annonce|bien|logement|appartement|offre|an[uú]ncio|inmueble|imóvel|vivienda|piso|propiedad"
    r"|annuncio|immobile|(huur)?woning|advertentie|pand|ogłoszenie|oferta|annon[sc]en|bostaden|boligen"
    r"|inzerát|nabídka|hirdetés|ilmoitus|kohde|anunțul|ilan|объявление|оголошення|αγγελία"
)
_PAGE = r"page|seite|p[aá]gina|strona|sidan"
# What may stand around those words and leave them the subject of a plain statement.
_ASIDE = (
    r"((is|was|has|been|now|already|unfortunately|requested|you('re| are| were)? looking for|you"
    r"|ist|wurde|steht|leider|bereits|schon|inzwischen|gewünschte|gesuchte|von ihnen|(die|das) sie suchen"
    r"|est|a|été|déjà|que vous (re)?cherchez|está|ha|sido|ya|que buscas?|foi|já|è|stato|già|al|reeds|helaas"
    r"|została?|zostało|jest|är|er|har|byla?|je|on|было|#?\d{4,}) )*"
)
_AVAILABLE = (
    r"available|listed|active|live|online|exists?|on (the market|our \w+)|(being )?(advertised|marketed)"
    r"|verfügbar|zur verfügung|aktiv|vorhanden|aktuell|disponible|en ligne|publicado|activo|disponível"
    r"|disponibile|attivo|presente|beschikbaar|actief|dostępn\w|aktualn\w|til\w+lig|aktivní"
    r"|k dispozici|elérhető|saatavilla|disponibil|актуально|доступно|διαθέσιμη"
)
_NO_LONGER = (
    r"no longer|nicht (mehr|länger)|n'est plus|ya no( está| se encuentra)?|non è più|niet (meer|langer)"
    r"|não (está|se encontra)( mais)?|nie jest już|inte längre|ikke (lenger|længere)|(již|už) není|není již"
    r"|már nem|ei ole enää|nu mai este|больше не|більше не|δεν είναι πλέον"
)
_MISSING = (
    rf"({_NO_LONGER}) ({_AVAILABLE})|(isn't|not) ({_AVAILABLE}) any ?(more|longer)|does(n't| not) exist"
    r"|(not|can't be|cannot be|could not be) found|existiert nicht( mehr)?|nicht gefunden|n'existe plus"
    r"|introuvable|(ya )?no existe|(no|não) encontrad[oa]|non trovat[oa]|niet gevonden|nieaktualn\w"
)
_WITHDRAWN = (
    r"unavailable|expired|ended|removed|deleted|withdrawn|deactivated|taken down|off.(the )?market"
    r"|deaktiviert|inaktiv|gelöscht|entfernt|abgelaufen|zurückgezogen|(supprim|retir|désactiv|expir)ée?"
    r"|dado de baja|caducado|eliminado|indisponível|removido|rimosso|scaduto|verwijderd|verlopen|wygasło"
    r"|usunięt\w|borttagen|smazán|poistunut|yayından kaldırıl\w+|yayında değil|снято с публикации|удалено"
)
_LET = (
    r"let( agreed)?|rented( out)?|leased|taken|vergeben|vermietet|louée?|alquilad[oa]|affittato|verhuurd"
    r"|uthyrd|udlejet|utleid"
)
_AFTERTHOUGHT = r"( (by|vom|par|por|dall?|door|from|on|am|auf|sur|for rent|to let|or|oder|ou)\b.{0,40})?"
# A whole clause, since a description may say "the flat has been let for years" or "the wall was removed".
_NOTICE = re.compile(
    rf"\W*{_ASIDE}(\w+[ '])?{_ASIDE}"
    rf"(({_LISTING}) {_ASIDE}(({_MISSING}|{_WITHDRAWN}){_AFTERTHOUGHT}|{_LET})"
    rf"|({_PAGE}) {_ASIDE}({_MISSING}))"
    rf"|we (couldn't|could not|can't|cannot) find th\w+ ({_LISTING}|page)\b.*"
    r"|.{0,12}(物件|房源|매물).{0,6}(掲載.{0,3}終了|已下架|已出租|거래.?완료).{0,8}",
    re.IGNORECASE,
)
_HEADLINE = re.compile(rf"(error |fehler )?404|(404 )?{_ASIDE}({_MISSING}|{_LET})", re.IGNORECASE)
_APOLOGY = r"sorry|o+ps|ups|leid|schade|désolés?|sentimos|spiacenti"
_CLAUSE_END = re.compile(rf"[.!:|]+(?: |$)|。| [-–—] |\b(?:{_APOLOGY}),? (?:but )?", re.IGNORECASE)
_LONGEST_NOTICE = 150
# A page may keep the words ready for a script or a form.
_NOT_A_NOTICE = (
    "head, label, button, a, dialog:not([open]), [aria-hidden=true], "
    ".hidden, .hide, .is-hidden, .d-none, .modal"
)


def leads_away(link: str, landed_at: str, search: str) -> bool:
    """Whether a link has led to the front page, the source's search, another list or an error page."""
    (host, path), (own_host, own_path) = _place(landed_at), _place(link)
    (search_host, search_path), query = _place(search), unquote(urlsplit(landed_at).query)
    is_the_search = (host, path) == (search_host, search_path)
    if (host, path) == (own_host, own_path):  # then the query was what named the listing
        return bool(urlsplit(link).query) and not query and (not path or is_the_search)
    is_a_gate = _GATE.search(f"{path}?{query}".lower()) and not _GATE.search(link.lower())
    if is_a_gate or host not in (own_host, search_host):
        return False
    if is_the_search or _FRONT_PAGE.fullmatch(path):
        return True
    if any(number in path + query for number in re.findall(r"\d{4,}", own_path)):  # it has only moved
        return False
    is_a_narrower_search = path.startswith(f"{search_path}/") and not own_path.startswith(f"{search_path}/")
    return is_a_narrower_search or own_path.startswith(f"{path}/") or bool(_ELSEWHERE.search(path.lower()))


def has_a_notice(page: LexborHTMLParser, url: str, own_text: str) -> bool:
    """Whether the page says that its listing is gone, in words that the listing's `own_text` did not have."""
    titles = [node.text() for node in page.css("head > title")]
    texts = [*titles, *own_passages(page, url, without=_NOT_A_NOTICE)]
    headlines = [*titles, *(node.text() for node in page.css("h1"))]
    return any(
        pattern.fullmatch(clause) and clause not in own_text
        for pattern, passages in ((_NOTICE, texts), (_HEADLINE, headlines))
        for passage in passages
        for clause in _clauses(passage)
    )


def _clauses(passage: str) -> list[str]:
    """Without their commas, and without the questions."""
    clauses = _CLAUSE_END.split(" ".join(passage.replace("’", "'").split()))
    return [x.replace(",", "").strip() for x in clauses if len(x) <= _LONGEST_NOTICE and "?" not in x]


def _place(url: str) -> tuple[str, str]:
    parts = urlsplit(url)
    return re.sub(r"^(www|m)\.", "", parts.hostname or ""), unquote(parts.path).strip("/")
