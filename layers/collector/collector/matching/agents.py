"""Reduces an agent's name to the firm's own, since each portal adds something else to it."""

import re
from functools import lru_cache

from collector.model.words import folded_words, word_set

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


@lru_cache(maxsize=4096)
def firm_of(agent: str | None) -> tuple[str, ...]:
    """The words of its name: "Marketed by Hart & Co Lettings - Leeds, LS1" is ("hart",)."""
    name = _BRANCH.split(_LEAD_IN.sub("", (agent or "")[:200]).strip())[0]
    words = tuple(word for word in folded_words(name) if word not in _OF_THE_TRADE)
    return () if not words or words[0] in _NOBODY or "".join(words).isdecimal() else words


@lru_cache(maxsize=4096)
def branch_of(agent: str | None) -> tuple[str, ...]:
    """The words that follow the firm's name: "by Hart, Mill Hill Lettings" is ("mill", "hill")."""
    _, *rest = _BRANCH.split(_LEAD_IN.sub("", (agent or "")[:200]).strip())
    return tuple(word for word in folded_words(rest[0] if rest else "") if word not in _OF_THE_TRADE)


def same_firm(one: tuple[str, ...], other: tuple[str, ...]) -> bool:
    """Whether two names are one firm's. One may go on to name its branch, or be spaced differently."""
    shorter, longer = sorted((one, other), key=len)
    return bool(shorter) and (longer[: len(shorter)] == shorter or "".join(one) == "".join(other))
