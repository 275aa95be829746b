"""Compares what two listings say: their agents' names, their shared text, and the details that differ."""

import re
from collections import defaultdict
from functools import lru_cache
from typing import NamedTuple
from zlib import crc32

from collector.facts.vocabulary import NUMBER_WORDS
from collector.facts.words import KNOWN
from collector.model.words import folded_words, word_set

# Portals cut a description short, and agents end theirs with the same small print.
LONGEST_TEXT = 600

_FEWEST_RUNS = 4
# What is glued to a number, as in "55m2" and "12th", unless it is the letter of a house.
_UNIT = re.compile(r"(?<=\d)(?![a-d]$)\D.*")
_ORDINALS = {
    word: str(number)
    for number, words in enumerate(
        (
            "ground",
            "first 1st 1er 1ere premier ersten",
            "second 2nd 2e 2eme deuxieme zweiten",
            "third 3rd 3e 3eme troisieme dritten",
            "fourth 4th 4e 4eme quatrieme vierten",
            "fifth 5th 5e 5eme cinquieme funften",
            "sixth 6th 6e 6eme sixieme",
            "seventh 7th 7e 7eme septieme",
            "eighth 8th 8e 8eme",
            "ninth 9th 9e 9eme",
            "tenth 10th 10e 10eme",
        )
    )
    for word in words.split()
}
_FIGURES = _ORDINALS | {word: str(n) for word, n in NUMBER_WORDS.items() if n > 1 or word == "one"}
_FLOORS = word_set("floor étage og obergeschoss stock planta piano andar verdieping piętro")
# With the numbers, these are what an agent changes in a text that serves a whole building.
_DETAILS = word_set(
    "north south east west nord sud est ouest ost top lower upper front rear left right links rechts"
    " furnished unfurnished"
)
_ALIKE_SHARE = 0.6
_FEATURES, _LACKS = (
    {word: name for name, words in table.items() for word in folded_words(words)}
    for table in (
        {
            "furniture": "furnished möbliert möblierte meublé meublée amueblado arredato gemeubileerd",
            "pets": "pets haustiere animaux mascotas animali huisdieren animais",
            "garden": "garden garten jardin giardino tuin jardim",
            "balcony": "balcony balkon balcon balcone varanda",
            "lift": "lift elevator aufzug fahrstuhl ascenseur ascensor ascensore elevador",
            "parking": "parking stellplatz",
            "bottom floor": "basement souterrain erdgeschoss rdc",
        },
        {
            "furniture": "unfurnished unmöbliert unmöblierte ongemeubileerd",
            "bottom floor": "penthouse dachgeschoss attico ático",
        },
    )
)
_DENIALS = word_set("no non not without kein keine keinen ohne sans sin senza sem geen zonder")
_NOT = word_set("not nicht niet")
# What portals make their own titles of.
_STOCK_WORDS = word_set(
    "flat apartment house maisonette property home terraced detached semi end share let for sale just"
    " added new wohnung haus mieten kaufen zur zum appartement maison location louer vente piso casa"
    " apartamento appartamento venta en te koop"
)
# As in "Added on 14/02/2020 by", and "Logo of".
_LEAD_IN = re.compile(
    r"^(?:.*\bby|logo (?:of|for|von|de)|(?:angeboten|aangeboden) (?:von|door)|.*?:)\s", re.I
)
_BRANCH = re.compile(r"[,(|]|\s[-–—]\s")
_OF_THE_TRADE = word_set(
    "the and co company ltd limited llp llc inc plc gmbh kg ag sa sas sarl sl srl bv ab group groupe logo"
    " estate estates real realty agent agents agency letting lettings sales rentals property properties"
    " residential homes management services immobilien immobilier immobiliere immobiliare inmobiliaria"
    " agence agencia agenzia cabinet gestion makelaars makelaardij de du des la le l d et und"
)
# What portals write where there is no firm.
_NOBODY = word_set(
    "private privat privater privatanbieter particulier particular privato owner landlord advertiser"
    " anbieter gewerblich gewerblicher professionnel profesional unknown none contact email call view"
    " added reduced listed featured premium today yesterday"
)


