"""Collector's public API: what a connector needs, and `open`. Every other name in the package is private."""

import importlib
import os
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from collector.app.api import ListingEvent, ListingVersion, SourceStatus, StoredListing, StoreReader
    from collector.connectors.contract import Connector, Context
    from collector.connectors.registry import register
    from collector.facts.reader import Facts
    from collector.model.errors import CollectorError, HttpError, SourceError
    from collector.model.page import Candidate, Page, Reject

# `open` stays out, or `from collector import *` would replace the built-in one.
__all__ = [
    "Candidate",
    "CollectorError",
    "Connector",
    "Context",
    "Facts",
    "HttpError",
    "ListingEvent",
    "ListingVersion",
    "Page",
    "Reject",
    "SourceError",
    "SourceStatus",
    "StoreReader",
    "StoredListing",
    "register",
]

_HOMES = {
    "connectors.contract": ("Connector", "Context"),
    "connectors.registry": ("register",),
    "facts.reader": ("Facts",),
    "model.errors": ("CollectorError", "HttpError", "SourceError"),
    "model.page": ("Candidate", "Page", "Reject"),
    "app.api": ("ListingEvent", "ListingVersion", "SourceStatus", "StoredListing", "StoreReader"),
}


def open(store: str | os.PathLike[str]) -> "StoreReader":
    """Opens a store for reading: a folder, "aws:STACK" or "tables:SOURCES,STATE,LISTINGS,BUCKET"."""
    from collector.app.api import StoreReader

    return StoreReader(store)


def __getattr__(name: str) -> object:
    """Imports a name on first use, so that a function which runs no connector does not import pydantic."""
    for home, names in _HOMES.items():
        if name in names:
            return getattr(importlib.import_module(f"collector.{home}"), name)
    raise AttributeError(f"module 'collector' has no attribute '{name}'")
