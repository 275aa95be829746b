"""Adds a source to sources.toml: guess it from a URL, let a person correct its facts, try it, and save it."""

import os
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from collector.app.configuration import Configuration, read_configuration, registry_for
from collector.app.editing import appending, content_of, edit_file, edited
from collector.app.preview import first_page
from collector.config.definition import define
from collector.config.fact_keys import country_of, fact_reader_of
from collector.config.mistakes import Mistake
from collector.config.secrets import look_up_secret
from collector.config.url_lists import Warn
from collector.facts.reader import Facts
from collector.http.urls import same_origin
from collector.model.errors import ConfigError
from collector.model.page import Accepted
from collector.model.secrets import Secrets, is_reference, references_in
from collector.model.source import SOURCE_ID, Source
from collector.reading.redaction import Redactor
from collector.suggest.candidates import columns_in
from collector.suggest.choice import entry_for, ranked
from collector.suggest.columns import Column, Evidence
from collector.suggest.draft import Draft
from collector.suggest.numbers import FINDERS
from collector.suggest.source import suggest

_CORRECTABLE = ("price", "total_price", "area", "rooms", "bedrooms", "title", "address", "district", "image")
_MOST_RECORDS, _MOST_CHOICES = 12, 12
# A JMESPath expression that finds nothing, for a fact that a standard would otherwise supply.
_NOTHING = "`null`"


class Choice(NamedTuple):
    """A place from which a fact could be read."""

    # As the `facts` table has it. None leaves the fact out.
    entry: Any
    # What it reads in each record.
    values: list[Any]


@dataclass(frozen=True)
class Proposal:
    """A source that has been guessed and fetched once. Nothing of it is stored."""

    name: str
    draft: Draft
    source: Source
    # How many listings the first page has, and the first few of them.
    found: int
    records: list[Accepted]
    warnings: list[str]
    # By fact. The first of each is the guess.
    choices: dict[str, list[Choice]]

    def corrected(self, chosen: Mapping[str, int]) -> Draft:
        """The draft, with each fact read from the choice of that number."""
        draft = deepcopy(self.draft)
        for fact, number in chosen.items():
            if 0 < number < len(self.choices[fact]):
                draft.drop_fact(fact)
                draft.set_fact(fact, self.choices[fact][number].entry)
                if fact == "total_price":  # or it would still be worked out from them
                    draft.drop_fact("charges")
        return draft

    def flats(self, draft: Draft) -> list[tuple[Facts, str | None]]:
        """The facts and the link of each record, as a run of the draft would read them."""
        redactor = Redactor(self.source, look_up_secret)
        return [
            (Facts(**redactor.redacted(facts.as_dict())), redactor.value(record.url))
            for facts, record in zip(self.read(draft.facts), self.records, strict=True)
        ]

    def read(self, table: dict[str, Any]) -> list[Facts]:
        reader = fact_reader_of(replace(self.source, options=self.source.options | {"facts": table}))
        assert reader  # as for any source that has the key
        return [reader.read(x.raw, x.media_type, x.fields, x.url) for x in self.records]


def guess_source(
    config: Path, target: str, name: str | None = None, *, is_from_a_form: bool = False
) -> tuple[str, Draft]:
    """Guesses a source's keys from a URL or a file, and gives it a name that sources.toml does not have.

    A form may name no file and no secret, and only the private hosts that [defaults] allows.
    """
    configuration = read_configuration(config, content=content_of(config))
    taken = names_taken(configuration)
    if name is not None:
        check_name(name, taken, "a source")
    allowed = configuration.allow_private if is_from_a_form else None
    fitting_name, draft = suggest(target, allow_private=allowed)
    if is_from_a_form and references_in(draft.options):
        raise ConfigError("this source would use a secret, so add it in a terminal, with collector add")
    return name or free_name(fitting_name, taken), draft


def try_addition(config: Path, name: str, table: str, warn: Warn) -> Source:
    """The source that the file would have with `table`, the TOML of the source `name`. Writes nothing."""
    if not (config.exists() or os.access(config.parent, os.W_OK)):
        raise ConfigError(f"cannot write beside {config}: its folder is missing, or read-only")
    content = edited(config, content_of(config), appending(table))
    try:
        return added_source(read_configuration(config, content=content), name, warn)
    except ConfigError as error:
        problem = str(error).removeprefix(f"{config}: ")
        raise ConfigError(f"{name} cannot be added to {config} as it is written: {problem}") from None