class Wording(NamedTuple):
    """A listing's title and description, made ready for comparing."""

    # Each run of three words in the description.
    runs: frozenset[tuple[str, str, str]]
    # For the two words around a number or another detail, what stands between them.
    details: dict[tuple[str, str], set[str]]
    floors: frozenset[str]
    # How many words the description has, and how many of them come before the first floor that it names.
    length: int
    floor_at: int | None
    # For each thing that a flat has or lacks, such as furniture or a garden, what the text says.
    features: dict[str, bool]

    def shared_with(self, other: "Wording") -> tuple[int, float] | None:
        """How many runs both have, and their share of the shorter text. None if either says too little."""
        fewest, shared = min(len(self.runs), len(other.runs)), len(self.runs & other.runs)
        return (shared, shared / fewest) if fewest >= _FEWEST_RUNS else None

    def adds_a_floor_to(self, other: "Wording") -> bool:
        """Whether only this one names a floor, and not because the other was cut short before it."""
        return self.floor_at is not None and self.floor_at < other.length and not other.floors

    def describes_another_flat_than(self, other: "Wording") -> bool:
        """Whether two texts that are not alike disagree on a feature."""
        shared = self.shared_with(other)
        is_alike = shared is not None and shared[1] >= _ALIKE_SHARE
        return not is_alike and any(
            other.features.get(name, has) != has for name, has in self.features.items()
        )

    def contradicts(self, other: "Wording") -> bool:
        if self.floors and other.floors and self.floors.isdisjoint(other.floors):
            return True
        return any(
            self.details[at].isdisjoint(other.details[at]) for at in self.details.keys() & other.details
        )


def wording_of(title: str, description: str) -> Wording:
    heading, words = _words(title), _words(description)
    details, floors = defaultdict(set), set()
    for text in (heading, words):
        for before, word, after in zip(["^", *text], text, [*text[1:], "$"], strict=False):
            if word[0].isdecimal() or word in _DETAILS:
                # A description may be cut in the middle of its last word.
                if (after != "$" or text is heading) and (before != "^" or text is words):
                    details[before, after].add(_UNIT.sub("", word))
                if word[0].isdecimal() and after in _FLOORS:
                    floors.add(_UNIT.sub("", word))
    named = (at for at, word in enumerate(words) if at and word in _FLOORS and words[at - 1][0].isdecimal())
    runs = frozenset(zip(words, words[1:], words[2:], strict=False))
    return Wording(
        runs,
        details,
        frozenset(floors),
        len(words),
        next(named, None) if floors else None,
        _features(heading, words),
    )


def _features(*texts: list[str]) -> dict[str, bool]:
    """What the texts say that the flat has or lacks, except where they say both: "furnished or not"."""
    said = defaultdict(set)
    for words in texts:
        for at, word in enumerate(words):
            if name := _FEATURES.get(word) or _LACKS.get(word):
                is_denied = word in _LACKS or not _DENIALS.isdisjoint(words[max(0, at - 1) : at])
                said[name].add(not (is_denied or _NOT.intersection(words[at + 1 : at + 3])))
    return {name: answers.pop() for name, answers in said.items() if len(answers) == 1}


def anchors_of(description: str) -> set[int]:
    """Hashes of a few runs of five words, which a copy is likely to share even if it is cut or prefixed."""
    words = folded_words(description[:300])
    hashes = [crc32(" ".join(words[at : at + 5]).encode()) for at in range(min(len(words) - 4, 36))]
    return {hashes[0], min(hashes[:12]), *sorted(hashes)[:2]} if hashes else set()


def own_title(title: str, place: str) -> str:
    """The title in one spelling if an advertiser wrote it. Empty if it only states the size and place."""
    words = folded_words(title)
    own = set(words).difference(_STOCK_WORDS, folded_words(place))
    return " ".join(words) if sum(word.isalpha() and word not in KNOWN for word in own) >= 3 else ""


def _words(text: str) -> list[str]:
    words = folded_words(text)
    return list(map(_FIGURES.get, words, words))


@lru_cache(maxsize=4096)
def firm_and_branch(agent: str | None) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The words of the two names: "Marketed by Hart & Co, Mill Hill" is ("hart",) and ("mill", "hill")."""
    names = [*_BRANCH.split(_LEAD_IN.sub("", (agent or "")[:200]).strip()), ""]
    firm, branch = (tuple(x for x in folded_words(name) if x not in _OF_THE_TRADE) for name in names[:2])
    is_a_firm = firm and firm[0] not in _NOBODY and not "".join(firm).isdecimal()
    return firm if is_a_firm else (), branch


def same_firm(one: tuple[str, ...], other: tuple[str, ...]) -> bool:
    """Whether two names are one firm's. One may go on to name its branch, or be spaced differently."""
    shorter, longer = sorted((one, other), key=len)
    return bool(shorter) and (longer[: len(shorter)] == shorter or "".join(one) == "".join(other))
