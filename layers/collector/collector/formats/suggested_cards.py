"""Tells a search's results from the cards that its page only suggests, such as "Similar homes nearby"."""

from collections import Counter
from collections.abc import Iterator
from enum import IntEnum
from itertools import groupby, takewhile

from selectolax.lexbor import LexborNode

from collector.formats.html_document import ancestors_of, is_hidden
from collector.model.words import Terms

SUGGESTED_PART = Terms("similar*, nearby, surrounding, recently viewed, last viewed")
NO_RESULTS = Terms(
    "no results, 0 results, no match*, no exact match*, no propert*, 0 propert*, no listings, no homes",
    "0 homes, nothing found, couldn t find, could not find, didn t find any, keine ergebnisse, keine treffer",
    "0 ergebnisse, 0 treffer, keine passenden, aucun résultat, aucune annonce, sin resultados",
    "no hay resultados, no encontramos, nenhum resultado, sem resultados, nessun risultato, geen resultaten",
    "brak wyników, inga träffar, ничего не найдено, 見つかりません",
)
_OUTSIDE = Terms(
    "outside your, outside of your, outside the search, beyond your, more from this, außerhalb dein*",
    "außerhalb ihr*, außerhalb des such*, von diesem anbieter, dieses anbieters, en dehors de votre",
    "hors de votre, de cette agence, fuera de tu, fora da sua, de este anunciante, deste anunciante",
    "fuori dalla tua, buiten je, buiten uw, większej odległości, utanför din",
)
_SIMILAR = Terms(
    "similar*, you may, you might, also like, also viewed, recently viewed, other propert*, other homes",
    "other listings, ähnlich*, könnte* sie, könnte* dich, könnte* ihnen, könnte* dir, zuletzt angesehen",
    "weitere angebote von, similaire*, aimerez aussi, pourrai* vous, parecid*, te puede* interesar",
    "semelhante*, simili, potrebbe* interessarti, vergelijkba*, soortgelijk*, podobn*, liknande, lignende",
    "vastaav*, hasonló*, benzer, παρόμοι*, похожие, схожі, 似た, 最近見た, 猜你喜欢, 相似, 비슷한, مشابهة",
)
# A flat can be near something too, so these need one of the next.
_NEARBY = Terms(
    "nearby, surrounding, umgebung, umkreis, in der nähe, umliegend*, à proximité, alentours, cercan*",
    "próxim*, vicin*, dintorni, in de buurt, omgeving, w okolicy, w pobliżu, v okolí, i närheten",
    "i nærheden, рядом",
)
_MORE = Terms(
    "more, other, results, homes, properties, listings, rentals, weitere, mehr, ergebnisse, angebote",
    "anzeigen, autres, annonces, biens, más, otr*, mais, outr*, imóveis, altri, annunci, meer, więcej",
    "další, fler*, ещё",
)
# These also stand over a few promoted results, and name an order to sort by.
RECOMMENDED = Terms(
    "related, recommend*, suggest*, empfehlung*, empfohlen*, recomend*, polecane, рекоменд*, おすすめ, 推荐"
)
_TITLES = "h1, h2, h3, h4"
_CONTROLS = "a, button, select, input, label"
_LONGEST_HEADING, _MOST_WORDS = 200, 16


class Doubt(IntEnum):
    """How plainly a page says that a card is no result."""

    NONE = 0
    # Believed of a minority of its cards.
    SLIGHT = 1
    # Believed unless it is said of every card, for then the words may be only the page's title.
    STRONG = 2
    CERTAIN = 3


def results_among(cards: list[LexborNode]) -> list[LexborNode]:
    doubts = Sections().doubts_about(cards)
    least = Doubt.SLIGHT if Doubt.NONE in doubts else Doubt.CERTAIN
    return [card for card, doubt in zip(cards, doubts, strict=True) if doubt < least]