def save_addition(config: Path, name: str, table: str) -> None:
    edit_file(config, appending(table), lambda configuration: added_source(configuration, name))


def names_taken(configuration: Configuration) -> set[str]:
    return {name for source in configuration.sources for name in (source.id, source.table)}


def check_name(name: str, taken: Collection[str], kind: str) -> None:
    if not SOURCE_ID.fullmatch(name):
        raise ConfigError(f"{kind}'s name is up to 64 ASCII letters, digits, dots, dashes and underscores")
    if name in taken:
        raise ConfigError(f'the file already has {kind} named "{name}". Choose another name')


def free_name(name: str, taken: Collection[str]) -> str:
    numbered = (f"{name}-{number}" for number in count(2))
    return next(other for other in numbered if other not in taken) if name in taken else name


def added_source(configuration: Configuration, name: str, warn: Warn = lambda message: None) -> Source:
    """The source of this name, unless it would send the credentials of [defaults] to a new host."""
    source = next(source for source in configuration.sources if source.table == name)
    options = source.options
    url, host = options["url"], urlsplit(options["url"]).hostname
    others = {x.id: str(x.options.get("url")) for x in configuration.sources if x.table != name}
    sent = [*options.get("headers", {}).values(), *options.get("params", {}).values()]
    has_credentials = "auth" in options or any(map(is_reference, sent))
    if host and has_credentials and not any(same_origin(other, url) for other in others.values()):
        raise ConfigError(
            f"[defaults] has credentials, which would be sent to {host}. "
            "Move them to the sources that need them"
        )
    if twin := next((name for name, other in others.items() if other == url), None):
        warn(f"{twin} has the same url")
    return source


def propose(config: Path, location: str, url: str) -> Proposal:
    """Guesses a source from a URL that was typed into a form, and fetches it with its real connector."""
    name, draft = guess_source(config, url, is_from_a_form=True)
    warnings: list[str] = []
    source = try_addition(config, name, draft.as_toml(name), warnings.append)
    secrets = Secrets(look_up_secret)
    page = first_page(define(source, registry_for(config)), secrets, location).page
    if not page.accepted:
        raise ConfigError("it has no listings at the moment")
    warnings += map(secrets.redact, dict.fromkeys(page.warnings))
    records = list(page.accepted.values())[:_MOST_RECORDS]
    proposal = Proposal(name, draft, source, len(page.accepted), records, warnings, {})
    columns = columns_in([x.raw for x in records], records[0].media_type, is_a_table=draft.connector == "csv")
    evidence = Evidence(country=country_of(source), links=[record.url or "" for record in records])
    choices = {fact: _choices(proposal, fact, _entries(fact, columns, evidence)) for fact in _CORRECTABLE}
    return replace(proposal, choices={fact: each for fact, each in choices.items() if len(each) > 1})


def _entries(fact: str, columns: list[Column], evidence: Evidence) -> Iterator[Any]:
    """The likeliest first. Any other text follows, since a person may know better than its looks."""
    likely = [reading.column for reading in ranked(fact, columns, evidence)]
    texts = (x for x in columns if x.is_of_keys or any(context.is_shown for context in x.contexts))
    others = [] if fact in FINDERS or fact == "image" else [x for x in texts if not x.is_link]
    entries = (entry_for(fact, column, columns, evidence) for column in likely + others)
    return (entry for entry in entries if entry and not references_in(entry))


def _choices(proposal: Proposal, fact: str, entries: Iterator[Any]) -> list[Choice]:
    """The guess, the entries that read something else, and none."""
    redactor = Redactor(proposal.source, look_up_secret)

    def choice(entry: Any, table: dict[str, Any]) -> Choice:
        values = [getattr(facts, fact) for facts in proposal.read(table)]
        return Choice(entry, redactor.value(values))

    guessed = proposal.draft.facts
    # A total is believed only beside its price.
    beside = {"price": guessed["price"]} if fact == "total_price" and "price" in guessed else {}
    choices = [choice(guessed.get(fact), guessed)]
    for entry in entries:
        with suppress(Mistake):
            other = choice(entry, beside | {fact: entry})
            if any(other.values) and all(other.values != known.values for known in choices):
                choices.append(other)
        if len(choices) == _MOST_CHOICES:
            break
    if any(choices[0].values):
        choices.append(Choice(_NOTHING if any(choice(None, {}).values) else None, []))
    return choices
