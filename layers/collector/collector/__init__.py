"""Collector's public API: what a connector needs. Every other name in the package is private."""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from collector.connectors.contract import Connector, Context
    from collector.connectors.registry import register
    from collector.model.errors import HttpError, SourceError
    from collector.model.page import Candidate, Page, Reject

__all__ = ["Candidate", "Connector", "Context", "HttpError", "Page", "Reject", "SourceError", "register"]

_HOMES = ("model.errors", "model.page", "connectors.contract", "connectors.registry")


def __getattr__(name: str) -> object:
    """On first use, so that a function which runs no connector does not import pydantic."""
    if name not in __all__:
        raise AttributeError(f"module 'collector' has no attribute '{name}'")
    homes = (importlib.import_module(f"collector.{home}") for home in _HOMES)
    return next(getattr(home, name) for home in homes if hasattr(home, name))
