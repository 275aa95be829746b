"""collector changes"""

from argparse import Namespace
from itertools import chain

from collector.cli.output import write_data
from collector.cli.places import open_store
from collector.engine.sources import named_sources
from collector.model import rawjson
from collector.model.events import event_of
from collector.model.listing import Listing


def command(args: Namespace) -> int:
    def is_wanted(version: Listing) -> bool:
        return args.since is None or version.at >= args.since

    with open_store(args.store) as store:
        for source in named_sources(store, args.sources):
            # A version is never older than the one before it, so an old head rules out its history.
            for head in filter(is_wanted, store.listings.scan(source.id)):
                for version in filter(is_wanted, chain(store.listings.history(head), [head])):
                    write_data(rawjson.encode(event_of(version)) + b"\n")
    return 0