class Sections:
    """Reads the names of what holds a page's cards, and the headings between them."""

    def __init__(self) -> None:
        self._headings: dict[int, str] = {}

    def doubts_about(self, cards: list[LexborNode]) -> list[Doubt]:
        cards_within: Counter[int] = Counter(card.mem_id for card in cards)
        holders: dict[int, LexborNode] = {}
        for _, run in groupby(cards, lambda card: card.parent and card.parent.mem_id):
            siblings = list(run)
            for outer in ancestors_of(siblings[0]):
                cards_within[outer.mem_id] += len(siblings)
                holders.setdefault(outer.mem_id, outer)
        said = {
            key: doubt
            for x in holders.values()
            for key, doubt in self._doubts_within(x, cards_within)
            if doubt
        }
        if not said:
            return [Doubt.NONE] * len(cards)
        doubts = [max(said.get(x.mem_id, Doubt.NONE) for x in (card, *ancestors_of(card))) for card in cards]
        if Doubt.NONE not in doubts and self._says_no_results(cards[0], cards_within):
            return [Doubt.CERTAIN] * len(cards)
        if doubts.count(Doubt.SLIGHT) > doubts.count(Doubt.NONE):
            return [Doubt.NONE if doubt == Doubt.SLIGHT else doubt for doubt in doubts]
        return doubts

    def _doubts_within(self, holder: LexborNode, cards_within: Counter[int]) -> Iterator[tuple[int, Doubt]]:
        """For the holder, and each child that is a card or holds some. A heading counts up to the next."""
        # What stands beside a lone card, such as a badge, is part of it.
        is_a_list = cards_within[holder.mem_id] > 1
        names = " ".join(holder.attributes.get(name) or "" for name in ("class", "id", "data-testid"))
        if is_a_list:
            yield (
                holder.mem_id,
                Doubt.STRONG if SUGGESTED_PART.are_in(names) else Doubt(RECOMMENDED.are_in(names)),
            )
        doubt, cards_above, cards_below = Doubt.NONE, 0, 0
        for child in holder.iter():
            if number := cards_within[child.mem_id]:
                # Amid a list, such a word is about the next card or two, and not about the rest.
                is_amid = doubt == Doubt.SLIGHT and cards_above and (cards_below or number == 1)
                yield child.mem_id, Doubt.NONE if is_amid else doubt
                cards_below += number
                if cards_above + cards_below == cards_within[holder.mem_id]:
                    return  # what follows the last card is no heading
            elif heading := self._heading_in(child):
                is_a_title, said = child.css_first(_TITLES) is not None, _doubt_in(heading)
                if (said > doubt and is_a_list) or (is_a_title and (said > Doubt.SLIGHT or cards_below)):
                    doubt, cards_above, cards_below = said, cards_above + cards_below, 0

    def _says_no_results(self, first: LexborNode, cards_within: Counter[int]) -> bool:
        """In a title, or along with the suggestion: pages also keep such words ready out of sight."""
        return any(
            NO_RESULTS.are_in(heading := self._heading_in(child))
            and (_doubt_in(heading) or child.css_first(_TITLES))
            for outer in ancestors_of(first)
            for child in takewhile(lambda child: not cards_within[child.mem_id], outer.iter())
        )

    def _heading_in(self, node: LexborNode) -> str:
        """Its text, unless it has content of its own, which the words would then be about."""
        if node.mem_id not in self._headings:
            self._headings[node.mem_id] = _plain_text_of(node)
        return self._headings[node.mem_id]


def _plain_text_of(node: LexborNode) -> str:
    text = "" if node.tag in ("script", "style") else " ".join(node.text(separator=" ").split())
    if not 0 < len(text) <= _LONGEST_HEADING:
        return ""
    controls = node.css(_CONTROLS)
    if len(controls) > 1 or len(node.css("img")) > 1 or is_hidden(node):
        return ""
    return text.replace(" ".join(controls[0].text(separator=" ").split()), "") if controls else text


def _doubt_in(heading: str) -> Doubt:
    if _OUTSIDE.are_in(heading):
        return Doubt.CERTAIN
    if len(heading.split()) > _MOST_WORDS:
        return Doubt.NONE
    is_nearby = _NEARBY.are_in(heading) and (_MORE.are_in(heading) or len(heading.split()) <= 3)
    return Doubt.STRONG if is_nearby or _SIMILAR.are_in(heading) else Doubt(RECOMMENDED.are_in(heading))
